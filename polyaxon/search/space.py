"""Counts, enumerates and flattens a search space. Points are computed from their index, so no grid is ever built."""

import math
from collections.abc import Callable, Iterator, Sequence
from fractions import Fraction
from typing import Any, NamedTuple

from polyaxon.search.trials import Point
from polyaxon.spec.search import OPTION, Axis

SizeOf = Callable[[Axis], int | None]


class Condition(NamedTuple):
    """The option of a parent choice that must be chosen for a nested axis to have a value."""

    parent: str
    option: str


def space_size(axes: Sequence[Axis], size_of: SizeOf | None = None) -> int | None:
    """Returns the number of points, or None if an axis is continuous. `size_of` is as in `axis_size`."""
    sizes = [size for axis in axes if (size := axis_size(axis, size_of)) is not None]
    return math.prod(sizes) if len(sizes) == len(axes) else None


def grid(axes: Sequence[Axis]) -> Iterator[dict[str, Any]]:
    """Returns every point, with the last axis changing fastest."""
    size = space_size(axes)
    if size is None:
        raise ValueError("a distribution has no grid")
    return (grid_point(axes, index) for index in range(size))


def grid_point(axes: Sequence[Axis], index: int) -> dict[str, Any]:
    point = {}
    for axis in reversed(axes):
        index, position = divmod(index, axis_size(axis) or 1)
        point[axis.name] = axis_value(axis, position)
    return dict(reversed(point.items()))


def axis_size(axis: Axis, size_of: SizeOf | None = None) -> int | None:
    """Returns the number of values, or None for a distribution. `size_of` may count an axis that has no branches."""
    if axis.branches:
        sizes = [size for _, inner in axis.options if (size := space_size(inner, size_of)) is not None]
        return sum(sizes) if len(sizes) == len(axis.branches) else None
    if size_of:
        return size_of(axis)
    if axis.values:
        return len(axis.values)
    if axis.kind == "range":
        start, stop, step = _exact(axis, "start", "stop", "step")
        return math.ceil((stop - start) / step)
    return int(axis.numbers["num"]) if "num" in axis.numbers else None


def axis_value(axis: Axis, position: int) -> Any:
    for option, inner in axis.options:
        if position < (size := space_size(inner) or 1):
            return {OPTION: option, **grid_point(inner, position)}
        position -= size
    if axis.values:
        return axis.values[position]
    if axis.kind == "range":
        start, step = _exact(axis, "start", "step")
        whole = all(isinstance(number, int) for number in axis.numbers.values())
        return (int if whole else float)(start + position * step)
    start, stop, num = _exact(axis, "start", "stop", "num")
    share = position / (num - 1) if num > 1 else Fraction(0)
    if axis.kind == "geomspace":
        return _without_float_noise(float(start) * float(stop / start) ** float(share))
    linear = float(start + (stop - start) * share)
    return _without_float_noise(math.pow(axis.numbers.get("base", 10), linear)) if axis.kind == "logspace" else linear


def typical_value(axis: Axis) -> Any:
    """Returns a value that the axis can give, for checking a file and showing a trial before any is drawn."""
    if axis_size(axis) is not None:
        return axis_value(axis, 0)
    numbers = axis.numbers
    if "beta" in axis.kind:
        middle = 1 / (1 + numbers["b"] / numbers["a"])
    else:
        middle = numbers["loc"] if "loc" in numbers else float(sum(_exact(axis, "low", "high")) / 2)
    value = _without_float_noise(math.exp(middle)) if "log" in axis.kind else float(middle)
    if "q" in numbers:
        (q,) = _exact(axis, "q")
        value = float((Fraction(str(value)) + q / 2 * axis.rounds_to_nearest) // q * q)
    return type(numbers.get("q", 1.0))(min(max(value, axis.clip[0]), axis.clip[1]) if axis.clip else value)


def flat_axes(axes: Sequence[Axis], under: Condition | None = None) -> Iterator[tuple[Axis, Condition | None]]:
    """Yields all axes, nested ones too, each with its condition. A choice comes before the axes of its options."""
    for axis in axes:
        name = _flat_name(axis, under)
        yield axis.model_copy(update={"name": name, "branches": {}}), under
        for option, inner in axis.options:
            yield from flat_axes(inner, Condition(name, option))


def flattened(axes: Sequence[Axis], point: Point, under: Condition | None = None) -> Point:
    flat = {}
    for axis in axes:
        name, value = _flat_name(axis, under), point[axis.name]
        flat[name] = value[OPTION] if axis.branches else value
        if axis.branches:
            flat |= flattened(axis.branches[flat[name]], value, Condition(name, flat[name]))
    return flat


def nested(axes: Sequence[Axis], flat: Point, under: Condition | None = None) -> Point:
    """Returns a flat point in its nested form, without the values of options that were not chosen."""
    point = {}
    for axis in axes:
        name = _flat_name(axis, under)
        point[axis.name] = value = flat[name]
        if axis.branches:
            point[axis.name] = {OPTION: value, **nested(axis.branches[value], flat, Condition(name, value))}
    return point


def _exact(axis: Axis, *names: str) -> list[Fraction]:
    """Returns the axis's numbers as fractions of their decimal text, so that three steps of 0.1 are 0.3."""
    return [Fraction(str(axis.numbers[name])) for name in names]


def _without_float_noise(value: float) -> float:
    """Rounds off the last digits, in which powers are inexact."""
    return float(f"{value:.14g}")


def _flat_name(axis: Axis, under: Condition | None) -> str:
    """Returns an axis's name with its condition before it, joined by a character that no file can put into a name."""
    return "\0".join([*(under or ()), axis.name])
