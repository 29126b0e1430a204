"""Finds a sweep's seed axes: those that `seed_axis` names, or else a whole grid's that are plainly seeds."""

import math
import re
from collections.abc import Collection
from typing import Any

from polyaxon.formats.core.report import Cursor
from polyaxon.search import algorithms, seeds, space
from polyaxon.spec.messages import listing, nearest
from polyaxon.spec.scalars import shown, typed
from polyaxon.spec.search import Axis, Search

SEED = re.compile(r"(.*[._-])?(seed|random[_-]state)", re.IGNORECASE)
MAX_SUGGESTED = 10
"""A search that draws from more seeds than this wants a random seed for each trial, and not all of them."""


def read_names(written: Any) -> list[str]:
    """Reads a name, a list of names, or `false` for none."""
    if typed(written) is False:
        return []
    names = written if isinstance(written, list) else [written]
    if not all(isinstance(typed(name), str) for name in names):
        raise ValueError("this takes the name of an axis of the matrix; write one such as seed, or false for none")
    return list(dict.fromkeys(map(str, names)))


def with_seed_axes(search: Search, names: list[str] | None, matrix: Collection[str], at: Cursor) -> Search:
    """Returns the search with its seed axes. `names` is None if the file says nothing. `at` is its `hptuning`."""
    if names is None:
        return _assumed(search, at)
    place = at / "seed_axis"
    for name in names:
        if name not in matrix:
            near = nearest(name, matrix)
            advice = f"did you mean {near}?" if near else f"add it there, as in `{name}: {{values: [1, 2, 3]}}`"
            place.error(f"the matrix has no axis {shown(name)}; {advice}")
    axes = [axis for axis in search.axes if axis.name in names]
    for axis in axes:
        if not _is_listed(axis):
            (at / "matrix" / axis.name / axis.kind).error(
                f"each setting runs with every {axis.name}, so it cannot be drawn from {axis.kind}; use values or range"
            )
            return search
    seeded = _with(search, axes)
    if (asked := algorithms.requested_trials(search)) and asked < seeds.count(seeded):
        place.error(
            f"a setting takes {seeds.count(seeded)} trials, one for each seed, and {search.algorithm} has {asked}"
            " in all; give it more trials, or fewer seeds"
        )
    return seeded


def _assumed(search: Search, at: Cursor) -> Search:
    """Only a whole grid has a seed axis unasked. Any other search would try fewer settings, or make more trials."""
    seeded = _with(search, [axis for axis in search.axes if SEED.fullmatch(axis.name) and _holds_seeds(axis)])
    if not seeded.seed_axes:
        return search
    place, names, size = at / "matrix" / seeded.seed_axes[0], listing(seeded.seed_axes), seeds.count(seeded)
    has_settings = (space.space_size(search.axes) or math.inf) > size
    if not (search.grid_search and algorithms.count_trials(search) == space.space_size(search.axes)):
        if search.objective and has_settings and size <= MAX_SUGGESTED:
            named = names if len(seeded.seed_axes) == 1 else f"[{', '.join(seeded.seed_axes)}]"
            place.warning(
                f"{search.algorithm} searches {names} like any param, so the best may be a lucky seed;"
                f" write `seed_axis: {named}` to rank each setting by the mean of its {size} trials,"
                " or `seed_axis: false` to keep this"
            )
        return search
    if search.early_stopping and not has_settings:  # it looks for a good seed
        return search
    if search.early_stopping:
        place.warning(
            f"early_stopping waits for a setting's {size} trials over {names} and judges their mean, so it stops later;"
            " to judge each trial alone, write `seed_axis: false`"
        )
    return seeded


def _with(search: Search, axes: list[Axis]) -> Search:
    """An axis of one value, such as one that `-P` has pinned, repeats nothing."""
    return search.model_copy(update={"seed_axes": [axis.name for axis in axes if space.axis_size(axis) != 1]})


def _is_listed(axis: Axis) -> bool:
    return axis.kind != "pvalues" and space.axis_size(axis) is not None


def _holds_seeds(axis: Axis) -> bool:
    """A switch such as `fix_seed: [true, false]` is a param like any other."""
    return _is_listed(axis) and all(re.fullmatch(r"-?[0-9]+(\.0)?", str(value)) for value in axis.values)
