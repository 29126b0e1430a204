"""Scores other than the last report, the goal, the limits on failures, and the policies with a threshold."""

import pytest
from django.test import Client

from polyaxon.lifecycle.statuses import Condition, Reason, Status
from polyaxon.server.experiments.history import set_condition
from polyaxon.server.experiments.models import Experiment
from tests.server.controllers.test_sweep import BY_LOSS, LOSS, Group, sweep  # noqa: F401
from tests.server.tracked import log

# ruff: noqa: F811
pytestmark = pytest.mark.usefixtures("database")


def by(score):
    return {"grid_search": {"metric": LOSS | {"score": score}}}


def end_with(group, *curve):
    for loss in curve[:-1]:
        log(group.live[0], loss=loss)
    return group.end(loss=curve[-1])


@pytest.mark.sql
@pytest.mark.parametrize(
    ("score", "report", "x", "value"), [("last", "last", 0, 4), ("best", "min", 1, 1), ("max", "max", 2, 5)]
)
def test_the_score_decides_the_best_trial(sweep, score, report, x, value):
    group = sweep(range(3), **by(score))
    end_with(group, 9, 4)
    end_with(group, 8, 1, float("nan"))
    shown = end_with(group, 5, 5)

    assert (shown["best"]["params"], shown["best"]["value"], shown["sweep"]["score"]) == ({"x": x}, value, report)


def test_the_page_ranks_by_the_score_and_names_it(sweep):
    group = sweep(range(2), goal=0, **by("best"))
    end_with(group, 4, 4)
    end_with(group, 1, 8)
    browser = Client()
    browser.force_login(group.row.user)

    page = browser.get(f"/experiments/{group.row.pk}/")

    assert [leader["value"] for leader in page.context["leaders"]] == [1, 4]
    for text in (">min.loss</th>", "minimize loss, by its min in each trial", "<dt>Goal</dt><dd>0</dd>"):
        assert text in page.text


def test_settings_rank_by_the_means_of_their_scores_and_one_reaches_the_goal(sweep):
    matrix = {"x": {"values": [0, 1, 2]}, "seed": {"values": [1, 2]}}
    group = sweep(matrix=matrix, goal=2, **by("best"))
    for curve in [(1, 1), (5, 5), (1, 9)]:
        assert end_with(group, *curve)["status"] == "running"

    shown = end_with(group, 3, 9)

    assert (shown["reason"], shown["best"]["params"], shown["best"]["value"]) == ("target_reached", {"x": 1}, 2)


def test_a_rule_s_value_is_held_against_the_score(sweep):
    group = sweep(early_stopping=[{"metric": "loss", "optimization": "minimize", "value": 1}], **by("best"))
    for loss in (1, 7):
        log(group.live[0], loss=loss)
    assert group.look()["reason"] == "target_reached"


def test_at_the_goal_no_trial_is_made_and_those_that_run_finish(sweep):
    group = sweep(concurrency=2, goal=0.5, **BY_LOSS)
    group.end(status="failed", loss=0)
    winner = group.live[0]
    log(winner, loss=0.5)
    assert "target" not in group.look()["message"]

    reached = f"#{winner.pk} reached loss 0.5, and the target is 0.5"
    assert group.end(loss=0.5)["message"].startswith(f"{reached}, so no more trials start; ")
    assert [trial.desired_state for trial in group.live] == ["run"]
    shown = group.end(loss=3)

    assert (shown["status"], shown["reason"], group.tried) == ("succeeded", "target_reached", [0, 1, 2])
    assert shown["message"].startswith(f"{reached}; 3 of 10 trials: ")


def test_a_sweep_that_misses_its_goal_says_so(sweep):
    shown = sweep(range(1), goal=0.5, **BY_LOSS).end(loss=1)
    assert shown["message"].startswith("the goal of 0.5 was not reached; 1 of 1 trials")


def test_failed_and_silent_trials_count_towards_the_limit_and_a_resume_counts_anew(sweep, ada):
    group = sweep(concurrency=2, max_failed_trials=2, **BY_LOSS)
    group.end(loss=1)
    failed = group.live[0]
    assert group.end(status="failed")["status"] == "running"

    shown = group.end(other=1)

    assert (shown["status"], shown["reason"], group.live) == ("failed", "trials_failed", [])
    assert shown["message"] == f"2 trials did not work, and the limit is 2: #{failed.pk} failed: KeyError"
    resumed = Group(Experiment.objects.get(pk=ada.post(f"{group.route}resume/", {}, "json").json()["id"]), ada)
    assert resumed.play(lambda params: 1, 2)["status"] == "succeeded"


def test_a_limit_on_failures_says_what_a_silent_trial_logged(sweep):
    shown = sweep(max_failed_trials=1, **BY_LOSS).end(los=1)
    assert shown["message"].endswith("reported no loss; it reported los")


def test_a_limit_above_five_lets_a_sweep_outlast_its_first_failures(sweep):
    group = sweep(range(7), max_failed_trials=7, **BY_LOSS)
    for _ in range(6):
        group.end(status="failed")
    assert group.end(loss=1)["status"] == "succeeded"


def test_a_share_of_failures_is_of_the_budget(sweep):
    group = sweep(max_failed_percent=20)
    assert group.end(status="failed")["status"] == "running"
    assert group.end(status="failed")["message"].startswith("2 of 10 trials failed, and the limit is 20%: #")


@pytest.mark.parametrize("policy", [{"kind": "early_mean", "min_trials": 2}, {"kind": "hyperband", "min_iter": 1}])
def test_a_trial_beyond_the_threshold_is_stopped(sweep, policy):
    group = sweep(early_stopping=[{"metric": "loss", "optimization": "minimize", "policy": policy}])
    end_with(group, 2, 1)
    end_with(group, 4, 3)
    set_condition(laggard := group.live[0], Condition(Status.RUNNING, Reason.STARTED, ""))
    for loss in (9, 8):
        log(laggard, loss=loss)

    group.look()

    laggard.refresh_from_db()
    assert (laggard.reason, group.tried) == ("early_stopped", [0, 1, 2, 3])
