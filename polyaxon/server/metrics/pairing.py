"""Gives each point of a metric the value that another metric had then, so that the other can be the x axis."""

import re
from array import array
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from polyaxon.server.metrics import reading
from polyaxon.server.metrics.blocks import POINT
from polyaxon.server.metrics.models import Series
from polyaxon.server.metrics.points import downsample

Points = NDArray[np.void]
Positions = NDArray[np.intp]
Floats = NDArray[np.float64]

NONE = -1
"""The position of the partner that a point lacks."""
LIGHTNINGS_RATE = re.compile(r"(\A|[-/])lr-[A-Z]")
"""The names that LearningRateMonitor gives, such as `lr-Adam`. It alone logs without Lightning's `epoch`."""


class Partners:
    """The series of one run's x metric. Each is read when it is first needed."""

    def __init__(self, outputs_key: str, experiment: int, name: str) -> None:
        self._lookup = outputs_key, experiment, [name]
        self._read: dict[int, Points] = {}

    @property
    def exist(self) -> bool:
        return bool(self._series)

    def of(self, series: Series) -> tuple[Points, Floats]:
        """Returns the series' points and the x of each, which is NaN where it has none or one that is not finite."""
        points, partner = _points_of(series), self._partner_of(series)
        if partner and partner.pk not in self._read:
            self._read[partner.pk] = _points_of(partner)
        others = self._read[partner.pk] if partner else points[:0]
        values = np.append(np.where(np.isfinite(others["value"]), others["value"], np.nan), np.nan)
        is_ahead = partner and partner.name == "epoch" and LIGHTNINGS_RATE.search(series.name)
        return points, values[(_pair_with_next_epoch if is_ahead else pair)(points, others)]

    def history(self, series: Series, most: int | None = None) -> reading.History:
        """Returns the series' points with their x, downsampled to `most` if that is given."""
        points, xs = self.of(series)
        if most and len(points) > most:
            numbered = [(position, value, 0.0) for position, value in enumerate(points["value"].tolist())]
            kept = [position for position, _, _ in downsample(numbered, most)]
            points, xs = points[kept], xs[kept]
        return reading.History(series, points.tobytes(), array("d", xs.tobytes()))

    @cached_property
    def _series(self) -> list[Series]:
        return list(reading.series_named(*self._lookup))

    def _partner_of(self, series: Series) -> Series | None:
        """Returns the replica's own series of the same attempt, or else that of the first replica that has one."""
        beside = [other for other in self._series if other.source == series.source]
        return next((other for other in beside if other.job == series.job), next(iter(beside), None))


def pair(points: Points, others: Points) -> Positions:
    """Returns, for each point, the position of the last of the others at or before it; or NONE.

    "Before" goes by step. But a metric that is logged without steps counts its own, and a script may give one metric
    epochs and another batches. Where the times show that the two count different things, it goes by time.
    """
    if not len(points) or not len(others):
        return np.full(len(points), NONE)
    if np.array_equal(points["step"], others["step"]):
        return np.arange(len(points))
    by_time = np.argsort(others["time"], kind="stable")
    before, until = (np.searchsorted(others["time"][by_time], points["time"], side) for side in ("left", "right"))
    latest = np.append(by_time, NONE)[until - 1]
    steps, other_steps, span = _unwound(points["step"], others["step"])
    # A history that is logged afterwards, one metric after the other, has times that say nothing.
    is_dumped = (latest == latest[0]).all() and points["step"].any()
    if not is_dumped and not _count_alike(steps, other_steps[by_time], before, until):
        return latest
    found = _by_step(steps, other_steps, latest)
    return np.where(other_steps[found] // span == steps // span, found, NONE)


def _pair_with_next_epoch(points: Points, epochs: Points) -> Positions:
    """Pairs points that come before their epoch is logged: each gets the first epoch at or after it.

    If the epochs before that one were never logged, only the last such point is known to belong to it.
    """
    from_the_end = pair(_backwards(points), _backwards(epochs))[::-1]
    found = np.where(from_the_end == NONE, NONE, len(epochs) - 1 - from_the_end)
    with np.errstate(invalid="ignore", over="ignore"):
        follows_a_gap = np.append(np.diff(epochs["value"], prepend=-1) > 1, False)
    return np.where(follows_a_gap[found] & (np.diff(found, append=NONE) == 0), NONE, found)


def _backwards(points: Points) -> Points:
    mirrored = points[::-1].copy()
    mirrored["step"], mirrored["time"] = -mirrored["step"], -mirrored["time"]
    return mirrored


def _points_of(series: Series) -> Points:
    return np.frombuffer(reading.histories([series])[0].packed, POINT)


def _unwound(one: NDArray[np.int64], other: NDArray[np.int64]) -> tuple[Floats, Floats, float]:
    """Returns both series' steps so that they never go back, and the span that each start over adds to them."""
    lowest = float(min(one.min(), other.min()))
    span = float(max(one.max(), other.max())) - lowest + 1
    first, second = (steps - lowest + span * np.cumsum(np.append(0, steps[1:] < steps[:-1])) for steps in (one, other))
    return first, second, span


def _count_alike(steps: Floats, others_by_time: Floats, before: Positions, until: Positions) -> bool:
    """Says whether each step lies between those of the others that were logged just before it and just after it.

    It may lag by less than its own metric's interval, as when a checkpoint is evaluated while the training goes on.
    """
    padded = np.concatenate([[-np.inf], others_by_time, [np.inf]])
    gaps = np.diff(np.unique(steps))
    interval = float(np.median(gaps)) if len(gaps) else 1
    if not ((steps > padded[before] - interval) & (steps <= padded[until + 1])).all():
        return False
    # Two counts that are one apart pass that test, but give different steps to what one call has logged.
    together = np.flatnonzero(until - before == 1)[-1:]
    are_counts = interval == 1 and (np.diff(others_by_time) == 1).all()
    return not (are_counts and (steps[together] != padded[until[together]]).any())


def _by_step(steps: Floats, other_steps: Floats, latest: Positions) -> Positions:
    """Of several others with a point's step, it takes the one in the same turn, or else the latest in time."""
    first, end = (np.searchsorted(other_steps, steps, side) for side in ("left", "right"))
    own_first, own_end = (np.searchsorted(steps, steps, side) for side in ("left", "right"))
    in_turn = first + np.arange(len(steps)) - own_first
    at_the_step = np.where(end - first == own_end - own_first, in_turn, latest.clip(first, end - 1))
    found: Positions = np.where(end > first, at_the_step, end - 1)
    return found
