"""A role's Kubernetes pod template, and how its containers' resources add up."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from functools import reduce
from operator import or_
from typing import Any, NamedTuple, Self

from polyaxon.spec.fields import Frozen

DNS_LABEL = r"[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?"
_DEVICES = {"gpu": re.compile(r"[^/]+/(gpu|mig-)[^/]*"), "tpu": re.compile(r"cloud-tpus\.google\.com/.+|[^/]+/tpu")}
_REFERENCE = re.compile(r"\$\$|\$\(([^)]*)\)")


class PodTemplate(Frozen):
    pod: dict[str, Any]
    """The pod's `spec`, less what ReplicaSettings, Scheduling and Role hold. Its containers keep their resources."""
    container: str
    """The name of the main container, whose exit is the replica's."""
    needs_all_containers: bool = False
    """Whether the replica succeeds only once its other containers have too, but for sidecars."""
    host_prefix: str | None = None
    """The start of each replica's host name, which its role and index follow."""
    subdomain: str | None = None
    """Within its run alone, each replica is also found as its host name under this one."""
    labels: dict[str, str] = {}
    """Labels that differ by replica: `{index}` in a value is the replica's. One that is no valid label is left out."""

    @property
    def main(self) -> dict[str, Any]:
        return next(container for container in self.containers if container["name"] == self.container)

    @property
    def containers(self) -> list[dict[str, Any]]:
        return [*self.pod.get("initContainers", []), *self.pod["containers"]]

    @property
    def awaited_containers(self) -> list[str]:
        """The names of the containers, beside the main one, that must succeed."""
        others = [container["name"] for container in self.pod["containers"] if container["name"] != self.container]
        return others if self.needs_all_containers else []

    @property
    def arguments(self) -> list[str]:
        return [*self.main.get("command", []), *self.main.get("args", [])]

    def labels_at(self, index: int) -> dict[str, str]:
        values = {key: value.replace("{index}", str(index)) for key, value in self.labels.items()}
        return {key: value for key, value in values.items() if is_dns_label(value)}

    def with_command_of(self, other: Self) -> Self:
        """Returns it with the other's command, args, variables and working folder in its main container."""
        changed = self.model_copy(deep=True)
        for key in ("command", "args", "env", "workingDir"):
            changed.main.pop(key, None)
            changed.main.update({key: other.main[key]} if key in other.main else {})
        return changed

    def without_devices(self) -> Self:
        stripped = self.model_copy(deep=True)
        for container in stripped.containers:
            for amounts in (container.get("resources", {}).get(side, {}) for side in ("requests", "limits")):
                for name in list(filter(device_kind, amounts)):
                    del amounts[name]
        return stripped


def is_dns_label(text: str | None) -> bool:
    """Whether the text is a valid DNS label, as Kubernetes requires of a host name."""
    return bool(re.fullmatch(DNS_LABEL, text or ""))


def device_kind(resource: str) -> str | None:
    """Returns `gpu` or `tpu` if the Kubernetes resource name stands for such a device."""
    return next((kind for kind, pattern in _DEVICES.items() if pattern.fullmatch(resource)), None)


def expand(text: str, variables: Mapping[str, str]) -> str:
    """Expands variables as Kubernetes does: `$(NAME)` becomes the value, if there is one, and `$$` becomes `$`."""
    return _REFERENCE.sub(lambda found: "$" if found[1] is None else variables.get(found[1], found[0]), text)


SECTIONS = ("initContainers", "containers")
"""The keys of a pod's spec that list containers, in the order in which those start."""


class ContainerNeeds(NamedTuple):
    """One container's resources, with what decides how long it holds them."""

    section: str
    restart_policy: object
    amounts: Mapping[str, int]


def peak(containers: Iterable[ContainerNeeds]) -> Counter[str]:
    return reduce(or_, totals(containers), Counter())


def totals(containers: Iterable[ContainerNeeds]) -> Iterator[Counter[str]]:
    """Yields the pod's total as each container starts. An init container runs beside only the earlier sidecars."""
    staying: Counter[str] = Counter()
    for one in containers:
        yield (together := staying + Counter(one.amounts))
        if one.section == "containers" or one.restart_policy == "Always":
            staying = together
