"""Counts time without the pauses in which a machine was asleep, off or silent."""

from collections.abc import Iterable
from datetime import datetime, timedelta

Interval = tuple[float, float]
"""A start and an end, in Unix time."""


def merged(intervals: Iterable[Interval]) -> list[Interval]:
    """Returns the same time as intervals that are in order and do not overlap."""
    result: list[Interval] = []
    for start, end in sorted(intervals):
        if result and start <= result[-1][1]:
            result[-1] = result[-1][0], max(result[-1][1], end)
        elif start < end:
            result.append((start, end))
    return result


def awake(start: float, end: float, pauses: Iterable[Interval]) -> list[Interval]:
    """Returns the parts of the time from `start` to `end` that lie outside the pauses."""
    parts = []
    for asleep, woken in merged(pauses):
        parts.append((start, min(asleep, end)))
        start = max(start, woken)
    return merged([*parts, (start, end)])


def length(intervals: Iterable[Interval]) -> float:
    """Returns the seconds that the intervals cover. An overlap counts once."""
    return sum(end - start for start, end in merged(intervals))


def after(moment: datetime, seconds: float, pauses: Iterable[Interval] = ()) -> datetime:
    """Returns the time at which the machine will have been awake for `seconds` since `moment`."""
    start = moment.timestamp()
    for asleep, woken in merged(pauses):
        if asleep < start + seconds:
            seconds += max(0, woken - max(asleep, start))
    return moment + timedelta(seconds=seconds)
