"""Draws points that no trial has had, with bounded work however few are left."""

import math
from collections.abc import Hashable, Iterable, Iterator, Sequence
from fractions import Fraction
from itertools import islice
from random import Random
from typing import Any

from polyaxon.search import space
from polyaxon.search.dimensions import Discrete, dimension, value_key
from polyaxon.search.trials import Point, Trial
from polyaxon.spec.search import Axis

MAX_DRAWS = 64
"""How many random draws may all hit tried points before their neighbours are searched instead."""


def distinct_points(axes: Sequence[Axis]) -> int | None:
    """Returns how many different points can be drawn, or None if there is no end to them."""
    return space.space_size(axes, lambda axis: found.size if isinstance(found := dimension(axis), Discrete) else None)


class Sampler:
    """Draws untried points for one proposal. The seed and the number of trials seed it, so it keeps no state."""

    def __init__(self, axes: Sequence[Axis], trials: Sequence[Trial], seed: int) -> None:
        self._axes, flat = axes, list(space.flat_axes(axes))
        self.dimensions = {axis.name: dimension(axis) for axis, _ in flat}
        self.conditions = {axis.name: condition for axis, condition in flat if condition}
        self.random = Random(f"{seed}/{len(trials)}")
        self.size = distinct_points(axes)
        self._taken = {self._point_key(trial.proposal.point): trial.proposal.point for trial in trials}

    def draw(self) -> Point | None:
        """Returns a random point that no trial has had, or None once the space is used up."""
        drawn = (self.point_at([self.random.random() for _ in self.dimensions]) for _ in range(MAX_DRAWS))
        if (point := self.first_new(drawn)) is not None:
            return point
        # While any point is free, one is next to a point that is taken; and those are the likeliest that are left.
        if not (free := list(islice(self._free_neighbours(), MAX_DRAWS))):
            return None
        logarithms = list(map(self._log_probability, free))
        return self.random.choices(free, [math.exp(logarithm - max(logarithms)) for logarithm in logarithms])[0]

    def first_new(self, points: Iterable[Point]) -> Point | None:
        return next((point for point in points if self._point_key(point) not in self._taken), None)

    def point_at(self, units: Iterable[float]) -> Point:
        pairs = zip(self.dimensions.items(), units, strict=True)
        return self.nested({name: found.value(unit) for (name, found), unit in pairs})

    def flattened(self, point: Point) -> Point:
        """Returns the point's value in each of the dimensions that it has."""
        return space.flattened(self._axes, point)

    def nested(self, flat: Point) -> Point:
        return space.nested(self._axes, flat)

    def _free_neighbours(self) -> Iterator[Point]:
        seen, inactive = set(self._taken), {name: self.dimensions[name].value(0.5) for name in self.conditions}
        shuffled = self.random.sample(list(self._taken.values()), len(self._taken))
        for taken in map(self.flattened, sorted(shuffled, key=self._log_probability, reverse=True)):
            for name, found in self._discrete_in(taken):
                position = found.position(taken[name])
                for beside in (near for near in (position - 1, position + 1) if 0 <= near < found.size):
                    point = self.nested(inactive | taken | {name: found.at(beside)})
                    if (key := self._point_key(point)) not in seen:
                        seen.add(key)
                        yield point

    def _log_probability(self, point: Point) -> float:
        """Returns the logarithm of a point's probability, which over many axes is itself too small for a float."""
        flat = self.flattened(point)
        return sum(math.log(max(found.probability(flat[name]), 1e-300)) for name, found in self._discrete_in(flat))

    def _discrete_in(self, flat: Point) -> list[tuple[str, Discrete]]:
        return [(name, one) for name, one in self.dimensions.items() if name in flat and isinstance(one, Discrete)]

    def _point_key(self, point: Point) -> Hashable:
        return tuple([value_key(point[axis.name]) for axis in self._axes])


def quantile_grid(axes: Sequence[Axis], taken: int) -> Iterator[Point]:
    """Yields ever finer grids of quantiles (medians, quartiles, ...) until one has over `taken` points, or has all."""
    for depth in range(1, (taken + 1).bit_length() + 2):
        yield from space.grid([_refined(axis, depth) for axis in axes])


def _refined(axis: Axis, depth: int) -> Axis:
    if axis.branches:
        branches = {option: [_refined(one, depth) for one in inner] for option, inner in axis.options}
        return axis.model_copy(update={"branches": branches})
    if axis.values:
        return _values_axis(axis, axis.values)
    if space.axis_size(axis) is not None:
        return axis
    found = dimension(axis)
    units = [Fraction(odd, 2**level) for level in range(1, depth + 1) for odd in range(1, 2**level, 2)]
    # A rounded axis is halved by position, or its unlikely values would never come.
    values = [
        found.at(int(unit * found.size)) if isinstance(found, Discrete) else found.value(float(unit)) for unit in units
    ]
    return _values_axis(axis, values)


def _values_axis(axis: Axis, values: list[Any]) -> Axis:
    """Returns an axis of these values without repeats, which would multiply the points to be passed over."""
    return Axis(name=axis.name, kind="values", values=list({value_key(value): value for value in values}.values()))
