"""Reads what a chart needs: single points where it is zoomed in far enough to show them, and elsewhere blocks."""

import math
from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import Any

import numpy as np

from polyaxon.server.metrics import blocks, points, reading, stretches
from polyaxon.server.metrics.blocks import Blocks
from polyaxon.server.metrics.models import Chunk, Series
from polyaxon.server.metrics.stretches import View

LEAD_IN = 2000
"""A point that lies further back has no share in the strongest smoothing."""
SMOOTHED_IN_FULL = 8 * blocks.SIZE
"""Points a stretch. A block does not know where in it a spike lies, which shows in the average of a shorter one."""


def charts(wanted: Iterable[Series], view: View) -> Iterator[tuple[str, list[dict[str, Any]]]]:
    """Gives each metric's name and a curve for each replica. The series come by name, and then oldest first."""
    for name, of_metric in groupby(wanted, lambda series: series.name):
        by_job: dict[str, list[Series]] = {}
        for series in of_metric:
            by_job.setdefault(series.job, []).append(series)
        yield name, [curve for attempts in by_job.values() if (curve := _curve(attempts, view))]


def _curve(attempts: list[Series], view: View) -> dict[str, Any] | None:
    parts = _parts(attempts, view, _most_in_full(view))
    has_blocks = any(len(part) < series.count for part, series in zip(parts, attempts, strict=True))
    if has_blocks and all(map(len, parts)) and stretches.is_out_of_order(parts):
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
        "lines": [{**attempts[owner].source, **columns} for owner, columns in stretches.lines(parts, view)],
    }


def _most_in_full(view: View) -> int:
    return view.points * (SMOOTHED_IN_FULL if view.smoothing else blocks.SIZE)


def _parts(attempts: list[Series], view: View, most_points: float) -> list[Blocks]:
    """Gives a series of up to `most_points` point by point, and a longer one in blocks."""
    short = [series for series in attempts if series.count <= most_points]
    packed = {history.series.pk: history.packed for history in reading.histories(short)}
    return [blocks.of_points(packed[one.pk]) if one.pk in packed else _blocks_of(one, view) for one in attempts]


def _blocks_of(series: Series, view: View) -> Blocks:
    """Ends with a single point, so that the latest value is known."""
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


def _in_zoom(parts: dict[int, Blocks | None], view: View) -> set[int]:
    """Gives the chunks of a zoom that is too narrow for blocks, with those that its smoothing begins in."""
    known = {pk: part for pk, part in parts.items() if part is not None}
    if not view.is_zoomed or not known:
        return set()
    whole = np.concatenate(list(known.values()))
    if whole["count"][view.shows(whole)].sum() > _most_in_full(view):
        return set()
    chosen, wanted = set(), 0
    for pk, part in reversed(known.items()):
        if (is_shown := view.shows(part).any()) or wanted > 0:
            chosen.add(pk)
        wanted = LEAD_IN if is_shown else wanted - int(part["count"].sum())
    return chosen
