"""Reads a pod template of any manifest, and counts its resources as Kubernetes' scheduler does."""

import math
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from polyaxon.formats.core.report import Cursor, did_you_mean
from polyaxon.formats.core.validation import Text, validate
from polyaxon.formats.kubernetes.manifest import Metadata
from polyaxon.formats.kubernetes.pod_fields import typed_as
from polyaxon.spec.fields import Section
from polyaxon.spec.labels import LabelKey, LabelValue, OwnKey
from polyaxon.spec.pod_template import SECTIONS, ContainerNeeds, device_kind, peak
from polyaxon.spec.quantities import DISK, MAX_AMOUNT, MAX_SECONDS, SIZES
from polyaxon.spec.resources import Bounds, Resources
from polyaxon.spec.scalars import shown
from polyaxon.spec.workload import Accelerator, ReplicaSettings

_GRACE_PERIOD = "terminationGracePeriodSeconds"
_OUR_METADATA = ("name", "generateName", "namespace", "ownerReferences", "finalizers")
_UNITS: dict[str, Decimal | int] = {
    "": 1,
    **{unit: Decimal(1000) ** -power for power, unit in enumerate("mun", 1)},
    **{unit: 1000**power for power, unit in enumerate("kMGTPE", 1)},
    **{f"{unit}i": 1024**power for power, unit in enumerate("KMGTPE", 1)},
}
_QUANTITY = re.compile(r"\+?((?:[0-9]{1,20}(?:\.[0-9]{0,20})?|\.[0-9]{1,20})(?:[eE][-+]?[0-9]{1,2})?)([a-zA-Z]*)")
_STANDARD = ("cpu", "memory", DISK)


class PodMetadata(Metadata):
    labels: dict[OwnKey, LabelValue] = {}
    annotations: dict[OwnKey, Text] = {}


class Placement(Section):
    nodeSelector: dict[LabelKey, LabelValue] = {}


class TemplateSection(Section):
    metadata: PodMetadata = PodMetadata()
    spec: dict[str, Any]


@dataclass(frozen=True)
class Pod:
    """A template's `spec`, with Kubernetes' types, and what it takes of its node."""

    spec: dict[str, Any]
    resources: Resources
    accelerators: dict[str, Accelerator]


def read_pod(at: Cursor, added_volumes: Iterable[str] = ()) -> Pod | None:
    """Reports every problem of a template's `spec`. Returns None if too little of it is left."""
    spec = typed_as("PodSpec", at) if isinstance(at.node.value, dict) else None
    _check_containers(at, added_volumes)
    resources, accelerators = pod_resources(at)
    return Pod(spec, resources, accelerators) if spec else None


def lift_settings(section: TemplateSection, pod: Pod, at: Cursor) -> ReplicaSettings:
    """Checks the template, and takes out of the pod what admission has to see: its resources and its placement."""
    _check_template(section, pod.spec, at)
    for volume in pod.spec.get("volumes", []):
        if volume.keys() == {"name"}:
            volume["emptyDir"] = {}
    return ReplicaSettings(
        resources=pod.resources,
        accelerators=pod.accelerators,
        node_selector=pod.spec.pop("nodeSelector", {}),
        affinity=pod.spec.pop("affinity", {}),
        tolerations=pod.spec.pop("tolerations", []),
        labels=section.metadata.labels,
        annotations=section.metadata.annotations,
    )


def containers_at(pod: Cursor) -> list[Cursor]:
    return [*pod / "initContainers", *pod / "containers"]


def pod_resources(pod: Cursor) -> tuple[Resources, dict[str, Accelerator]]:
    written = [(container, _amounts(container / "resources")) for key in SECTIONS for container in pod / key]
    own_requests, own_limits = _amounts(pod / "resources")
    limits = {**_peak((at, limited) for at, (_, limited) in written), **own_limits}
    # A limit with no request is the request too, but the total says so only where it would otherwise be too low.
    effective = _peak((at, limited | requested) for at, (requested, limited) in written)
    requests = {name: effective[name] for _, (requested, _) in written for name in requested} | own_requests
    bounds: dict[str, Bounds] = {}
    accelerators: dict[str, Accelerator] = {}
    for name in {**requests, **limits}:
        kind = device_kind(name) or ("ephemeral_storage" if name == DISK else name)
        found = Bounds(requests=_amount(name, requests.get(name)), limits=_amount(name, limits.get(name)))
        if not found or not (name in ("cpu", *SIZES) or "/" in name):
            continue
        if kind in accelerators:
            pod.blocker(f"this pod asks for both {accelerators[kind].resource} and {name}; keep one kind of {kind}")
        bounds[kind] = found
        accelerators |= {kind: Accelerator(resource=name)} if device_kind(name) else {}
    return Resources.of(bounds), accelerators


