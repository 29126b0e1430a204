"""A schedule's control loop, under a clock that the tests set. They end its runs themselves."""

from datetime import UTC, datetime, timedelta

import pytest
from django.utils import timezone

from polyaxon.server.audit.models import Event
from polyaxon.server.experiments.models import Experiment
from polyaxon.server.ops import retention
from polyaxon.server.projects.models import Membership
from polyaxon.server.scheduler.reconciler import reconcile
from polyaxon.server.schedules.models import Firing
from tests.server.controllers.workflows import Driven, finish, post, step

pytestmark = [pytest.mark.usefixtures("database"), pytest.mark.sql]

START = datetime(2020, 3, 27, 0, 30, tzinfo=UTC)
HOURLY = {"cron": "0 * * * *"}


class Schedule(Driven):
    now = START

    def at(self, hour, seconds=0):
        Schedule.now = START.replace(minute=0) + timedelta(hours=hour, seconds=seconds)
        return self.look()

    def finish(self, status="succeeded"):
        finish(self.row.children.filter(finished_at=None).first(), status)
        return self.look()

    @property
    def firings(self):
        found = self.client.get(f"{self.route}firings/").json()["results"][::-1]
        return [(int(one["due_at"][11:13]), one["outcome"], one["count"]) for one in found]


@pytest.fixture
def schedule(ada, monkeypatch):
    monkeypatch.setattr(Schedule, "now", START)
    monkeypatch.setattr(timezone, "now", lambda: Schedule.now)

    def start(runs=None, **section):
        runs = runs or {"kind": "job", **step("x {{ schedule.due_at }}")}
        return Schedule(post(ada, {"schedule": section, **runs}), ada)

    return start


def test_it_sleeps_until_it_is_due_and_fires_once(schedule):
    nightly = schedule(cron="0 2 * * *", timezone="Europe/Berlin")
    waiting = nightly.look()
    assert (waiting["message"], waiting["kind"]) == ("next firing at 2020-03-27 02:00 CET", "schedule")
    assert (waiting["schedule"]["next_at"], nightly.row.due_at) == (
        "2020-03-27T01:00:00Z",
        START.replace(hour=1, minute=0),
    )
    nightly.at(1, -1)
    assert nightly.firings == []

    nightly.at(1)
    nightly.at(1, 1)

    run = nightly.row.children.get()
    assert (run.spec.command, run.kind, run.relation) == ("x 2020-03-27T02:00:00+01:00", "job", "firing")
    assert nightly.finish()["message"] == f"next firing at 2020-03-28 02:00 CET; 1 started; last: #{run.pk} succeeded"


def test_it_fires_once_a_night_while_the_clocks_change(schedule):
    nightly = schedule(cron="30 2 * * *", timezone="Europe/Berlin", overlap="allow")

    for half_hours in range(1, 4 * 48):
        Schedule.now = START + timedelta(minutes=30 * half_hours)
        if Schedule.now.hour < 3:
            reconcile(nightly.row.pk)

    assert [run.spec.command[10:] for run in nightly.row.children.order_by("pk")] == [
        "27T02:30:00+01:00",
        "28T02:30:00+01:00",
        "29T03:00:00+02:00",
        "30T02:30:00+02:00",
    ]


def test_a_firing_is_skipped_while_the_one_before_still_runs(schedule):
    hourly = schedule(**HOURLY)
    for hour in (1, 2, 3):
        hourly.at(hour)
    hourly.finish()

    assert "2 started, 2 skipped" in hourly.at(4)["message"]
    assert hourly.firings == [(1, "started", 1), (2, "skipped", 2), (4, "started", 1)]
    assert Firing.objects.get(outcome="skipped").message == f"#{hourly.row.children.first().pk} still ran"


