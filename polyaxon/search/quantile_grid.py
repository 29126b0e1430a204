"""A grid over distributions: first their medians, then their quartiles too, and so on."""

from collections.abc import Iterator, Sequence
from fractions import Fraction
from typing import Any

from polyaxon.search import space
from polyaxon.search.dimensions import Discrete, dimension, value_key
from polyaxon.search.trials import Point
from polyaxon.spec.search import Axis


def candidates(axes: Sequence[Axis], taken: int) -> Iterator[Point]:
    """Each grid holds the one before. The last has more than `taken` points, or else all that there are."""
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
    """Without repeats, which would multiply the points that have to be passed over."""
    return Axis(name=axis.name, kind="values", values=list({value_key(value): value for value in values}.values()))