def _check_template(section: TemplateSection, pod: dict[str, Any], at: Cursor) -> None:
    ours = [at / "metadata" / key for key in section.metadata.written(*_OUR_METADATA)]
    for field in (*ours, *(at / "spec" / key for key in ("hostname", "subdomain") if key in pod)):
        field.warning(f"a pod's {field.key} is the platform's to set, so this is ignored")
    if not 0 <= pod.get(_GRACE_PERIOD, 0) <= MAX_SECONDS:
        (at / "spec" / _GRACE_PERIOD).error(f"this is out of range; write 0 to {MAX_SECONDS:,}")


def _check_containers(pod: Cursor, added_volumes: Iterable[str]) -> None:
    names, volumes = set(), [*(str((volume / "name").node.value) for volume in pod / "volumes"), *added_volumes]
    for container in containers_at(pod):
        if (name := str((container / "name").node.value)) in names:
            (container / "name").error(f"another container is named {shown(name)}; rename one of them")
        elif not name:
            (container / "name").error("missing or empty; give every container a name")
        names.add(name)
        if (container / "image").node.value in (None, ""):
            (container / "image").error("missing or empty; give every container an image")
        for mount in container / "volumeMounts":
            if (volume := str((mount / "name").node.value)) not in volumes and (pod / "volumes").is_valid:
                advice = did_you_mean(volume, volumes) or "add it under volumes"
                (mount / "name").error(f"the pod has no volume {shown(volume)}; {advice}")
    validate(Placement, pod.with_keys(["nodeSelector"]))


def _peak(containers: Iterable[tuple[Cursor, dict[str, int]]]) -> Counter[str]:
    return peak(
        ContainerNeeds(str(at.path[-2]), (at / "restartPolicy").node.value, amounts) for at, amounts in containers
    )


def _amounts(at: Cursor) -> tuple[dict[str, int], dict[str, int]]:
    """Returns the requests and the limits, in thousandths of Kubernetes' units."""
    requests, limits = (
        {entry.key: amount for entry in at / side if (amount := _thousandths(entry)) is not None}
        for side in ("requests", "limits")
    )
    for name, amount in requests.items():
        if "/" in name and amount != limits.get(name):
            (at / "requests" / name).blocker("Kubernetes needs a device's limit, and an equal request; set limits")
        elif amount > limits.get(name, amount):
            (at / "requests" / name).blocker("the request is above the limit; lower it, or raise the limit")
    return requests, limits


def _thousandths(at: Cursor) -> int | None:
    name, text = at.key, at.node.value
    match = _QUANTITY.fullmatch(text) if isinstance(text, str) else None
    if "/" not in name and name not in _STANDARD and not name.startswith("hugepages-"):
        advice = did_you_mean(name, _STANDARD) or "write cpu, memory, or a device's full name, such as nvidia.com/gpu"
        at.refuse(f"Kubernetes has no such resource; {advice}")
    elif not match or match[2] not in _UNITS:
        at.refuse(f"{shown(text)} is not a Kubernetes quantity; write one such as 2, 500m or 4Gi")
    elif (amount := Decimal(match[1]) * _UNITS[match[2]]) > MAX_AMOUNT * (1 if "/" in name or name == "cpu" else 2**20):
        at.refuse(f"{shown(text)} is too large; check its unit")
    elif device_kind(name) and amount % 1:
        at.refuse(f"{shown(text)} is not a number of whole devices; write one such as 1")
    else:
        if name in SIZES and 0 < amount < 2**20:
            at.warning(f"{shown(text)} is under 1 MiB, since Kubernetes counts bytes; write {match[1]}Mi")
        return math.ceil(amount * 1000)
    return None


def _amount(name: str, thousandths: int | None) -> Decimal | None:
    """Converts thousandths to cores, whole MiB or devices. Zero is the same as not set."""
    if not thousandths:
        return None
    return Decimal(-(-thousandths // (1000 * 2**20))) if name in SIZES else Decimal(thousandths) / 1000
