"""Turns series into a chart's lines, each cut into buckets. It reads single points only where they show."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any

import numpy as np
from numpy.typing import NDArray

from polyaxon.server.metrics import blocks, points, reading
from polyaxon.server.metrics.blocks import Blocks
from polyaxon.server.metrics.models import Chunk, Series

SMOOTHING_WINDOW = 2000
"""The points before a zoom that are read too. Earlier ones have no share even in the strongest smoothing."""
SMOOTHED_IN_FULL = 8 * blocks.SIZE
"""The most points a bucket at which smoothing reads single points: a block hides where in it a spike lies."""
OUTSIDE_SHARE = 0.1
"""The number of buckets outside a zoom for each one within it."""


@dataclass(frozen=True)
class Viewport:
    """What a chart asks for. `start` and `end` are its zoom: in steps, in seconds since 1970, or in the x metric."""

    points: int
    smoothing: float = 0
    axis: str = "step"
    start: float = -math.inf
    end: float = math.inf

    @property
    def is_zoomed(self) -> bool:
        return (self.start, self.end) != (-math.inf, math.inf)

    def shows(self, some: Blocks) -> NDArray[np.bool_]:
        is_shown: NDArray[np.bool_] = (some[f"last_{self.axis}"] >= self.start) & (
            some[f"first_{self.axis}"] <= self.end
        )
        return is_shown


def charts(wanted: Iterable[Series], view: Viewport) -> Iterator[tuple[str, list[dict[str, Any]]]]:
    """Gives each metric's name and a curve for each replica. The series come by name, and then oldest first."""
    for name, replicas in by_replica(wanted):
        yield name, [curve for attempts in replicas if (curve := _curve(attempts, view))]


def by_replica(wanted: Iterable[Series]) -> Iterator[tuple[str, list[list[Series]]]]:
    """Gives each metric's name, and for each replica the series of its attempts."""
    for name, of_metric in groupby(wanted, lambda series: series.name):
        by_job: dict[str, list[Series]] = {}
        for series in of_metric:
            by_job.setdefault(series.job, []).append(series)
        yield name, list(by_job.values())


def lines(attempts: Sequence[Blocks], view: Viewport) -> list[tuple[int, dict[str, Any]]]:
    """Gives each line's columns, after the position of the attempt in which it begins."""
    whole, begins, restarts = _joined(attempts)
    if is_sorted := _are_too_many(restarts, attempts):
        whole, restarts = whole[np.argsort(whole[f"first_{view.axis}"], kind="stable")], restarts[:0]
    is_shown = view.shows(whole)
    # A neighbour on each side, so that a line leaves the zoom in its true direction.
    is_shown = is_shown | np.append(is_shown[1:], False) | np.append(False, is_shown[:-1])
    inside, outside = whole["count"][is_shown].sum(), whole["count"][~is_shown].sum()
    sizes = math.ceil(inside / view.points) or 1, math.ceil(outside / (view.points * OUTSIDE_SHARE)) or 1
    owners = np.searchsorted(begins, [0, *restarts], side="right") - 1
    by_step = is_sorted and view.axis == "step"
    return [
        (int(owner), columns_of(line, _starts(line, shown, *sizes, by_step=by_step), view.smoothing))
        for owner, line, shown in zip(owners, np.split(whole, restarts), np.split(is_shown, restarts), strict=True)
    ]


def is_out_of_order(attempts: Sequence[Blocks]) -> bool:
    """Says whether the points are to be sorted into one line. That takes single points, as the blocks overlap."""
    return _are_too_many(_joined(attempts)[2], attempts)


def _curve(attempts: list[Series], view: Viewport) -> dict[str, Any] | None:
    parts = _parts(attempts, view, _max_raw_points(view))
    has_blocks = any(len(part) < series.count for part, series in zip(parts, attempts, strict=True))
    if has_blocks and all(map(len, parts)) and is_out_of_order(parts):
        parts = _parts(attempts, view, math.inf)
    if not all(map(len, parts)):  # it is being deleted
        return None
    kinds = np.bitwise_or.reduce([np.bitwise_or.reduce(part["kinds"]) for part in parts])
    last = parts[-1][-1]
    return {
        "job": attempts[0].job,
        "began": float(min(part["first_time"].min() for part in parts)),
        "last": {"step": int(last["last_step"]), "value": blocks.NOT_FINITE.get(last["kinds"], float(last["mean"]))},
        "not_finite": [word for bit, word in blocks.NOT_FINITE.items() if kinds & bit],
        "lines": [{**attempts[owner].source, **columns} for owner, columns in lines(parts, view)],
    }


def _max_raw_points(view: Viewport) -> int:
    return view.points * (SMOOTHED_IN_FULL if view.smoothing else blocks.SIZE)


def _parts(attempts: list[Series], view: Viewport, most_points: float) -> list[Blocks]:
    """Gives a series of up to `most_points` point by point, and a longer one in blocks."""
    short = [series for series in attempts if series.count <= most_points]
    packed = {history.series.pk: history.packed for history in reading.histories(short)}
    return [blocks.of_points(packed[one.pk]) if one.pk in packed else _blocks_of(one, view) for one in attempts]


