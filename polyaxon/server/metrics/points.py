"""Packs, downsamples and encodes a metric's points."""

import math
import struct
from collections.abc import Iterable, Iterator, Sequence
from itertools import starmap
from operator import itemgetter

import pydantic_core

Point = tuple[int, float, float]
"""Step, value, and seconds since 1970. A plain tuple, since there are millions."""

PACKED = struct.Struct("<qdd")
step_of, value_of, time_of = itemgetter(0), itemgetter(1), itemgetter(2)
time_and_step_of = itemgetter(2, 0)


def pack(points: Iterable[Point]) -> bytes:
    return b"".join(starmap(PACKED.pack, points))


def unpack(packed: bytes) -> Iterator[Point]:
    return PACKED.iter_unpack(packed)


def count(packed: bytes) -> int:
    return len(packed) // PACKED.size


def downsample(points: Sequence[Point], most: int) -> Sequence[Point]:
    """Returns the first and last points, and each bucket's lowest and highest, so that no spike is lost."""
    if len(points) <= most:
        return points
    inner = points[1:-1]
    is_finite = all(map(math.isfinite, map(value_of, inner)))
    buckets = (most - 2) // (2 if is_finite else 3)
    kept = [points[0]]
    for number in range(buckets):
        kept += _extremes(inner[len(inner) * number // buckets : len(inner) * (number + 1) // buckets], is_finite)
    return [*kept, points[-1]]


def as_json(value: float) -> float | str:
    if math.isfinite(value):
        return value
    return "NaN" if math.isnan(value) else "Infinity" if value > 0 else "-Infinity"


def encoded(document: object) -> bytes:
    """Returns JSON, with NaN and infinities as text. The standard library is several times slower with floats."""
    return pydantic_core.to_json(document, inf_nan_mode="strings")


def _extremes(bucket: Sequence[Point], is_finite: bool) -> list[Point]:
    """Returns a bucket's lowest and highest points, and its first that is not finite."""
    finite = bucket if is_finite else [point for point in bucket if math.isfinite(point[1])]
    kept = [min(finite, key=value_of), max(finite, key=value_of)] if finite else []
    if len(finite) < len(bucket):
        kept.append(next(point for point in bucket if not math.isfinite(point[1])))
    return [bucket[position] for position in sorted({bucket.index(point) for point in kept})]