@pytest.mark.parametrize(
    ("overlap", "expected"),
    [
        ("allow", [(1, "started", 1), (2, "started", 1), (3, "started", 1)]),
        ("wait", [(1, "started", 1), (2, "missed", 1), (3, "started", 1)]),
    ],
)
def test_it_may_overlap_or_wait_instead(schedule, overlap, expected):
    hourly = schedule(**HOURLY, overlap=overlap)
    for hour in (1, 2, 3):
        hourly.at(hour)

    hourly.finish()

    assert hourly.firings == expected
    missed = Firing.objects.filter(outcome="missed").values_list("message", flat=True)
    assert list(missed) == [f"#{hourly.row.children.first().pk} still ran"] * (overlap == "wait")


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, [(1, "missed", 2), (3, "started", 1)]),
        ({"catch_up": "none"}, [(1, "missed", 3)]),
        ({"catch_up": "all"}, [(1, "started", 1), (2, "started", 1), (3, "started", 1)]),
    ],
)
def test_after_downtime_the_latest_missed_firing_is_made_up(schedule, options, expected):
    hourly = schedule(**HOURLY, **options)

    hourly.at(3, 600)
    while hourly.live:
        assert len(hourly.live) == 1
        hourly.finish()

    assert hourly.firings == expected
    assert {firing.message for firing in Firing.objects.filter(outcome="started")} <= {"made up late"}


def test_a_long_downtime_is_one_row(schedule):
    often = schedule(every="1s")
    often.finish()

    assert often.at(8)["schedule"]["counts"] == {"missed": 26_999, "started": 2}
    assert len(often.firings) == 3


@pytest.mark.parametrize(("has_ended", "outcome"), [(True, "started"), (False, "skipped")])
def test_after_downtime_it_waits_to_hear_whether_the_run_before_has_ended(schedule, has_ended, outcome):
    hourly = schedule(**HOURLY)
    hourly.at(1)

    hourly.at(2, 600)
    assert hourly.firings == [(1, "started", 1)]
    hourly.finish() if has_ended else hourly.at(2, 606)

    assert hourly.firings[1:] == [(2, outcome, 1)]


@pytest.mark.parametrize(
    ("first", "status", "message"),
    [("succeeded", "succeeded", "no further firing is due"), ("failed", "failed", "its run")],
)
@pytest.mark.parametrize("limit", [{"count": 2}, {"end": "2020-03-27 02:00"}])
def test_it_ends_after_its_last_run_and_succeeds_only_if_all_have(schedule, limit, first, status, message):
    hourly = schedule(**HOURLY, **limit)
    hourly.at(1)
    hourly.finish(first)
    hourly.at(2)
    assert hourly.at(5)["status"] == "running"

    ended = hourly.finish()

    assert (ended["status"], ended["message"][: len(message)], len(hourly.firings)) == (status, message, 2)


def test_a_time_that_has_passed_is_refused(schedule, ada):
    response = post(ada, {"schedule": {"at": "2020-03-26"}, "steps": {"a": step()}})

    assert "no time is left for it to fire (once, at 2020-03-26 00:00 UTC)" in response.json()["detail"]


def test_a_suspension_leaves_its_run_alone_and_nothing_is_made_up_for_it(schedule):
    hourly = schedule(**HOURLY)
    hourly.at(1)

    paused = hourly.ask("suspend")
    assert (paused["status"], paused["schedule"]["next_at"]) == ("suspended", None)
    assert hourly.row.children.get().desired_state == "run"
    hourly.finish()
    hourly.at(3, 60)
    hourly.ask("unsuspend")
    hourly.at(4)

    assert hourly.firings == [(1, "started", 1), (2, "skipped", 2), (4, "started", 1)]


def test_it_is_fired_now_even_while_suspended_and_that_does_not_count(schedule):
    hourly = schedule(**HOURLY, count=1)
    hourly.ask("suspend")

    assert hourly.ask("firings")["status"] == "suspended"
    assert hourly.refusal("firings") == (
        409,
        f"Its run #{hourly.row.children.get().pk} has not ended; wait for it, or stop it first.",
    )
    hourly.finish()
    hourly.ask("unsuspend")
    hourly.at(1)

    assert hourly.finish()["status"] == "succeeded"
    assert hourly.firings == [(0, "started", 1), (1, "started", 1)]
    assert Event.objects.filter(action="fired").count() == 1
    assert hourly.refusal("firings")[0] == 409


