"""The Services and ConfigMaps that come with a workload. Each attempt gets its own, which no other run sees."""

from collections.abc import Iterator, Mapping
from typing import Any

from polyaxon.spec.fields import Frozen
from polyaxon.spec.pod_template import SECTIONS

DEFAULT_NAMESPACE = "default"


class Service(Frozen):
    """A DNS name for the replicas that have the selector's labels."""

    name: str
    selector: dict[str, str]
    spec: dict[str, Any] = {}
    """The rest of its `spec`, in Kubernetes' own shape. It has nothing that reaches beyond the cluster."""

    def selects(self, labels: Mapping[str, str]) -> bool:
        return self.selector.items() <= labels.items()


class ConfigMap(Frozen):
    name: str
    data: dict[str, str] = {}
    binary_data: dict[str, str] = {}
    """Each value in base64."""


class Objects(Frozen):
    services: list[Service] = []
    config_maps: list[ConfigMap] = []
    namespaces: list[str] = [DEFAULT_NAMESPACE]
    """Those that the run's DNS names may spell, beside the one that it runs in. The first is the file's own."""

    def config_map(self, name: object) -> ConfigMap | None:
        return next((found for found in self.config_maps if found.name == name), None)


def config_map_references(pod: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
    """Yields each part of a pod's spec that has the `name` of a ConfigMap."""
    found = []
    for volume in pod.get("volumes", []):
        found += [source.get("configMap") for source in (volume, *volume.get("projected", {}).get("sources", []))]
    for container in (one for section in SECTIONS for one in pod.get(section, [])):
        found += [source.get("configMapRef") for source in container.get("envFrom", [])]
        found += [variable.get("valueFrom", {}).get("configMapKeyRef") for variable in container.get("env", [])]
    return filter(None, found)
