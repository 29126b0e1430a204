"""Choices whose options have axes of their own. Models see one flat list of axes, of which a point has only some."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from polyaxon.search.trials import Point
from polyaxon.spec.search import OPTION, Axis


class Condition(NamedTuple):
    parent: str
    option: str


def flat_axes(axes: Sequence[Axis], under: Condition | None = None) -> Iterator[tuple[Axis, Condition | None]]:
    """Each with what must be chosen for it to count. A choice comes before the axes of its options."""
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
    """What belongs to options that were not chosen is left out."""
    point = {}
    for axis in axes:
        name = _flat_name(axis, under)
        point[axis.name] = value = flat[name]
        if axis.branches:
            point[axis.name] = {OPTION: value, **nested(axis.branches[value], flat, Condition(name, value))}
    return point


def _flat_name(axis: Axis, under: Condition | None) -> str:
    """No file can put this separator into a name."""
    return "\0".join([*(under or ()), axis.name])
