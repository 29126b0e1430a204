"""Cuts a replica's points into the lines of a chart, and each line into as many stretches as can be drawn."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from polyaxon.server.metrics import blocks
from polyaxon.server.metrics.blocks import Blocks

OUTSIDE_SHARE = 0.1
"""What lies outside a zoom gets this many stretches for each one within."""


@dataclass(frozen=True)
class View:
    """What a chart asks for. `start` and `end` are its zoom, in steps or in seconds since 1970."""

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


def lines(attempts: Sequence[Blocks], view: View) -> list[tuple[int, dict[str, Any]]]:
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
        (int(owner), _columns(line, _starts(line, shown, *sizes, by_step=by_step), view.smoothing))
        for owner, line, shown in zip(owners, np.split(whole, restarts), np.split(is_shown, restarts), strict=True)
    ]


def is_out_of_order(attempts: Sequence[Blocks]) -> bool:
    """Whether all are to form one line. That takes single points, since the blocks' steps overlap."""
    return _are_too_many(_joined(attempts)[2], attempts)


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
    """Stretches have a whole size and count from the line's start, so new points seldom move the old ones.

    `by_step` keeps a step's points together: a part of them, such as the first epochs', would have another mean.
    """
    before = np.cumsum(line["count"]) - line["count"]
    if by_step:
        firsts = np.searchsorted(line["first_step"], line["first_step"])
        before, is_shown = before[firsts], is_shown[firsts]
    number = before // np.where(is_shown, size_inside, size_outside)
    return np.flatnonzero(np.append(True, (number[1:] != number[:-1]) | (is_shown[1:] != is_shown[:-1])))


def _columns(line: Blocks, starts: NDArray[np.intp], smoothing: float) -> dict[str, Any]:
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
    """Gives each stretch's mean of the moving average over all finite values, so that it is the same at every zoom.

    The average is s = weight * s + (1 - weight) * value. Summed over a stretch of n values, that gives the mean of s as
    the values' mean plus weight / (1 - weight) / n times the fall of s across the stretch, so only its ends are needed.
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
