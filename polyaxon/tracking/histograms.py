"""Turns values, or counts that are already binned, into a histogram's file."""

from __future__ import annotations

import json
import math
import operator
from bisect import bisect_left, bisect_right
from typing import Any

from . import arrays
from .media_files import File

MAX_BINS = 512
USUAL_BINS = 64


def encode(given: Any, bins: Any, max_bins: int | None = None) -> File:
    """`bins` is their number, their edges, or the name of one of NumPy's rules, which gives the usual number."""
    if isinstance(given, tuple) and len(given) == 2 and all(getattr(it, "ndim", type(it) is list) for it in given):
        counts, edges = ([float(value) for value in arrays.read(part).values] for part in given)
        if len(edges) != len(counts) + 1 or edges != sorted(edges) or not 0 < len(counts) <= MAX_BINS:
            raise ValueError(f"a pair must be up to {MAX_BINS} counts, and then their edges in rising order")
        return _file(edges, counts, 0)
    if isinstance(bins, str) or bins is None:
        bins = USUAL_BINS
    elif isinstance(bins, (list, tuple, range)) or getattr(bins, "ndim", 0) > 0:
        return _between(arrays.read(given), [float(edge) for edge in bins])
    bins = min(bins, max_bins or bins)
    if not 0 < operator.index(bins) <= MAX_BINS:
        raise ValueError(f"it may have 1 to {MAX_BINS} bins")
    array = arrays.read(given)
    if not len(array.values):
        raise ValueError("it has no values")
    values = array.finite()
    values.sort()
    not_finite = len(array.values) - len(values)
    if not len(values):
        return _file([], [], not_finite)
    low, high = float(values[0]), float(values[-1])
    if low == high or (array.is_whole and high - low < bins):  # a bin for each whole number
        low, high, bins = low - 0.5, high + 0.5, int(high - low) + 1
    width = high / bins - low / bins
    edges = [low + width * index for index in range(bins)] + [high]
    starts = [0, *(bisect_left(values, edge) for edge in edges[1:-1]), len(values)]
    return _file(edges, list(map(operator.sub, starts[1:], starts)), not_finite)


def _between(array: arrays.Array, edges: list[float]) -> File:
    """Counts as NumPy does: the last bin has both its edges, and values beyond the edges are left out."""
    if edges != sorted(edges) or not 1 < len(edges) <= MAX_BINS + 1:
        raise ValueError(f"its bins must be 2 to {MAX_BINS + 1} edges in rising order")
    values = array.finite()
    values.sort()
    starts = [*(bisect_left(values, edge) for edge in edges[:-1]), bisect_right(values, edges[-1])]
    return _file(edges, list(map(operator.sub, starts[1:], starts)), len(array.values) - len(values))


def _file(edges: list[float], counts: list[float], not_finite: int) -> File:
    if not all(map(math.isfinite, edges + counts)):
        raise ValueError("its edges and counts must be finite")
    return File(".json", json.dumps({"edges": edges, "counts": counts, "not_finite": not_finite}).encode())
