"""Gangs that a ResourceQuota or another scheduler lets in only in part."""

from dataclasses import replace
from datetime import timedelta

import pytest

from polyaxon.lifecycle.decide import decide
from polyaxon.lifecycle.state import Action, JobReport, Observation
from polyaxon.lifecycle.statuses import Condition, Reason, Status
from polyaxon.spec.workload import Restart
from tests.lifecycle.simulation import Simulation

RESTARTING_WORKERS = {"worker": {"restart": Restart.ON_FAILURE}}


def observed(gang, **more):
    return Observation(gang.now, gang.desired_state, gang.rules, dict(gang.pods), admission=gang.admission, **more)


def refused(gang, *names):
    """Takes back these pods, as if the quota had had no room for them."""
    for name in names:
        del gang.pods[name]
    jobs = tuple(replace(job, report=JobReport()) if job.name in names else job for job in gang.state.jobs)
    step = decide(replace(gang.state, jobs=jobs), observed(gang, quota_refusal="no room"))
    gang.state = step.state
    return step


def with_a_held_replacement():
    gang = Simulation(roles=RESTARTING_WORKERS, start_timeout=60).start()
    gang.exit("worker-0", 1)
    gang.reconcile().wait(1).hold_up("worker-0", Reason.GATED, "worker-0 waits for Kueue")
    return gang.reconcile()


def test_a_gang_with_no_pod_waits_for_a_quota_in_the_same_attempt_and_for_any_time():
    gang = Simulation(start_timeout=60).reconcile()

    step = refused(gang, *gang.pods)

    assert (gang.shown, gang.state.condition.message) == (("queued", "waiting_for_quota"), "no room")
    assert (step.action, step.again_at) == (Action.NONE, gang.now + timedelta(seconds=5))
    gang.now += timedelta(hours=5)
    assert (gang.start().shown, gang.state.attempt) == (("running", "started"), 1)


def test_half_a_gang_gives_its_quota_back_any_number_of_times_and_waits_ever_longer():
    gang, waits = Simulation().reconcile(), []

    for _ in range(8):
        refused(gang, "worker-1")
        gang.tear_down()
        assert (gang.shown, gang.pods) == (("queued", "waiting_for_quota"), {})
        waits.append((gang.again_at - gang.now).total_seconds())
        gang.wait(waits[-1])

    assert waits == [5, 10, 20, 40, 80, 160, 300, 300]
    progress = gang.start().state.progress
    assert (gang.shown, progress.restarts, progress.disruptions, progress.rollbacks) == (
        ("running", "started"),
        0,
        0,
        0,
    )


def test_a_running_gang_goes_on_while_a_replica_waits_for_the_quota():
    gang = with_a_held_replacement()

    refused(gang, "worker-0")

    assert (gang.shown, gang.state.progress.verdict) == (("running", "waiting_for_quota"), None)


@pytest.mark.parametrize("is_elastic", [False, True])
def test_a_replica_that_the_quota_never_lets_in_sends_the_whole_gang_back_unless_it_is_elastic(is_elastic):
    gang = Simulation(roles=RESTARTING_WORKERS, start_timeout=60).start()
    refused(gang, "worker-0")
    verdicts = []

    for seconds in (59, 1):
        gang.now += timedelta(seconds=seconds)
        gang.state = decide(gang.state, observed(gang, is_elastic=is_elastic)).state  # it tries again
        gang.state = decide(gang.state, observed(gang, is_elastic=is_elastic, quota_refusal="no room")).state
        verdicts.append(gang.state.progress.verdict)

    back = Condition(Status.QUEUED, Reason.WAITING_FOR_QUOTA, "a replica cannot start again: no room")
    assert verdicts == [None, None if is_elastic else back]


@pytest.mark.parametrize("master", ["exit", "save_outputs"])
def test_a_gang_whose_master_has_done_the_work_is_not_sent_back_for_such_a_replica(master):
    gang = Simulation(roles=RESTARTING_WORKERS, start_timeout=60).start()
    refused(gang, "worker-0")
    getattr(gang, master)("master-0")

    for seconds in (1, 59):
        gang.now += timedelta(seconds=seconds)
        gang.state = decide(gang.state, observed(gang)).state
        gang.state = decide(gang.state, observed(gang, quota_refusal="no room")).state

    assert (gang.state.condition.status, gang.state.progress.verdict) == (Status.RUNNING, None)


def test_a_scheduler_that_places_half_a_gang_loses_it_and_the_third_time_the_run_fails():
    gang = Simulation()
    for _ in range(3):
        gang.reconcile().run("master-0")
        gang.hold_up("worker-0", Reason.GATED, "worker-0 waits for volcano")
        assert gang.reconcile().wait(29).signalled == set()
        gang.wait(1).tear_down()

    assert (gang.shown, gang.pods) == (("failed", "unschedulable"), {})
    assert gang.state.condition.message.endswith("(try 3 of 3): worker-0 waits for volcano")


def test_a_replacement_that_is_never_let_in_sends_the_whole_gang_back():
    gang = with_a_held_replacement()
    assert gang.wait(59).shown == ("running", "gated")

    gang.wait(1).tear_down()

    assert (gang.state.attempt, gang.state.progress.restarts) == (2, 0)


def test_a_replacement_that_is_let_in_ends_that_count():
    gang = with_a_held_replacement().wait(59)
    gang.run("worker-0")

    assert gang.reconcile().wait(600).shown == ("running", "started")


def test_an_elastic_gang_works_on_without_its_replacement():
    gang = with_a_held_replacement()
    gang.now += timedelta(hours=1)

    assert decide(gang.state, observed(gang, is_elastic=True)).state.progress.verdict is None
