"""Reads what nodes offer, what pods request of them, and what pods use."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import replace

from polyaxon.admission.amounts import PODS, UNITS, Amounts, requested
from polyaxon.admission.placement import Demand, Node
from polyaxon.backends.base import PodUsage, Sample
from polyaxon.backends.kubernetes import naming
from polyaxon.backends.kubernetes.naming import Object
from polyaxon.backends.kubernetes.quotas import rules
from polyaxon.backends.kubernetes.render import queues, scheduling, tpus
from polyaxon.spawners.plan import Plan, Replica
from polyaxon.spec.pod_template import SECTIONS, ContainerNeeds, peak

CONDITION_TAINTS = "node.kubernetes.io/"
"""The prefix of Kubernetes' own taints for an unhealthy node, which come and go."""
CPU = "container_cpu_usage_seconds_total"
MEMORY = "container_memory_working_set_bytes"
SERIES = re.compile(rf'^({CPU}|{MEMORY}){{container="(.+)",namespace="(.+)",pod="(.+)"}} (\S+) (\d+)$', re.M)


def read_node(node: Object) -> Node:
    taints = node["spec"].get("taints", [])
    passing = [t for t in taints if t["key"].startswith(CONDITION_TAINTS) and t["effect"] != "PreferNoSchedule"]
    troubles = (taint["key"].removeprefix(CONDITION_TAINTS) for taint in passing)
    return Node(
        name=node["metadata"]["name"],
        allocatable=_amounts(node["status"].get("allocatable", {})),
        labels=node["metadata"].get("labels", {}),
        taints=[taint for taint in taints if taint not in passing],
        trouble="cordoned" if node["spec"].get("unschedulable") else next(troubles, None),
    )


def read_pod_usage(pod: Object, installation: str) -> PodUsage:
    spec = pod["spec"]
    shares = (ContainerNeeds(key, c.get("restartPolicy"), _requests(c)) for key in SECTIONS for c in spec.get(key, []))
    amounts = peak(shares) | _requests(spec)
    ours = naming.parse_pod_name(installation, pod["metadata"]["name"]) or ()
    return PodUsage(spec["nodeName"], amounts + _amounts(spec.get("overhead", {})) + Counter({PODS: 1}), *ours)


def demands(plan: Plan) -> list[Demand]:
    if queues.is_left_to_others(plan.spec):
        return []
    alike: defaultdict[int, list[Replica]] = defaultdict(list)
    for replica in plan.replicas:
        alike[id(replica.settings)].append(replica)
    on_one_slice = {replica.name for replica in tpus.members(plan)}
    return [
        replace(demand, together_by=tpus.NODE_POOL) if demand.jobs[0] in on_one_slice else demand
        for demand in map(_demand, alike.values())
    ]


def parse_samples(metrics: str, namespace: str, installation: str) -> list[Sample]:
    by_pod: dict[str, dict[str, float]] = defaultdict(lambda: defaultdict(float))
    for series, container, pod_namespace, pod, value, milliseconds in SERIES.findall(metrics):
        if pod_namespace == namespace and container not in (naming.HELPER, *naming.our_containers(True)):
            by_pod[pod][series] += float(value)
            by_pod[pod][f"{series} time"] = int(milliseconds) / 1000
    return [
        Sample(*ours, values[f"{CPU} time"], values[CPU], values[MEMORY])
        for pod, values in by_pod.items()
        if (ours := naming.parse_pod_name(installation, pod)) and CPU in values and MEMORY in values
    ]


def _demand(replicas: list[Replica]) -> Demand:
    settings = replicas[0].settings
    amounts = {scheduling.resource_name(settings, name): n for name, n in requested(settings.resources).items()}
    return Demand(
        jobs=[replica.name for replica in replicas],
        amounts=Counter(amounts | {PODS: 1}),
        node_selector=settings.node_selector,
        node_affinity=scheduling.node_affinity(settings),
        tolerations=settings.tolerations,
    )


def _requests(holder: Object) -> Amounts:
    return _amounts(holder.get("resources", {}).get("requests", {}))


def _amounts(quantities: Mapping[str, str]) -> Amounts:
    counted = {name: text for name, text in quantities.items() if name in (*UNITS, PODS) or "/" in name}
    return +rules.amounts(counted)
