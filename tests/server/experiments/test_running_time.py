"""What "Ran for" counts: for runs, groups and scripts outside, in answers, queries and sorts."""

import time
from datetime import timedelta

import pytest
from django.db.models import F
from django.utils import timezone

from polyaxon.server.experiments import external
from polyaxon.server.experiments.models import Experiment, Heartbeat
from polyaxon.server.scheduler import silence
from tests.server.controllers.test_sweep import sweep  # noqa: F401 - a fixture
from tests.server.tracked import report

pytestmark = [pytest.mark.usefixtures("database"), pytest.mark.sql]

HOUR = 3600


@pytest.fixture
def outside(submit):
    return external.begin(submit().user, "ada")


def test_lists_filter_and_sort_by_the_running_time(submit, ada):
    never, short, long, running = (submit() for _ in range(4))
    for run, seconds, since in ((short, 5.2, None), (long, 2 * HOUR, None), (running, 60, time.time() - HOUR)):
        Experiment.objects.filter(pk=run.pk).update(seconds_run=seconds, counting_since=since)

    def listed(**asked):
        page, found = {"next": "/api/v1/experiments/"}, []
        while page["next"]:
            page, asked = ada.get(page["next"], asked or None).json(), {}
            found += [(run["id"], run["duration"] and round(run["duration"] / 600)) for run in page["results"]]
        return found

    assert listed(sort="-duration") == [(long.pk, 12), (running.pk, 6), (short.pk, 0), (never.pk, None)]
    assert listed(query="duration:5|>7000", sort="duration", limit=1) == [(short.pk, 0), (long.pk, 12)]


def test_of_a_gap_a_group_counts_only_the_time_in_which_a_trial_ran(sweep):  # noqa: F811
    group, now = sweep(range(2), concurrency=2), timezone.now()
    for trial in group.live:  # side by side for five hours, of which their machine slept for three
        asleep = now.timestamp() - 7 * HOUR
        times = {"started_at": now - timedelta(hours=8), "finished_at": now - timedelta(hours=3)}
        trial.jobs.update(**times, pauses=[(asleep, asleep + 3 * HOUR)])
    Experiment.objects.filter(pk=group.row.pk).update(counting_since=F("counting_since") - 9 * HOUR)

    assert group.look()["duration"] == pytest.approx(2 * HOUR, abs=300)
    assert group.live[0].jobs.get().duration == pytest.approx(2 * HOUR)


def test_a_script_that_falls_silent_says_so_until_it_is_heard_again(outside):
    report(outside, {"seconds_run": 12.5})
    silence.mark_silent()
    assert Experiment.objects.get(pk=outside.pk).reason == "started"

    Heartbeat.objects.update(heard_at=F("heard_at") - timedelta(hours=8))
    silence.mark_silent()
    outside.refresh_from_db()
    assert (outside.status, outside.reason, outside.duration) == ("running", "silent", 12.5)
    heard_at = outside.heartbeat.heard_at
    assert outside.message.startswith(f"its machine has been silent since {heard_at:%Y-%m-%d %H:%M:%S} UTC")

    report(outside, {"seconds_run": 20}, {"seconds_run": "soon"})
    assert (outside.reason, outside.message) == ("started", "running outside the platform")
    report(outside, {"seconds_run": 21}, {"status": "succeeded"})
    report(outside, {"seconds_run": 99})
    assert (outside.status, outside.duration) == ("succeeded", 21)
    assert "seconds_run is not a number" in outside.history.get(reason="warning").message


def test_a_server_that_was_away_first_listens_before_it_calls_a_script_silent(outside, monkeypatch):
    report(outside, {"seconds_run": 1})
    watch, woken, reasons = silence.SilenceWatch(), timezone.now() + timedelta(hours=8), []

    for seconds in range(0, 50, 10):
        monkeypatch.setattr(timezone, "now", lambda seconds=seconds: woken + timedelta(seconds=seconds))
        watch.look()
        reasons.append(Experiment.objects.get(pk=outside.pk).reason)

    assert reasons == ["started"] * 4 + ["silent"]


def test_a_run_that_sends_no_heartbeats_is_timed_by_the_server(outside):
    Experiment.objects.update(counting_since=F("counting_since") - HOUR)
    silence.mark_silent()
    report(outside, {"status": "succeeded"})

    assert (outside.duration, outside.counting_since) == (pytest.approx(HOUR, abs=300), None)
    assert not outside.history.filter(reason="silent").exists()


@pytest.mark.parametrize("logs_in_a_child", [False, True])
def test_a_run_with_neither_heartbeats_nor_metrics_says_so_until_it_logs_again(outside, logs_in_a_child):
    logger = external.begin(outside.user, "ada", parent=outside) if logs_in_a_child else outside
    Experiment.objects.update(**{name: F(name) - timedelta(hours=1) for name in ("created_at", "started_at")})

    silence.mark_silent()
    outside.refresh_from_db()
    assert (outside.status, outside.reason) == ("running", "silent")
    assert outside.message.startswith(f"it has logged no metric since {outside.started_at:%Y-%m-%d %H:%M:%S} UTC")

    report(logger, {"metrics": {"loss": 1}})
    silence.mark_silent()
    assert set(Experiment.objects.filter(backend="external").values_list("reason", flat=True)) == {"started"}