def test_a_firing_by_hand_that_meets_a_due_one_does_not_overlap_it(schedule):
    hourly = schedule(**HOURLY)
    hourly.at(1)
    Firing.objects.create(schedule=hourly.row, due_at=START, last_due_at=START, by_hand=True, outcome="requested")

    hourly.look()

    assert hourly.firings == [(1, "started", 1), (0, "skipped", 1)]


def test_each_firing_has_its_owners_rights_at_that_time(schedule):
    hourly = schedule(**HOURLY)
    Membership.objects.update(role="viewer")

    assert hourly.at(1)["message"].endswith("last: refused: ada may no longer run anything in the project")
    Membership.objects.update(role="member")
    hourly.at(2)

    assert hourly.firings == [(1, "refused", 1), (2, "started", 1)]


def test_an_allowance_that_was_taken_back_refuses_the_next_firing(schedule):
    project = schedule(at="2021-01-01").row.project
    project.allowed = ["service-account=trainer"]
    project.save()
    hourly = schedule({"kind": "job", **step(environment={"service_account": "trainer"})}, **HOURLY)
    project.allowed = []
    project.save()

    assert "last: refused: content: environment.service_account: only an administrator" in hourly.at(1)["message"]


def test_a_worker_that_dies_while_it_fires_leaves_no_trace(schedule, monkeypatch):
    hourly = schedule(**HOURLY)
    with monkeypatch.context() as patched:
        patched.setattr(Firing, "save", lambda *_: 1 / 0)
        hourly.at(1)
    assert hourly.live == []

    hourly.at(1, 1)

    assert (hourly.firings, hourly.row.children.count()) == ([(1, "started", 1)], 1)


def test_a_stop_and_a_deletion_reach_the_steps_of_its_pipeline(schedule, ada):
    often = schedule({"steps": {"a": step(), "b": step(needs=["a"])}}, every="1h")

    often.ask("stop")

    assert list(Experiment.objects.values_list("status", flat=True)) == ["stopped"] * 3
    scope = ada.get(f"/api/v1/experiments/deletion-preview/?ids={often.row.pk}").json()
    assert scope["summary"] == "1 experiment, 1 scheduled run and 1 step"
    assert often.refusal("resume")[0] == 409
    assert (ada.delete(often.route).status_code, Experiment.objects.count()) == (204, 0)


def test_a_diff_of_two_shows_their_times_and_points_to_their_runs(schedule, ada):
    first, second = schedule(every="1h").row.pk, schedule(every="2h").row.pk

    found = ada.get(f"/api/v1/experiments/{first}/diff/{second}/").json()

    assert [(one["before"], one["after"]) for one in found["setup"]] == [("every 1 h", "every 2 h")]
    assert found["unknown"][-1] == f"The schedule {second} runs nothing itself; compare its runs for the rest."


def test_its_old_runs_expire_while_it_goes_on(schedule, settings):
    settings.OUTPUTS_RETENTION = 3600
    daily = schedule(every="1d")
    daily.finish()
    daily.at(2)

    retention.expire()

    assert list(Experiment.objects.exclude(outputs__expired_at=None)) == [daily.row.children.get()]


@pytest.mark.parametrize("is_embedded", [True, False])
def test_on_the_embedded_server_it_says_that_it_needs_that(schedule, settings, is_embedded):
    settings.EMBEDDED = is_embedded

    shown = schedule(**HOURLY).look()

    notes = [*shown["notes"], shown["schedule"]["note"] or ""]
    assert (
        sum("fires only while this machine is awake and its server runs" in note for note in notes) == 2 * is_embedded
    )


def test_making_up_all_missed_firings_ends_though_each_run_outlasts_the_interval(schedule):
    hourly = schedule(**HOURLY, catch_up="all")
    hourly.at(2, 600)

    hourly.at(4, 600)
    hourly.finish()
    hourly.at(5)
    hourly.finish()
    hourly.at(6)

    assert hourly.firings == [
        (1, "started", 1),
        (2, "started", 1),
        (3, "skipped", 2),
        (5, "skipped", 1),
        (6, "started", 1),
    ]


def test_it_is_not_restarted_while_it_still_fires(schedule):
    hourly = schedule(**HOURLY)

    assert hourly.refusal("restart")[0] == 409
    hourly.ask("stop")
    assert hourly.again("restart").row.status == "running"
