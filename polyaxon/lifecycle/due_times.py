"""Computes the times at which a timetable is due."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from itertools import count, takewhile

from cronsim import CronSim

from polyaxon.spec.timetable import Timetable

INSTANT = timedelta(microseconds=1)


def due_times(timetable: Timetable, submitted_at: datetime, last: datetime | None = None) -> Iterator[datetime]:
    """Yields the due times after `last`, in UTC and each once. None is before the submission, unless it is `at`."""
    if timetable.at:
        return iter([] if last else [timetable.at])
    after = last or max(timetable.start or submitted_at, submitted_at) - INSTANT
    if timetable.every:
        origin, interval = timetable.start or submitted_at, timedelta(seconds=timetable.every)
        times: Iterator[datetime] = (origin + interval * turn for turn in count((after - origin) // interval + 1))
    else:
        times = _by_cron(timetable, after)
    return takewhile(lambda time: not timetable.end or time <= timetable.end, times)


def _by_cron(timetable: Timetable, after: datetime) -> Iterator[datetime]:
    """Follows cron: a time of day that the clocks skip is due right after the jump, and one that they repeat once."""
    for local in CronSim(timetable.cron or "", timetable.local(after)):
        if (time := local.astimezone(UTC)) > after:  # within a repeated hour, it starts from that hour's first pass
            yield (after := time)
