"""Merges points into a series that has several sources, so that a point which two of them bring is stored once.

Two points are twins if they come from different sources and have the same step and the same value as 32-bit floats.
If the script gave either no step, nearly the same time does as well. A point is the twin of at most one from each
source, so repeats stay repeats.
"""

import math
import struct
from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Sequence
from itertools import pairwise

from django.db.models import Q

from polyaxon.server.metrics import chunks, points, sources
from polyaxon.server.metrics.chunks import Sourced
from polyaxon.server.metrics.models import Chunk, Series
from polyaxon.server.metrics.points import Point
from polyaxon.server.metrics.sources import COUNTED

SAME_TIME = 2
MAX_REORDERED = 50_000
"""The most stored points that are rewritten so that late ones come in order of step. Beyond it those are appended."""
_SINGLE = struct.Struct("<f")


class Overlap:
    """The stored points that may be twins of those that arrive, and which of them are."""

    def __init__(self, series: Series, arriving: Sequence[Sourced]) -> None:
        self.chunks = _chunks_near(series, arriving)
        self.stored = [found for chunk in self.chunks for found in chunks.in_chunk(chunk)] + chunks.in_tail(series)
        self.arriving = arriving
        self.twins: dict[int, int] = {}
        """For a position among the arriving points, that among the stored."""
        if (series.sources | arriving[0][1] | arriving[-1][1]) & COUNTED:
            self._pair(lambda point: _rounded(point[1]), by_time=True)
        self._pair(lambda point: (point[0], _rounded(point[1])), by_time=False)

    @property
    def single(self) -> list[Sourced]:
        return [found for at, found in enumerate(self.arriving) if at not in self.twins]

    @property
    def has_conflict(self) -> bool:
        """Whether another source has another value at a step, or, without steps, has gone on and left a value out."""
        if not (single := self.single):
            return False
        taken, common = set(self.twins.values()), sources.in_all(bits for _, bits in single)
        others = [(at, *found) for at, found in enumerate(self.stored) if sources.are_apart(found[1], common)]
        steps = {point[0] for at, point, bits in others if at not in taken and not bits & COUNTED}
        passed = max((point[2] for _, point, bits in others if (bits | common) & COUNTED), default=0)
        return any(point[2] < passed or (point[0] in steps and not bits & COUNTED) for point, bits in single)

    def _pair(self, key: Callable[[Point], Hashable], *, by_time: bool) -> None:
        wanted = {key(point) for point, _ in self.single}
        taken, waiting = set(self.twins.values()), defaultdict[Hashable, deque[int]](deque)
        common = sources.in_all(bits for _, bits in self.arriving)
        for at, (point, bits) in enumerate(self.stored):
            if at not in taken and sources.are_apart(bits, common) and key(point) in wanted:
                waiting[key(point)].append(at)
        for at, (point, bits) in enumerate(self.arriving):
            queue = None if at in self.twins else waiting.get(key(point))
            while by_time and queue and self.stored[queue[0]][0][2] < point[2] - SAME_TIME:
                queue.popleft()
            if not queue:
                continue
            (_, _, time), others = self.stored[queue[0]]
            is_near = (bits | others) & COUNTED and time <= point[2] + SAME_TIME
            if sources.are_apart(bits, others) and (is_near or not by_time):
                self.twins[at] = queue.popleft()


def merge(series: Series, overlap: Overlap) -> list[Point]:
    """Adds the points, and returns them as they are stored now. The caller cuts the tail and saves the series."""
    stored, single, arriving = overlap.stored, overlap.single, overlap.arriving
    for at, twin in overlap.twins.items():
        stored[twin] = _joined(stored[twin], arriving[at])
    start, changed = 0, set(overlap.twins.values())
    for chunk in overlap.chunks:
        if not changed.isdisjoint(range(start, start + chunk.count)):
            rewritten = chunks.make(series, *chunks.pack(stored[start : start + chunk.count]))
            rewritten.pk = chunk.pk
            rewritten.save(force_update=True)
        start += chunk.count
    series.tail, series.tail_sources = chunks.pack(_in_order(series, stored[start:], single, arriving))
    series.count += len(single)
    for _, bits in arriving:
        series.sources |= bits
    return [(stored[overlap.twins[at]] if at in overlap.twins else found)[0] for at, found in enumerate(arriving)]


