"""Decodes TensorBoard's events, in the older form with a field for each kind and in the newer one with tensors."""

from __future__ import annotations

import json
import math
import struct
from bisect import bisect_right
from itertools import accumulate
from typing import Any, NamedTuple

from .protobuf import fields, first_integer, floats, repeated

# The numbers of the fields, in Event, Summary.Value and TensorProto.
WALL_TIME, STEP, FILE_VERSION, SUMMARY = 1, 2, 3, 5
TAG, SIMPLE_VALUE, IMAGE, HISTOGRAM, AUDIO, TENSOR, METADATA = 1, 2, 4, 5, 6, 8, 9
DTYPE, SHAPE, CONTENT, FLOATS, DOUBLES, INTS, STRINGS, LONGS, BOOLS, HALVES = 1, 2, 4, 5, 6, 7, 8, 10, 11, 13

CODES = {1: "f", 2: "d", 3: "i", 4: "B", 5: "h", 6: "b", 9: "q", 10: "?", 19: "e"}
"""For each numeric dtype, its code in `struct`."""
SIGNATURES = {b"\x89PNG": "png", b"GIF8": "gif", b"\xff\xd8\xff": "jpg", b"RIFF": "wav"}
MAX_BINS, EVEN_BINS = 512, 64


class Media(NamedTuple):
    kind: str
    extension: str
    content: bytes


class Value(NamedTuple):
    time: float
    step: int
    tag: str
    content: float | Media


def began_at(event: bytes) -> float | None:
    """Returns when a file was begun, if this is the event that its writer puts first."""
    found = dict(fields(event))
    return floats(found[WALL_TIME], "d")[0] if FILE_VERSION in found and WALL_TIME in found else None


def values_in(event: bytes, plugins: dict[str, bytes]) -> list[Value]:
    """Returns an event's scalars and media. `plugins` remembers each tag's kind, which only its first value says."""
    found = dict(fields(event))
    if SUMMARY not in found:
        return []
    (time,), step = struct.unpack("<d", found.get(WALL_TIME, bytes(8))), first_integer(found.get(STEP, 0))
    values = []
    for message in repeated(found[SUMMARY], 1):
        value = dict(fields(message))
        tag = value.get(TAG, b"").decode(errors="replace")
        if METADATA in value:
            plugins[tag] = _inner(_inner(value[METADATA], 1), 1)
        name = tag.rpartition("/text_summary")[0] if tag.endswith("/text_summary") else tag  # as `add_text` has it
        values += [Value(time, step, name, content) for content in _contents(value, plugins.get(tag, b""))]
    return values


def _contents(value: dict[int, Any], plugin: bytes) -> list[Any]:
    if SIMPLE_VALUE in value:
        return [_widened(value[SIMPLE_VALUE])]
    if TENSOR in value:
        return _in_tensor(value[TENSOR], plugin)
    if IMAGE in value or AUDIO in value:
        return _encoded([_inner(value.get(IMAGE) or value.get(AUDIO, b""), 4)])
    if HISTOGRAM in value:
        lowest, highest, limits, counts = (floats(b"".join(repeated(value[HISTOGRAM], n)), "d") for n in (1, 2, 6, 7))
        low, high = sum(lowest), sum(highest)  # a field that is 0 is left out
        return _histogram([low, *(min(max(limit, low), high) for limit in limits)], counts)
    return []


def _in_tensor(tensor: bytes, plugin: bytes) -> list[Any]:
    if plugin in (b"scalars", b""):
        return _scalar(dict(fields(tensor)))
    if plugin in (b"images", b"audio"):
        return _encoded(repeated(tensor, STRINGS))  # the others are its size or its labels
    if plugin == b"text":
        return [Media("text", "txt", b"\n".join(repeated(tensor, STRINGS)))]
    if plugin == b"histograms":
        code = CODES.get(dict(fields(tensor)).get(DTYPE, 0), "d")
        rows = floats(b"".join(part for number, part in fields(tensor) if number in (CONTENT, FLOATS, DOUBLES)), code)
        return _histogram(rows[:1] + rows[1::3], rows[2::3])
    return []


def _scalar(tensor: dict[int, Any]) -> list[float]:
    sizes = [dict(fields(dimension)).get(1, 0) for dimension in repeated(tensor.get(SHAPE, b""), 2)]
    code = CODES.get(tensor.get(DTYPE, 0))
    if not code or any(size != 1 for size in sizes):
        return []
    packed = tensor.get(CONTENT) or tensor.get(FLOATS) or tensor.get(DOUBLES)
    if packed:
        return [_widened(packed) if code == "f" else float(floats(packed, code)[0])]
    if HALVES in tensor:
        return floats(struct.pack("<H", first_integer(tensor[HALVES])), "e")
    return [float(first_integer(tensor.get(INTS) or tensor.get(LONGS) or tensor.get(BOOLS, 0)))]


def _widened(packed: bytes) -> float:
    """Returns a 32-bit float, as the short decimal that it stands for if there is one: 0.1 and not 0.10000000149."""
    value: float = struct.unpack("<f", packed)[0]
    short = float(f"{value:.6g}")
    return short if abs(short) < 1e38 and struct.pack("<f", short) == packed else value


def _encoded(contents: list[bytes]) -> list[Media]:
    return [
        Media("audio" if extension == "wav" else "image", extension, content)
        for content in contents
        for signature, extension in SIGNATURES.items()
        if content.startswith(signature)
    ]


def _histogram(edges: list[float], counts: list[float]) -> list[Media]:
    if not counts or len(edges) != len(counts) + 1 or not all(map(math.isfinite, edges + counts)):
        return []
    # The older form has buckets beyond the data's range, which are empty and now have no width.
    kept = [at for at, count in enumerate(counts) if count or edges[at] < edges[at + 1]] or [0]
    edges, counts = [edges[kept[0]], *(edges[at + 1] for at in kept)], [counts[at] for at in kept]
    if min(high - low for low, high in zip(edges, edges[1:])) < (edges[-1] - edges[0]) / MAX_BINS < math.inf:
        edges, counts = _evened(edges, counts)
    return [Media("histogram", "json", json.dumps({"edges": edges, "counts": counts}).encode())]


def _evened(edges: list[float], counts: list[float]) -> tuple[list[float], list[float]]:
    """Spreads the counts over even bins. PyTorch's shrink towards 0, where one value would be drawn as a spike."""
    even = [edges[0] + (edges[-1] - edges[0]) * (at / EVEN_BINS) for at in range(EVEN_BINS)] + edges[-1:]
    totals, below = [0.0, *accumulate(counts)], [0.0]
    for edge in even[1:-1]:
        at = min(bisect_right(edges, edge), len(counts)) - 1
        width = edges[at + 1] - edges[at]
        below.append(round(totals[at] + counts[at] * ((edge - edges[at]) / width if width > 0 else 0), 0))
    return even, [high - low for low, high in zip(below, below[1:] + totals[-1:])]


def _inner(message: bytes, number: int) -> bytes:
    return bytes(dict(fields(message)).get(number, b""))
