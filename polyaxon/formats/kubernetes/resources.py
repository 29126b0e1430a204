"""What a pod takes of its node, counted as the scheduler counts it."""

import math
import re
from collections import Counter
from collections.abc import Iterable
from decimal import Decimal

from polyaxon.formats.core.report import Cursor, did_you_mean
from polyaxon.spec.pod_template import SECTIONS, ContainerNeeds, device_kind, peak
from polyaxon.spec.quantities import MAX_AMOUNT
from polyaxon.spec.resources import Bounds, Resources
from polyaxon.spec.scalars import shown
from polyaxon.spec.workload import Accelerator

_UNITS: dict[str, Decimal | int] = {
    "": 1,
    **{unit: Decimal(1000) ** -power for power, unit in enumerate("mun", 1)},
    **{unit: 1000**power for power, unit in enumerate("kMGTPE", 1)},
    **{f"{unit}i": 1024**power for power, unit in enumerate("KMGTPE", 1)},
}
_QUANTITY = re.compile(r"\+?((?:[0-9]{1,20}(?:\.[0-9]{0,20})?|\.[0-9]{1,20})(?:[eE][-+]?[0-9]{1,2})?)([a-zA-Z]*)")
_STANDARD = ("cpu", "memory", "ephemeral-storage")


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
        kind = device_kind(name) or name
        found = Bounds(requests=_amount(name, requests.get(name)), limits=_amount(name, limits.get(name)))
        if not found or not (device_kind(name) or name in ("cpu", "memory")):
            continue
        if kind in accelerators:
            pod.blocker(f"this pod asks for both {accelerators[kind].resource} and {name}; keep one kind of {kind}")
        bounds[kind] = found
        accelerators |= {kind: Accelerator(resource=name)} if device_kind(name) else {}
    return Resources(**bounds), accelerators


def _peak(containers: Iterable[tuple[Cursor, dict[str, int]]]) -> Counter[str]:
    return peak(
        ContainerNeeds(str(at.path[-2]), (at / "restartPolicy").node.value, amounts) for at, amounts in containers
    )


def _amounts(at: Cursor) -> tuple[dict[str, int], dict[str, int]]:
    """The requests and the limits, in thousandths of Kubernetes' units."""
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
        if name == "memory" and 0 < amount < 2**20:
            at.warning(f"{shown(text)} is under 1 MiB, since Kubernetes counts bytes; write {match[1]}Mi")
        return math.ceil(amount * 1000)
    return None


def _amount(name: str, thousandths: int | None) -> Decimal | None:
    """In cores, whole MiB or devices. Zero is the same as not set."""
    if not thousandths:
        return None
    return Decimal(-(-thousandths // (1000 * 2**20))) if name == "memory" else Decimal(thousandths) / 1000
