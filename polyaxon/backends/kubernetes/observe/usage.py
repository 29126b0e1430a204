"""Reads CPU and memory use from a kubelet's `/metrics/resource`."""

import re
from collections import defaultdict

from polyaxon.backends.base import Sample
from polyaxon.backends.kubernetes import naming

CPU = "container_cpu_usage_seconds_total"
MEMORY = "container_memory_working_set_bytes"
SERIES = re.compile(rf'^({CPU}|{MEMORY}){{container="(.+)",namespace="(.+)",pod="(.+)"}} (\S+) (\d+)$', re.M)


def parse_samples(metrics: str, namespace: str, installation: str) -> list[Sample]:
    by_pod: dict[str, dict[str, float]] = defaultdict(lambda: defaultdict(float))
    for series, container, pod_namespace, pod, value, milliseconds in SERIES.findall(metrics):
        if pod_namespace == namespace and container.removeprefix(naming.PREFIX) != naming.HELPER:
            by_pod[pod][series] += float(value)
            by_pod[pod][f"{series} time"] = int(milliseconds) / 1000
    return [
        Sample(*ours, values[f"{CPU} time"], values[CPU], values[MEMORY])
        for pod, values in by_pod.items()
        if (ours := naming.parse_pod_name(installation, pod)) and CPU in values and MEMORY in values
    ]
