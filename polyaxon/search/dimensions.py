"""Maps each axis between its values and the unit interval, in which its distribution is uniform.

Drawing and modelling happen in that interval, so no algorithm knows one kind of axis from another.
"""

import math
from abc import ABC, abstractmethod
from bisect import bisect_right
from collections.abc import Hashable
from fractions import Fraction
from itertools import accumulate
from statistics import NormalDist
from typing import Any

from polyaxon.search import space
from polyaxon.spec.search import Axis

SIGMAS = 5
"""How many deviations from its mean a normal distribution is cut off, so that a quantised one has a last value."""
_MAX_EXPONENT = 709.0
_NORMAL = NormalDist()


def dimension(axis: Axis) -> "Dimension":
    if axis.values:
        return Choice(axis)
    if space.axis_size(axis) is not None:
        return Series(axis)
    if "q" in axis.numbers:
        return Rounded(axis) if axis.rounds_to_nearest else Quantised(axis)
    continuous = _continuous(axis)
    if continuous.value(0) == continuous.value(1):
        return Choice(Axis(name=axis.name, kind="values", values=[continuous.value(0)]))
    return continuous


def value_key(value: Any) -> Hashable:
    """Returns a key for a value that survives a database, which reorders keys and spells 1e23 as an integer."""
    if type(value) is int:
        return float(value) if 2**53 < abs(value) < 2**1023 else value
    if isinstance(value, dict):
        return frozenset((key, value_key(item)) for key, item in value.items())
    if isinstance(value, list):
        return tuple(map(value_key, value))
    return (bool, value) if isinstance(value, bool) else value


class Dimension(ABC):
    @abstractmethod
    def value(self, unit: float) -> Any: ...

    @abstractmethod
    def unit(self, value: Any) -> float: ...


class Continuous(Dimension):
    def __init__(self, axis: Axis) -> None:
        numbers = axis.numbers
        self._is_log, self._is_normal = "log" in axis.kind, "loc" in numbers
        self._a, self._b = (numbers[name] for name in (("loc", "scale") if self._is_normal else ("low", "high")))
        self._clip = axis.clip or (-1e308, 1e308)

    def value(self, unit: float) -> float:
        if self._is_normal:
            tail = _NORMAL.cdf(-SIGMAS)
            drawn = self._a + self._b * _NORMAL.inv_cdf(_clamp(unit, tail, 1 - tail))
        else:
            drawn = _clamp(self._a * (1 - unit) + self._b * unit, self._a, self._b)
        return float(_clamp(math.exp(min(drawn, _MAX_EXPONENT)) if self._is_log else drawn, *self._clip))

    def unit(self, value: float) -> float:
        if self._is_log:
            value = math.log(value) if value > 0 else -math.inf
        if self._is_normal:
            return _NORMAL.cdf((value - self._a) / self._b)
        return _clamp((value / 2 - self._a / 2) / (self._b / 2 - self._a / 2), 0, 1) if self._a < self._b else 0.5


class Beta(Dimension):
    """The beta distribution. SciPy is slow to import, so only such an axis loads it."""

    def __init__(self, axis: Axis) -> None:
        self._shape = axis.numbers["a"], axis.numbers["b"]

    def value(self, unit: float) -> float:
        from scipy.special import betaincinv

        return float(betaincinv(*self._shape, _clamp(unit, 0, 1)))

    def unit(self, value: float) -> float:
        from scipy.special import betainc

        return float(betainc(*self._shape, _clamp(value, 0, 1)))


class Discrete(Dimension):
    """An axis with numbered values, each of which owns a part of the unit interval as long as its probability."""

    size: int
    is_ordered = True

    @abstractmethod
    def at(self, position: int) -> Any: ...

    @abstractmethod
    def position(self, value: Any) -> int: ...

    @abstractmethod
    def edge(self, position: int) -> float:
        """Returns where the position's part of the unit interval starts."""

    def unit(self, value: Any) -> float:
        position = self.position(value)
        return (self.edge(position) + self.edge(position + 1)) / 2

    def probability(self, value: Any) -> float:
        position = self.position(value)
        return self.edge(position + 1) - self.edge(position)


