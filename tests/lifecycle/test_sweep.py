"""The decision function of a sweep, without a database."""

from dataclasses import replace

import pytest

from polyaxon.lifecycle.state import State
from polyaxon.lifecycle.statuses import Condition, Reason, Status
from polyaxon.lifecycle.sweep import SweepAction, SweepObservation, decide
from polyaxon.lifecycle.sweep_state import SweepState, TrialRow
from polyaxon.spec.search import Axis, Search

SEARCH = Search(axes=[Axis(name="x", kind="values", values=[1, 2, 3])], concurrency=2)
RUNNING = State(Condition(Status.RUNNING, Reason.SEARCHING, ""), 1, ())
STOP = Condition(Status.STOPPED, Reason.STOP_REQUESTED, "stopped on request")
SUSPEND = Condition(Status.SUSPENDED, Reason.SUSPEND_REQUESTED, "suspended on request")
TARGET = Condition(Status.SUCCEEDED, Reason.TARGET_REACHED, "reached")
BUILDING = Condition(Status.BUILDING, Reason.WAITING_FOR_BUILD, "building")


def observed(*trials, search=SEARCH, **more):
    """Each trial is its status, and after a slash its desired state. Their ids start at 10."""
    rows = [
        TrialRow(n, {"x": n}, 0, 0, None, False, 10 + n, status, "", "oops", desired or "run", {}, None, None)
        for n, (status, _, desired) in enumerate(trial.partition("/") for trial in trials)
    ]
    return SweepObservation(SweepState(1, search, rows), **more)


@pytest.mark.parametrize(
    ("observation", "status", "action"),
    [
        (observed("running"), "running", SweepAction.ADD_TRIAL),
        (observed("running", "queued"), "running", SweepAction.NONE),
        (observed("running", has_added=False), "running", SweepAction.NONE),
        (observed("succeeded", "failed", has_added=False), "succeeded", SweepAction.NONE),
        (observed("failed", "failed", has_added=False), "failed", SweepAction.NONE),
        (observed("stopped", has_added=False), "stopped", SweepAction.NONE),
        (observed("succeeded", forbidden="no longer a member"), "stopped", SweepAction.NONE),
        (observed(awaited=BUILDING), "building", SweepAction.NONE),
        (observed("running", requested=STOP), "stopping", SweepAction.STOP_TRIALS),
        (observed("stopping/retire", requested=STOP), "stopping", SweepAction.NONE),
        (observed("stopped/retire", requested=STOP), "stopped", SweepAction.NONE),
        (observed("running", requested=SUSPEND), "stopping", SweepAction.SUSPEND_TRIALS),
        (observed("suspended/suspend", "succeeded", requested=SUSPEND), "suspended", SweepAction.NONE),
    ],
)
def test_the_next_step(observation, status, action):
    step = decide(RUNNING, observation)

    assert (step.state.condition.status, step.action) == (status, action)


def test_the_trials_are_unsuspended_before_the_sweep_shows_that_it_runs():
    suspended = replace(RUNNING, condition=SUSPEND)

    step = decide(suspended, observed("suspended/suspend"))

    assert (step.state, step.action) == (suspended, SweepAction.UNSUSPEND_TRIALS)
    assert decide(RUNNING, observed("suspended/suspend")).action is SweepAction.ADD_TRIAL, "a user suspended that one"


def test_a_verdict_that_is_stored_outlives_its_cause_and_any_later_request():
    step = decide(RUNNING, observed("running", finding=TARGET))

    assert (step.action, step.stop_reason.reason) == (SweepAction.STOP_TRIALS, Reason.EARLY_STOPPED)
    assert decide(step.state, observed("stopped/retire", requested=STOP)).state.condition.status == "succeeded"


def test_a_laggard_is_stopped_once():
    step = decide(RUNNING, observed("running", "running", prunable={11: "too slow"}))

    assert (step.action, step.trial, step.stop_reason.message) == (SweepAction.STOP_TRIALS, 11, "too slow")
    assert decide(RUNNING, observed("running", "running/retire", prunable={11: "too slow"})).action is SweepAction.NONE


def test_one_failure_fails_a_sweep_that_needs_every_trial():
    search = SEARCH.model_copy(update={"needs_every_trial": True})

    shown = decide(RUNNING, observed("succeeded", "failed", search=search, has_added=False)).state.condition

    assert shown.message == "1 of 2 jobs failed (`polyaxon resume 1` retries); #11 failed: oops"
