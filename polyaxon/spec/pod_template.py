"""A Kubernetes pod template, which is kept whole."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from functools import reduce
from operator import or_
from typing import Any, NamedTuple, Self

from polyaxon.spec.fields import Frozen

_DEVICES = {"gpu": re.compile(r"[^/]+/(gpu|mig-)[^/]*"), "tpu": re.compile(r"cloud-tpus\.google\.com/.+|[^/]+/tpu")}
_REFERENCE = re.compile(r"\$\$|\$\(([^)]*)\)")


class PodTemplate(Frozen):
    pod: dict[str, Any]
    """Its `spec`, without what ReplicaSettings, Scheduling and Role say, apart from the containers' resources."""
    container: str
    """The one whose end is the replica's."""
    host_prefix: str | None = None
    """A replica's host name is this, then its role and its index."""
    labels: dict[str, str] = {}
    """Labels that differ by replica: `{index}` in a value is the replica's. One that is no valid label is left out."""

    @property
    def main(self) -> dict[str, Any]:
        return next(container for container in self.containers if container["name"] == self.container)

    @property
    def containers(self) -> list[dict[str, Any]]:
        return [*self.pod.get("initContainers", []), *self.pod["containers"]]

    @property
    def arguments(self) -> list[str]:
        return [*self.main.get("command", []), *self.main.get("args", [])]

    def without_devices(self) -> Self:
        stripped = self.model_copy(deep=True)
        for container in stripped.containers:
            for amounts in (container.get("resources", {}).get(side, {}) for side in ("requests", "limits")):
                for name in list(filter(device_kind, amounts)):
                    del amounts[name]
        return stripped


def device_kind(resource: str) -> str | None:
    """`gpu` or `tpu`, for one of Kubernetes' resource names."""
    return next((kind for kind, pattern in _DEVICES.items() if pattern.fullmatch(resource)), None)


def expand(text: str, variables: Mapping[str, str]) -> str:
    """As Kubernetes does: `$(NAME)` is a variable's value if there is one, and `$$` is `$`."""
    return _REFERENCE.sub(lambda found: "$" if found[1] is None else variables.get(found[1], found[0]), text)


SECTIONS = ("initContainers", "containers")
"""In the order in which they start."""


class ContainerNeeds(NamedTuple):
    """One container's."""

    section: str
    restart_policy: object
    amounts: Mapping[str, int]


def peak(containers: Iterable[ContainerNeeds]) -> Counter[str]:
    return reduce(or_, totals(containers), Counter())


def totals(containers: Iterable[ContainerNeeds]) -> Iterator[Counter[str]]:
    """What is taken as each starts. An init container runs with only the sidecars before it, which then stay."""
    staying: Counter[str] = Counter()
    for one in containers:
        yield (together := staying + Counter(one.amounts))
        if one.section == "containers" or one.restart_policy == "Always":
            staying = together
