"""Amounts by resource name, as whole numbers: millicores, bytes, and devices."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping
from decimal import Decimal

from polyaxon.spec.quantities import DISK, HUGE_PAGES, SIZES
from polyaxon.spec.resources import Resources

Amounts = Counter[str]

PODS = "pods"
RUNNING = "running"
"""The name under which a quota limits the experiments that run at once."""
FIXED_PORTS = "turn at this machine's fixed ports"
"""What a local gang holds whose replicas meet on ports that we do not pick. Two such would join each other."""
UNITS = {"cpu": 1000, **dict.fromkeys(("memory", DISK, *HUGE_PAGES), 2**20)}
"""How many internal units make one of the user's: a core, a MiB."""


def requested(resources: Resources) -> Amounts:
    """Returns what a scheduler sets aside. As in Kubernetes, a limit with no request is the request too."""
    return from_user_units(
        {
            name: resources.devices(name) if name in ("gpu", "tpu") else bounds.requests or bounds.limits or 0
            for name, bounds in resources.of_a_node().items()
        }
    )


def from_user_units(amounts: Mapping[str, Decimal | float]) -> Amounts:
    return Counter({name: math.ceil(Decimal(str(amount)) * UNITS.get(name, 1)) for name, amount in amounts.items()})


def in_user_units(amounts: Mapping[str, int]) -> dict[str, float]:
    scaled = {name: round(amount / UNITS.get(name, 1), 3) for name, amount in amounts.items()}
    return {name: int(amount) if amount == int(amount) else amount for name, amount in scaled.items()}


def total(parts: Iterable[Mapping[str, int]]) -> Amounts:
    summed: Amounts = Counter()
    for part in parts:
        summed.update(part)
    return summed


def times(amounts: Amounts, count: int) -> Amounts:
    return Counter({name: amount * count for name, amount in amounts.items()})


def fit_count(need: Amounts, room: Amounts, most: int) -> int:
    """Returns how many times `need` fits into `room`, up to `most`."""
    return max(0, min([most, *(room[name] // amount for name, amount in need.items() if amount)]))


def number(resource: str, amount: int) -> str:
    value = in_user_units({resource: amount})[resource]
    return f"{round(value):,} MiB" if resource in SIZES else f"{value:,}"


def phrase(resource: str, amount: int) -> str:
    """Formats an amount with its resource, as in `3 gpu` or `512 MiB of memory`."""
    name = {"nvidia.com/gpu": "gpu", RUNNING: "running experiment"}.get(resource, resource)
    return f"{number(resource, amount)} {'of ' * (resource in SIZES)}{name}"
