"""Blocks summarise consecutive points exactly, and can be merged again. A single point is a block too."""

import numpy as np
from numpy.typing import NDArray

Blocks = NDArray[np.void]

SIZE = 64
MAX_STEPS_BACK = 20
"""The most restarts in a series. If its steps go back more often, they are taken to be out of order."""
NOT_FINITE = {1: "NaN", 2: "Infinity", 4: "-Infinity"}
"""The bits of a block's `kinds`."""

POINT = np.dtype([("step", "<i8"), ("value", "<f8"), ("time", "<f8")])
_LOWEST, _HIGHEST = ("min", "first_step", "first_time"), ("max", "last_step", "last_time")
_BLOCK = np.dtype(
    [("count", "<u4"), ("finite", "<u4"), ("kinds", "u1"), *((name, "<f8") for name in ("mean", *_LOWEST, *_HIGHEST))]
)


def summarise(packed_points: bytes) -> bytes | None:
    """Gives a chunk's blocks, of which none spans a restart; or None if its steps are out of order."""
    singles = of_points(packed_points)
    restarts = steps_back(singles)
    if len(restarts) > MAX_STEPS_BACK:
        return None
    return merge(singles, np.union1d(np.arange(0, len(singles), SIZE), restarts)).tobytes()


def bounds(packed_points: bytes) -> dict[str, float]:
    """Gives the range of a chunk's steps and times, as its columns."""
    points = np.frombuffer(packed_points, POINT)
    ends = {"min": np.min, "max": np.max}
    return {f"{end}_{name}": find(points[name]).item() for name in ("step", "time") for end, find in ends.items()}


def unpack(packed_blocks: bytes) -> Blocks:
    return np.frombuffer(packed_blocks, _BLOCK)


def of_points(packed_points: bytes) -> Blocks:
    points = np.frombuffer(packed_points, POINT)
    values, blocks = points["value"], np.empty(len(points), _BLOCK)
    is_finite = np.isfinite(values)
    blocks["count"], blocks["finite"] = 1, is_finite
    blocks["kinds"] = np.isnan(values) + 2 * (values == np.inf) + 4 * (values == -np.inf)
    for name, neutral in (("mean", 0), ("min", np.inf), ("max", -np.inf)):
        blocks[name] = np.where(is_finite, values, neutral)
    blocks["first_step"] = blocks["last_step"] = points["step"]
    blocks["first_time"] = blocks["last_time"] = points["time"]
    return blocks


def steps_back(blocks: Blocks) -> NDArray[np.intp]:
    """Gives the positions of the blocks that begin at a lower step than the one before ended at."""
    return np.flatnonzero(blocks["first_step"][1:] < blocks["last_step"][:-1]) + 1


def merge(blocks: Blocks, starts: NDArray[np.intp]) -> Blocks:
    """Gives one block for each run of blocks that begins at one of the positions, of which the first is 0."""
    merged = np.empty(len(starts), _BLOCK)
    ways = ((np.add, ("count", "finite")), (np.bitwise_or, ("kinds",)), (np.minimum, _LOWEST), (np.maximum, _HIGHEST))
    for way, names in ways:
        for name in names:
            merged[name] = way.reduceat(blocks[name], starts)
    shares = blocks["finite"] / np.repeat(np.maximum(merged["finite"], 1), np.diff(starts, append=len(blocks)))
    with np.errstate(over="ignore"):
        mean = np.add.reduceat(blocks["mean"] * shares, starts)
    merged["mean"] = np.where(merged["finite"], mean.clip(merged["min"], merged["max"]), 0)  # rounding may leave them
    return merged