def as_logged(found: list[Point]) -> list[Point]:
    """Orders MLflow's points, whose asynchronous calls overtake each other. A step back would chart as a restart."""
    is_ascending = all(before[0] <= after[0] for before, after in pairwise(found))
    return found if is_ascending else sorted(found, key=points.time_and_step_of)


def insert_late(series: Series, arriving: list[Point]) -> None:
    """Puts points where they were logged, in a series that has one source."""
    ending, first_time = list(points.unpack(bytes(series.tail))), min(map(points.time_of, arriving))
    if series.count > len(ending) and (not ending or ending[0][2] > first_time):
        later = _last_chunks(series, Q(max_time__gt=first_time)) or []
        ending[:0] = [point for chunk in later for point in points.unpack(bytes(chunk.points))]
        Chunk.objects.filter(pk__in=[chunk.pk for chunk in later]).delete()
    series.tail = points.pack(as_logged(ending + arriving))


def _last_chunks(series: Series, first: Q) -> list[Chunk] | None:
    """Returns the chunks from the first that matches, or None if they hold too many points to rewrite."""
    begin = series.chunks.filter(first).order_by("pk").values("pk")[:1]
    sizes = dict(series.chunks.filter(pk__gte=begin).values_list("pk", "count"))
    return None if sum(sizes.values()) > MAX_REORDERED else list(Chunk.objects.filter(pk__in=sizes).order_by("pk"))


def _chunks_near(series: Series, arriving: Sequence[Sourced]) -> list[Chunk]:
    if series.count <= len(chunks.in_tail(series)):
        return []
    steps, times = [point[0] for point, _ in arriving], [point[2] for point, _ in arriving]
    by_step = Q(max_step__gte=min(steps), min_step__lte=max(steps))
    by_time = Q(max_time__gte=min(times) - SAME_TIME, min_time__lte=max(times) + SAME_TIME)
    if not any(steps):  # MLflow and TensorBoard put a point without a step at 0, so every chunk may have that step
        by_step &= Q(max_step__gt=0) | by_time
    is_counted = (series.sources | arriving[0][1] | arriving[-1][1]) & COUNTED
    return list(series.chunks.filter(by_step | by_time if is_counted else by_step).order_by("pk"))


def _joined(kept: Sourced, twin: Sourced) -> Sourced:
    """Returns one point for two, with the script's own step, the finer value, and a time that is not a file's."""
    (step, value, time), bits = kept
    if bits & COUNTED and not twin[1] & COUNTED:
        step = twin[0][0]
    if sources.most_direct(twin[1]) < sources.most_direct(bits):
        value = twin[0][1]
    if bits & ~COUNTED == sources.CSV:
        time = twin[0][2]
    return (step, value, time), (bits | twin[1]) & ~COUNTED | (bits & twin[1] & COUNTED)


def _in_order(series: Series, tail: list[Sourced], single: list[Sourced], arriving: Sequence[Sourced]) -> list[Sourced]:
    """Returns the new tail. A late source may fill the other's gaps, and a step back would chart as a restart."""
    if not (single and _ascends(single)) or single[-1][0][0] == 0 or any(bits & COUNTED for _, bits in tail + single):
        return tail + single
    later: list[Chunk] | None = []
    if series.count > len(tail) and (not tail or tail[0][0][0] > single[0][0][0]):
        later = _last_chunks(series, Q(max_step__gt=single[0][0][0]))
    if later is None:
        return tail + single
    ending = [found for chunk in later for found in chunks.in_chunk(chunk)] + tail
    source, steps = sources.in_all(bits for _, bits in single), {point[0] for point, _ in arriving}
    own = [found for found in ending if not sources.are_apart(found[1], source) and found[0][0] not in steps]
    if source & sources.MLFLOW:  # its points may overtake each other
        own = [found for found in own if found[0][2] < single[0][0][2]]
    if not (_ascends(ending) and _ascends(own[-1:] + single[:1])):  # the script has really started over
        return tail + single
    if later:
        Chunk.objects.filter(pk__in=[chunk.pk for chunk in later]).delete()
    return sorted(ending + single, key=lambda found: found[0][0])


def _ascends(found: Sequence[Sourced]) -> bool:
    return all(before[0][0] <= after[0][0] for before, after in pairwise(found))


def _rounded(value: float) -> bytes:
    if math.isnan(value):
        return b""
    return _SINGLE.pack(value if abs(value) < 3.4e38 else math.copysign(math.inf, value))