class Choice(Discrete):
    """An axis of listed values. Numbers are ordered by size, and anything else with the likeliest first."""

    def __init__(self, axis: Axis) -> None:
        weighted: dict[Hashable, tuple[Any, float]] = {}
        for value, weight in zip(axis.values, axis.probabilities or [1.0] * len(axis.values), strict=True):
            if weight > 0:
                first, so_far = weighted.get(value_key(value), (value, 0.0))
                weighted[value_key(value)] = first, so_far + weight
        self.is_ordered = all(type(value) in (int, float) for value, _ in weighted.values())
        pairs = sorted(weighted.values(), key=lambda pair: pair[0] if self.is_ordered else -pair[1])
        self.size, self._values = len(pairs), [value for value, _ in pairs]
        self._positions = {value_key(value): position for position, value in enumerate(self._values)}
        self._edges = [0.0, *accumulate(weight for _, weight in pairs)]

    def value(self, unit: float) -> Any:
        return self.at(min(bisect_right(self._edges, unit * self._edges[-1]), self.size) - 1)

    def at(self, position: int) -> Any:
        return self._values[position]

    def position(self, value: Any) -> int:
        return self._positions[value_key(value)]

    def edge(self, position: int) -> float:
        return self._edges[position] / self._edges[-1]


class Series(Discrete):
    """An axis of evenly spaced numbers: range, linspace, geomspace or logspace."""

    def __init__(self, axis: Axis) -> None:
        self._axis, self.size = axis, space.axis_size(axis) or 1
        self._first, self._last = self._scaled(self.at(0)), self._scaled(self.at(self.size - 1))
        if self._first == self._last:
            self.size = 1

    def value(self, unit: float) -> Any:
        return self.at(min(int(unit * self.size), self.size - 1))

    def at(self, position: int) -> Any:
        return space.axis_value(self._axis, position)

    def position(self, value: Any) -> int:
        share = (self._scaled(value) - self._first) / (self._last - self._first) if self.size > 1 else 0
        return round(_clamp(share, 0, 1) * (self.size - 1))

    def edge(self, position: int) -> float:
        return position / self.size

    def _scaled(self, value: float) -> float:
        return math.log(abs(value) or math.ulp(0)) if self._axis.kind in ("geomspace", "logspace") else value


class Quantised(Discrete):
    """A distribution whose values round down to a multiple of q."""

    def __init__(self, axis: Axis) -> None:
        self._continuous, self._type = _continuous(axis), type(axis.numbers["q"])
        self._q = Fraction(str(axis.numbers["q"]))
        self._first = self._in_steps(self._continuous.value(0)) // 1
        # The top is never drawn.
        self.size = max(math.ceil(self._in_steps(self._continuous.value(1))) - self._first, 1)

    def value(self, unit: float) -> Any:
        return self.at(min(self._in_steps(self._continuous.value(unit)) // 1 - self._first, self.size - 1))

    def at(self, position: int) -> Any:
        return self._type((self._first + position) * self._q)

    def position(self, value: Any) -> int:
        return min(max(round(self._in_steps(value)) - self._first, 0), self.size - 1)

    def edge(self, position: int) -> float:
        return self._continuous.unit(self.at(position)) if 0 < position < self.size else float(position > 0)

    def _in_steps(self, value: float) -> Fraction:
        """Returns value / q, ignoring the value's last digits so that exp(log(8)) does not round down to 7."""
        return Fraction(f"{value:.15g}") / self._q


class Rounded(Quantised):
    """A distribution whose values round to the nearest multiple of q, and are then brought back within its bounds."""

    _HALF = Fraction(1, 2)

    def __init__(self, axis: Axis) -> None:
        super().__init__(axis)
        self._clip = axis.clip
        self._first = self._nearest(self._continuous.value(0))
        self.size = max(math.ceil(self._in_steps(self._continuous.value(1)) + self._HALF) - self._first, 1)

    def value(self, unit: float) -> Any:
        return self.at(self.position(self._continuous.value(unit)))

    def at(self, position: int) -> Any:
        value = super().at(position)
        return value if self._clip is None else self._type(_clamp(value, *self._clip))

    def position(self, value: Any) -> int:
        return min(max(self._nearest(value) - self._first, 0), self.size - 1)

    def edge(self, position: int) -> float:
        if not 0 < position < self.size:
            return float(position > 0)
        return self._continuous.unit(float((self._first + position - self._HALF) * self._q))

    def _nearest(self, value: float) -> int:
        return math.floor(self._in_steps(value) + self._HALF)


def _continuous(axis: Axis) -> Dimension:
    return Beta(axis) if "beta" in axis.kind else Continuous(axis)


def _clamp(value: float, low: float, high: float) -> float:
    return min(max(value, low), high)