def _blocks_of(series: Series, view: Viewport) -> Blocks:
    """Returns a series as blocks. The last is a single point, so that the latest value is known."""
    chunks, tail = Chunk.objects.filter(series=series), bytes(series.tail)
    parts: dict[int, Blocks | None] = {}
    left = series.count - points.count(tail)
    for pk, count, packed in chunks.order_by("pk").values_list("pk", "count", "blocks"):
        if left > 0:  # or else it was made from the tail that we hold, since we read that
            parts[pk], left = blocks.unpack(bytes(packed)) if packed else None, left - count
    unsummarised = {pk for pk, part in parts.items() if part is None}
    in_full = unsummarised | _in_zoom(parts, view) | set([] if tail else list(parts)[-1:])
    for pk, packed in chunks.filter(pk__in=in_full).values_list("pk", "points").iterator():
        parts[pk] = blocks.of_points(bytes(packed))
    return np.concatenate([*(part for part in parts.values() if part is not None), blocks.of_points(tail)])


def _in_zoom(parts: dict[int, Blocks | None], view: Viewport) -> set[int]:
    """Gives the chunks of a zoom that is too narrow for blocks, with those that its smoothing begins in."""
    known = {pk: part for pk, part in parts.items() if part is not None}
    if not view.is_zoomed or not known:
        return set()
    whole = np.concatenate(list(known.values()))
    if whole["count"][view.shows(whole)].sum() > _max_raw_points(view):
        return set()
    chosen, wanted = set(), 0
    for pk, part in reversed(known.items()):
        if (is_shown := view.shows(part).any()) or wanted > 0:
            chosen.add(pk)
        wanted = SMOOTHING_WINDOW if is_shown else wanted - int(part["count"].sum())
    return chosen


def _are_too_many(restarts: NDArray[np.intp], attempts: Sequence[Blocks]) -> bool:
    return len(restarts) > blocks.MAX_STEPS_BACK + len(attempts) - 1


def _joined(attempts: Sequence[Blocks]) -> tuple[Blocks, NDArray[np.intp], NDArray[np.intp]]:
    """Gives all blocks, and the positions at which an attempt and a new line begin."""
    whole = np.concatenate(attempts)
    begins = np.cumsum([0, *map(len, attempts[:-1])])
    return whole, begins, np.union1d(blocks.steps_back(whole), begins[1:][whole["first_step"][begins[1:]] == 0])


def _starts(
    line: Blocks, is_shown: NDArray[np.bool_], size_inside: int, size_outside: int, *, by_step: bool
) -> NDArray[np.intp]:
    """Returns where each bucket starts. Buckets count from the line's start, so new points seldom move old ones.

    `by_step` keeps a step's points together: a part of them, such as the first epochs', would have another mean.
    """
    before = np.cumsum(line["count"]) - line["count"]
    if by_step:
        firsts = np.searchsorted(line["first_step"], line["first_step"])
        before, is_shown = before[firsts], is_shown[firsts]
    number = before // np.where(is_shown, size_inside, size_outside)
    return np.flatnonzero(np.append(True, (number[1:] != number[:-1]) | (is_shown[1:] != is_shown[:-1])))


def columns_of(line: Blocks, starts: NDArray[np.intp], smoothing: float) -> dict[str, Any]:
    merged = blocks.merge(line, starts)
    values = {name: merged[name].tolist() for name in ("mean", "min", "max")}
    values["smoothed"] = _smoothed(line, starts, merged, smoothing) if smoothing else values["mean"]
    for position in np.flatnonzero(merged["finite"] == 0):
        word = next(word for bit, word in blocks.NOT_FINITE.items() if merged["kinds"][position] & bit)
        for column in values.values():
            column[position] = word
    return {
        **{name: merged[name].astype(np.int64).tolist() for name in ("first_step", "last_step", "count", "finite")},
        "time": (merged["first_time"] / 2 + merged["last_time"] / 2).tolist(),
        **values,
    }


def _smoothed(line: Blocks, starts: NDArray[np.intp], merged: Blocks, weight: float) -> list[float]:
    """Gives each bucket's mean of the moving average over all finite values, so that it is the same at every zoom.

    The average is s = weight * s + (1 - weight) * value. Summed over a bucket of n values, that gives the mean of s as
    the values' mean plus weight / (1 - weight) / n times the fall of s across the bucket, so only its ends are needed.
    The same average over ones takes out the pull towards zero at the start.
    """
    counts = line["finite"].astype(np.int64)
    so_far = np.cumsum(counts)
    at_ends = np.cumsum(merged["finite"], dtype=np.int64)
    still_to_come = np.repeat(at_ends, np.diff(starts, append=len(line))) - so_far
    gains = np.add.reduceat(line["mean"] * (1 - weight**counts) * weight**still_to_come, starts)
    smoothed, average, mass = [], 0.0, 0.0
    for count, mean, gain in zip(merged["finite"].tolist(), merged["mean"].tolist(), gains.tolist(), strict=True):
        decay, lag = weight**count, weight / (1 - weight) / (count or 1)
        next_average, next_mass = average * decay + gain, mass * decay + 1 - decay
        smoothed.append((mean + lag * (average - next_average)) / (1 + lag * (mass - next_mass)))
        average, mass = next_average, next_mass
    return smoothed
