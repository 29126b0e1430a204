"""Turns series into a chart's lines whose x axis is another metric. Pairing is exact, so it reads every point."""

import math
import threading
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from typing import Any

import numpy as np
from numpy.typing import NDArray

from polyaxon.server.metrics import blocks, points
from polyaxon.server.metrics.charting import OUTSIDE_SHARE, Viewport, by_replica, columns_of
from polyaxon.server.metrics.models import Series
from polyaxon.server.metrics.pairing import Floats, Partners, Points, Positions

MAX_TURNS = 20
"""The most changes of direction that a line follows. An x with more is noise, and the line is sorted by it."""
LONG_SERIES = 100_000
_one_long_series = threading.Lock()
"""A million points take 200 MB while they are paired, and a comparison asks for all its runs at once."""


def charts(wanted: Iterable[Series], view: Viewport, partners: Partners) -> Iterator[tuple[str, list[dict[str, Any]]]]:
    """Gives each metric's name and a curve for each replica, as `charting.charts` does."""
    for name, replicas in by_replica(wanted):
        is_long = any(series.count > LONG_SERIES for attempts in replicas for series in attempts)
        with _one_long_series if is_long else nullcontext():
            curves = [curve for attempts in replicas if (curve := _curve(attempts, view, partners))]
        yield name, curves


def _curve(attempts: list[Series], view: Viewport, partners: Partners) -> dict[str, Any] | None:
    parts, xs_of_parts = zip(*map(partners.of, attempts), strict=True)
    if not all(map(len, parts)):  # it is being deleted
        return None
    whole, xs = np.concatenate(parts), np.concatenate(xs_of_parts)
    owners = np.repeat(np.arange(len(parts), dtype=np.int32), list(map(len, parts)))
    del parts, xs_of_parts
    has_x, values = ~np.isnan(xs), whole["value"]
    last_x = float(xs[-1]) if has_x[-1] else None
    kinds = {"NaN": np.isnan(values), "Infinity": values == np.inf, "-Infinity": values == -np.inf}
    curve = {
        "job": attempts[0].job,
        "began": float(whole["time"].min()),
        "last": {"step": int(whole["step"][-1]), "value": points.as_json(float(values[-1])), "x": last_x},
        "not_finite": [word for word, found in kinds.items() if found.any()],
        "has_x": partners.exist,
        "unpaired": int((~has_x).sum()),
    }
    if curve["unpaired"]:
        whole, xs, owners = whole[has_x], xs[has_x], owners[has_x]
    lines = _lines(whole, xs, owners, view) if len(xs) else ()
    return curve | {"lines": [{**attempts[owner].source, **columns} for owner, columns in lines]}


def _lines(
    whole: Points, xs: Floats, owners: NDArray[np.int32], view: Viewport
) -> Iterator[tuple[int, dict[str, Any]]]:
    """Gives each line's columns, after the position of the attempt in which it begins."""
    restarts = _restarts(whole["step"], xs, owners)
    inside = int(((xs >= view.start) & (xs <= view.end)).sum())
    sizes = math.ceil(inside / view.points) or 1, math.ceil((len(xs) - inside) / (view.points * OUTSIDE_SHARE)) or 1
    for start, line, x in zip([0, *restarts], np.split(whole, restarts), np.split(xs, restarts), strict=True):
        if len(_turns(x)) > MAX_TURNS:
            order = np.argsort(x, kind="stable")
            line, x = line[order], x[order]
        starts = _starts(x, view, *sizes)
        low, high = np.minimum.reduceat(x, starts), np.maximum.reduceat(x, starts)
        counts = np.diff(starts, append=len(x))
        with np.errstate(over="ignore"):
            mean = np.add.reduceat(x / np.repeat(counts, counts), starts).clip(low, high)
        places = {"x": mean.tolist(), "min_x": low.tolist(), "max_x": high.tolist()}
        yield int(owners[start]), places | columns_of(blocks.of_points(line.tobytes()), starts, view.smoothing)


def _restarts(steps: NDArray[np.int64], xs: Floats, owners: NDArray[np.int32]) -> Positions:
    """Returns where new lines begin: where the run goes back to do a part of its work again."""
    moves = _moves(xs)
    is_back = moves == (-1 if moves.sum() >= 0 else 1)
    is_new_attempt = owners[1:] != owners[:-1]
    attempts = np.flatnonzero(is_new_attempt & (is_back | (steps[1:] <= steps[:-1]))) + 1
    again = np.flatnonzero(is_back & (steps[1:] < steps[:-1])) + 1
    # Steps may go on while a count such as the epoch starts over, which takes it to a value that it has had.
    jumps = np.flatnonzero(is_back) + 1
    if len(jumps) <= blocks.MAX_STEPS_BACK and all(_starts_over(xs, moves, jump) for jump in jumps.tolist()):
        again = jumps
    return np.union1d(attempts, again) if len(again) <= blocks.MAX_STEPS_BACK else attempts


def _starts_over(xs: Floats, moves: NDArray[np.int8], jump: int) -> bool:
    """Says whether x falls back there in one move, to a value that it has had."""
    goes_on = jump < len(moves) and moves[jump] == moves[jump - 1]
    return not goes_on and xs[jump] in xs[:jump]


def _moves(xs: Floats) -> NDArray[np.int8]:
    """Returns 1, 0 or -1 for each point but the first. A difference could overflow."""
    return (xs[1:] > xs[:-1]).astype(np.int8) - (xs[1:] < xs[:-1])


def _turns(xs: Floats) -> Positions:
    """Returns the positions of the first points after x has changed its direction."""
    moves = _moves(xs)
    moving = np.flatnonzero(moves)
    turns: Positions = moving[1:][moves[moving[1:]] != moves[moving[:-1]]] + 1
    return turns


def _starts(xs: Floats, view: Viewport, size_inside: int, size_outside: int) -> Positions:
    """Returns where each bucket starts. Points in a row with one x share a bucket, and none spans a turn."""
    firsts = np.flatnonzero(np.append(True, xs[1:] != xs[:-1]))
    is_shown = (xs[firsts] >= view.start) & (xs[firsts] <= view.end)
    # A neighbour on each side, so that a line leaves the zoom in its true direction.
    is_shown = is_shown | np.append(is_shown[1:], False) | np.append(False, is_shown[:-1])
    number = firsts // np.where(is_shown, size_inside, size_outside)
    is_start = np.append(True, (number[1:] != number[:-1]) | (is_shown[1:] != is_shown[:-1]))
    return np.union1d(firsts[is_start], _turns(xs))
