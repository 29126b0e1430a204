"""Amounts of cpu (cores), memory (MiB), gpu and tpu (devices), kept as decimals so that sums are exact."""

from collections.abc import Iterator
from decimal import Decimal
from typing import Self

from polyaxon.spec.fields import Frozen


class Bounds(Frozen):
    requests: Decimal | None = None
    limits: Decimal | None = None

    def __bool__(self) -> bool:
        return self.requests is not None or self.limits is not None

    def __add__(self, other: Self) -> Self:
        return type(self)(requests=_add(self.requests, other.requests), limits=_add(self.limits, other.limits))

    def as_json(self) -> dict[str, int | float]:
        return {name: int(n) if n == int(n) else float(n) for name, n in self if n is not None}


class Resources(Frozen):
    cpu: Bounds = Bounds()
    memory: Bounds = Bounds()
    gpu: Bounds = Bounds()
    tpu: Bounds = Bounds()

    def __bool__(self) -> bool:
        return any(self.items())

    def __add__(self, other: Self) -> Self:
        return type(self)(**{name: bounds + getattr(other, name) for name, bounds in self})

    def items(self) -> Iterator[tuple[str, Bounds]]:
        """Yields the name and bounds of each resource that is set."""
        return ((name, bounds) for name, bounds in self if bounds)

    def devices(self, name: str) -> int:
        """Returns how many gpu or tpu devices a replica gets. They cannot be overcommitted, so the limit wins."""
        bounds: Bounds = getattr(self, name)
        return int(bounds.limits or bounds.requests or 0)

    def as_json(self) -> dict[str, dict[str, int | float]]:
        return {name: bounds.as_json() for name, bounds in self.items()}


def _add(left: Decimal | None, right: Decimal | None) -> Decimal | None:
    if left is None or right is None:
        return right if left is None else left
    return left + right
