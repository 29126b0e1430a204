"""Packs a series' points into chunks, with the sources of each."""

from collections.abc import Iterable

from polyaxon.server.metrics import points
from polyaxon.server.metrics.models import Chunk, Series
from polyaxon.server.metrics.points import Point

MIN_CHUNK = 256
MAX_CHUNK = 4096
SKETCH_RATIO = 32

Sourced = tuple[Point, int]
"""A point, and the bits of its sources."""


def cut_tail(series: Series) -> list[Chunk]:
    """Empties the tail into new chunks, if it is long enough."""
    if points.count(bytes(series.tail)) < MIN_CHUNK:
        return []
    whole, each, size = bytes(series.tail), bytes(series.tail_sources), points.PACKED.size
    series.tail = series.tail_sources = b""
    return [
        make(series, whole[at * size : (at + MAX_CHUNK) * size], each[at : at + MAX_CHUNK] or bytes([series.sources]))
        for at in range(0, points.count(whole), MAX_CHUNK)
    ]


def make(series: Series, packed: bytes, sources: bytes) -> Chunk:
    from polyaxon.server.metrics import blocks  # it loads NumPy

    part = list(points.unpack(packed))
    return Chunk(
        series_id=series.pk,
        count=len(part),
        points=packed,
        sketch=points.pack(points.downsample(part, 5 + len(part) // SKETCH_RATIO)),
        blocks=blocks.summarise(packed),
        sources=sources,
        **blocks.bounds(packed),
    )


def in_chunk(chunk: Chunk) -> list[Sourced]:
    return unpack(bytes(chunk.points), bytes(chunk.sources or b"\0"))


def in_tail(series: Series) -> list[Sourced]:
    return unpack(bytes(series.tail), bytes(series.tail_sources) or bytes([series.sources]))


def pack(sourced: Iterable[Sourced]) -> tuple[bytes, bytes]:
    found = list(sourced)
    return points.pack(point for point, _ in found), bytes(sources for _, sources in found)


def unpack(packed: bytes, sources: bytes) -> list[Sourced]:
    """Pairs points with their sources. The last of those stands for all further points."""
    return list(zip(points.unpack(packed), sources.ljust(points.count(packed), sources[-1:]), strict=False))
