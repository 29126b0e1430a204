"""One replica's resources and placement, from the keys that it has for itself."""

from collections.abc import Iterable
from typing import Any

from polyaxon.formats.core.report import Cursor, one_of
from polyaxon.formats.polyaxon.v1.environment import IndexedKeys, OwnKeys, ResourcesSection
from polyaxon.spec.resources import Bounds, Resources
from polyaxon.spec.scalars import typed
from polyaxon.spec.workload import Accelerator, ReplicaSettings

_AFFINITIES = ("nodeAffinity", "podAffinity", "podAntiAffinity")
_AFFINITY_RULES = ("requiredDuringSchedulingIgnoredDuringExecution", "preferredDuringSchedulingIgnoredDuringExecution")


def make_settings(section: OwnKeys, at: Cursor) -> ReplicaSettings:
    resources = Resources(**{name: Bounds(requests=b.requests, limits=b.limits) for name, b in section.resources})
    _check_bounds(resources, at / "resources")
    _check_affinity(at / "affinity")
    return ReplicaSettings(
        resources=resources,
        accelerators=_accelerators(section.resources, at / "resources"),
        preemptible=section.preemptible,
        node_selector=section.node_selector,
        affinity=_as_kubernetes_types(section.affinity),
        tolerations=[toleration.model_dump(exclude_unset=True) for toleration in section.tolerations],
        labels=section.labels,
        annotations=section.annotations,
    )


def by_index(
    role: str, default: ReplicaSettings, listed: Iterable[tuple[IndexedKeys, Cursor]], count: int, count_at: Cursor
) -> dict[int, ReplicaSettings]:
    """The complete settings of those replicas that have an entry."""
    found = {}
    for section, entry in listed:
        if section.index >= count and count_at.is_valid:
            advice = f"write 0 to {count - 1}, or raise {count_at.key}" if count else f"set {count_at.key}"
            (entry / "index").error(f"{section.index} is out of range, since {count_at.key} is {count}; {advice}")
        if section.index in found:
            (entry / "index").error(f"{role} {section.index} is already listed; join the two entries")
        found[section.index] = _with_overrides(default, make_settings(section, entry), section)
    return found


def _with_overrides(default: ReplicaSettings, own: ReplicaSettings, section: OwnKeys) -> ReplicaSettings:
    given = {field: value for field, value in own if value or value is False}
    if section.resources.model_fields_set:  # Even if all are 0, which is how one replica does without a GPU.
        given |= {"resources": own.resources, "accelerators": own.accelerators}
    return default.model_copy(update=given)


def _accelerators(section: ResourcesSection, at: Cursor) -> dict[str, Accelerator]:
    found = {}
    for name, devices in (("gpu", section.gpu), ("tpu", section.tpu)):
        if options := {key: getattr(devices, key) for key in devices.written("type", "driver")}:
            found[name] = Accelerator(**options)
            if not (devices.requests or devices.limits) and (at / name).is_valid:
                (at / name).warning(
                    f"this asks for no {name}, so its {' and '.join(options)} has no effect; add limits"
                )
    return found


def _check_bounds(resources: Resources, at: Cursor) -> None:
    for name, bounds in resources.items():
        request, limit, place = bounds.requests, bounds.limits, at / name / "requests"
        if request is None or limit is None or request == limit:
            continue
        if name in ("gpu", "tpu"):
            place.warning(
                f"the request ({request}) differs from the limit ({limit}), which a pod takes; make them equal"
            )
        elif request > limit:
            place.blocker(f"the request ({request}) is above the limit ({limit}); lower it, or raise the limit")


def _check_affinity(at: Cursor) -> None:
    """Only warnings, since the cluster has the last word on its own format."""
    levels = [(at, _AFFINITIES), *((at / name, _AFFINITY_RULES) for name in _AFFINITIES)]
    for level, known in levels:
        for key in sorted(level.node.entries.keys() - set(known)):
            (level / key).warning(f"Kubernetes knows only {one_of(known)} here; check the spelling and indentation")


def _as_kubernetes_types(value: Any, key: str = "") -> Any:
    """In an affinity only `weight` is a number: `values: [1, true]` must reach the cluster as text."""
    if isinstance(value, dict):
        return {name: _as_kubernetes_types(item, name) for name, item in value.items() if item is not None}
    if isinstance(value, list):
        return [_as_kubernetes_types(item) for item in value]
    return typed(value) if key == "weight" or value is None else str(value)
