from datetime import UTC, datetime, timedelta
from itertools import islice, pairwise

import pytest

from polyaxon.lifecycle.due_times import due_times
from polyaxon.spec.timetable import Timetable

SPRING, AUTUMN = datetime(2030, 3, 30, tzinfo=UTC), datetime(2030, 10, 26, tzinfo=UTC)
"""The days before Berlin's clocks change."""


def one_by_one(timetable, submitted_at, count):
    """Finds each time from the one before, as a schedule does."""
    times = []
    while len(times) < count and (time := next(due_times(timetable, submitted_at, (times or [None])[-1]), None)):
        times.append(time)
    assert times == list(islice(due_times(timetable, submitted_at), count))
    return times


def in_berlin(cron, start, count):
    timetable = Timetable(cron=cron, timezone="Europe/Berlin")
    return [timetable.shown(time)[8:] for time in one_by_one(timetable, start, count)]


def test_a_time_that_the_clocks_skip_is_due_once_right_after_the_jump():
    assert in_berlin("0,30 2 * * *", SPRING, 4) == ["30 02:00 CET", "30 02:30 CET", "31 03:00 CEST", "01 02:00 CEST"]


def test_a_time_that_the_clocks_repeat_is_due_once():
    assert in_berlin("30 2 * * *", AUTUMN, 3) == ["26 02:30 CEST", "27 02:30 CEST", "28 02:30 CET"]


def test_a_schedule_that_is_submitted_in_the_repeated_hour_is_not_due_in_its_past():
    assert in_berlin("30 2 * * *", datetime(2030, 10, 27, 1, 10, tzinfo=UTC), 1) == ["28 02:30 CET"]


@pytest.mark.parametrize("start", [SPRING, AUTUMN])
@pytest.mark.parametrize(("when", "minutes"), [({"cron": "*/20 * * * *"}, 20), ({"every": 5400}, 90)])
def test_an_interval_stays_the_same_over_a_change(start, when, minutes):
    times = one_by_one(Timetable(**when, timezone="Europe/Berlin"), start, 150)

    assert {later - earlier for earlier, later in pairwise(times)} == {timedelta(minutes=minutes)}


def test_every_counts_from_its_start_and_nothing_before_the_submission_is_due():
    timetable = Timetable(every=3600, start=SPRING, end=SPRING + timedelta(hours=4))

    assert [time.hour for time in one_by_one(timetable, SPRING + timedelta(minutes=130), 9)] == [3, 4]


def test_without_a_start_every_is_due_at_once():
    now = SPRING + timedelta(microseconds=17)

    assert one_by_one(Timetable(every=60), now, 2) == [now, now + timedelta(minutes=1)]


def test_cron_is_due_at_its_start_and_at_its_end():
    timetable = Timetable(cron="0 0 * * *", start=AUTUMN, end=AUTUMN + timedelta(days=1))

    assert one_by_one(timetable, SPRING, 9) == [AUTUMN, AUTUMN + timedelta(days=1)]


def test_at_is_due_once():
    assert one_by_one(Timetable(at=AUTUMN), SPRING, 9) == [AUTUMN]
