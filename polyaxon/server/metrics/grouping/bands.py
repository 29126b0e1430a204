"""Merges the curves of some runs into one line, their mean, with a band of one standard deviation on each side."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from polyaxon.server.experiments.models import Experiment
from polyaxon.server.metrics import against, charting, reading
from polyaxon.server.metrics.charting import OUTSIDE_SHARE, Viewport
from polyaxon.server.metrics.grouping.reading import Floats
from polyaxon.server.metrics.grouping.statistics import Statistics
from polyaxon.server.metrics.models import Series, Summary
from polyaxon.server.metrics.pairing import Partners


class Track(NamedTuple):
    """One run's curve as a function of x. A value is NaN where the run had none that is finite."""

    x: Floats
    values: Floats
    smoothed: Floats
    first: float
    last: float
    """Where its points begin and end. `x` has the middles of stretches, which lie further in."""


def bands(
    runs: Sequence[Experiment], names: list[str], view: Viewport, x: str | None = None
) -> Iterator[tuple[str, dict[str, Any]]]:
    """Gives each metric's name and band. The view's axis is `step`, `time` or `relative`, unless `x` names a metric."""
    summaries = Summary.objects.filter(experiment__in=runs, name__in=names).values_list("experiment", "name", "job")
    leaders, tracks = {(run, name): job for run, name, job in summaries}, defaultdict[str, list[Track]](list)
    for run in runs:
        for name, replicas in charting.by_replica(reading.series_named(run.outputs_id, run.pk, names)):
            # As in lists, a run's value is that of one replica.
            series = next((one for one in replicas if one[0].job == leaders.get((run.pk, name))), replicas[0])
            tracks[name] += _tracks(run, series, view, x)
    for name, found in tracks.items():
        yield name, {"runs": len(runs), "lacking": len(runs) - len(found), **band(found, view)}


def band(tracks: Sequence[Track], view: Viewport) -> dict[str, list[Any]]:
    """Returns the columns of a band. A run counts from its first point to its last, and is interpolated between."""
    grid = _grid(tracks, view)
    labels = np.tile(np.arange(len(grid)), len(tracks))
    raw, smoothed = (
        Statistics.of(np.array([_at(grid, one, getattr(one, column)) for one in tracks]).ravel(), labels, len(grid))
        for column in ("values", "smoothed")
    )
    reached = sum(((grid >= one.first) & (grid <= one.last) for one in tracks), np.zeros(len(grid), np.int64))
    figures = {"mean": raw.mean, "std": raw.std, "smoothed": smoothed.mean, "smoothed_std": smoothed.std}
    return {
        "x": grid.tolist(),
        "n": raw.n.tolist(),
        "not_finite": (reached - raw.n).tolist(),
        **{name: [None if math.isnan(one) else one for one in column.tolist()] for name, column in figures.items()},
    }


def track_of(curve: dict[str, Any], axis: str) -> Track | None:
    """Joins a curve's lines. Where a run did a part of its work again, the later line takes the earlier one's place."""
    kept = np.empty((5, 0))
    for line in curve["lines"]:
        if axis == "x":
            x, low, high = (np.array(line[name], float) for name in ("x", "min_x", "max_x"))
        elif axis == "step":
            low, high = np.array(line["first_step"], float), np.array(line["last_step"], float)
            x = low / 2 + high / 2
        else:
            x = low = high = np.array(line["time"]) - (curve["began"] if axis == "relative" else 0)
        columns = (np.where(line["finite"], np.array(line[name], float), np.nan) for name in ("mean", "smoothed"))
        is_falling = x[-1] < x[0]
        earlier = kept[0] > x.max() if is_falling else kept[0] < x.min()
        kept = np.hstack([kept[:, earlier], [x, *columns, low, high]])
    if not kept.size:
        return None
    x, positions = np.unique(kept[0], return_inverse=True)
    values, smoothed = (Statistics.of(row, positions, len(x)).mean for row in kept[1:3])
    return Track(x, values, smoothed, kept[3].min(), kept[4].max())


def _tracks(run: Experiment, series: list[Series], view: Viewport, x: str | None) -> list[Track]:
    """Returns the run's track, or none if it has no point on this axis."""
    own = replace(view, axis="time", start=-math.inf, end=math.inf) if view.axis == "relative" else view
    found = against.charts(series, own, Partners(run.outputs_id, run.pk, x)) if x else charting.charts(series, own)
    return [track for _, curves in found for curve in curves if (track := track_of(curve, "x" if x else view.axis))]


def _grid(tracks: Sequence[Track], view: Viewport) -> Floats:
    """Returns the places of all runs' points, thinned evenly if they are too many. Each run's two ends stay."""
    places = np.unique(np.concatenate([np.empty(0), *(track.x for track in tracks)]))
    is_shown = (places >= view.start) & (places <= view.end)
    inside, outside = _thinned(places[is_shown], view.points), _thinned(places[~is_shown], view.points * OUTSIDE_SHARE)
    return np.unique(np.concatenate([inside, outside, *(track.x[[0, -1]] for track in tracks)]))


def _thinned(places: Floats, most: float) -> Floats:
    return places[:: math.ceil(len(places) / most) or 1]


def _at(grid: Floats, track: Track, values: Floats) -> Floats:
    with np.errstate(all="ignore"):
        found = np.interp(grid, track.x, values)
    return np.where((grid >= track.first) & (grid <= track.last), found, np.nan)
