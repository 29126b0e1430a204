"""A group with a seed axis, from its file to its best."""

import pytest
from django.test import Client

from polyaxon.cli.display import show_experiment
from polyaxon.lifecycle.statuses import Condition, Reason, Status
from polyaxon.server.experiments.history import set_condition
from polyaxon.server.experiments.models import Experiment
from tests.server.controllers.test_sweep import BY_LOSS, LOSS, Group
from tests.server.tracked import log, report

pytestmark = pytest.mark.usefixtures("database")

LOSSES = {1: [4, 5, 9], 2: [0, 10, 11], 3: [8, 8, 8]}
"""The luckiest trial has x=2, and the best setting x=1."""


def loss(params):
    return LOSSES[params["x"]][params["seed"]]


@pytest.fixture
def sweep(submit, ada):
    def start(values=LOSSES, seeds=3, **hptuning):
        matrix = {"seed": {"values": list(range(seeds))}, "x": {"values": list(values)}}
        search = {} if "hyperband" in hptuning else BY_LOSS
        return Group(
            submit("echo {{ x }} {{ seed }}", kind="group", hptuning=search | hptuning | {"matrix": matrix}), ada
        )

    return start


def page_of(group, path=""):
    browser = Client()
    browser.force_login(group.row.user)
    return browser.get(f"/experiments/{group.row.pk}/{path}")


def test_the_best_is_the_best_setting_and_not_the_luckiest_seed(sweep):
    group = sweep()

    shown = group.play(loss, 1)

    ids = [trial.pk for trial in group.row.children.order_by("pk")]
    assert shown["message"] == (
        "9 of 9 trials: 9 succeeded; grouped over seed, x=1 leads with mean loss 6"
        f" (standard deviation 2.65, 3 of 3 seeds, #{ids[1]} is typical)"
    )
    assert shown["best"] == {
        "id": ids[1],
        "metric": "loss",
        "value": 6,
        "std": pytest.approx(7**0.5),
        "trials": ids[:3],
        "params": {"x": 1},
        "searched": {"x": 1},
        "metrics": {"loss": 6},
    }
    assert (shown["sweep"]["seed_axes"], shown["sweep"]["seeds"]) == (["seed"], 3)
    assert "`seed_axis: false`" in shown["notes"][-1]
    page = page_of(group).context
    assert [(leader["cells"], leader["value"]) for leader in page["leaders"]] == [([1], 6), ([2], 7), ([3], 8)]
    assert (page["plots"]["records"], page["plots"]["params"]) == ([ids[1]], [{"name": "x", "log": False}])


@pytest.mark.parametrize(("seed_axis", "named"), [("seed", "x=1"), (False, "seed=0, x=1")])
def test_the_best_is_named_by_its_axes_whatever_else_the_script_logs(sweep, capsys, seed_axis, named):
    group = sweep([1], seeds=2, seed_axis=seed_axis)
    for value in (1, 2):
        report(group.live[0], {"params": {f"a{number}": number for number in range(100)}})
        shown = group.end(loss=value)

    show_experiment(shown, as_json=False)

    [line] = (line for line in capsys.readouterr().out.splitlines() if line.startswith("  best"))
    assert (line.partition(", with ")[2], shown["best"]["params"]["a99"]) == (named, 99)


def test_it_can_be_turned_off(sweep):
    best = sweep(seed_axis=False).play(loss, 1)["best"]

    assert (best["params"], best["value"]) == ({"x": 2, "seed": 0}, 0)


def test_a_sweep_that_was_stored_without_seed_axes_keeps_its_order_and_its_best(sweep):
    group = sweep()
    stored = group.row.operation.model_dump(mode="json")
    del stored["search"]["seed_axes"]
    Experiment.objects.filter(pk=group.row.pk).update(operation=stored)

    best = group.play(loss, 1)["best"]

    assert (group.tried, best["params"]) == ([1, 2, 3] * 3, {"x": 2, "seed": 0})


def test_a_setting_with_fewer_finished_seeds_does_not_win_while_it_runs_or_after(sweep):
    group = sweep([1, 2])
    for value in (4, 5, 9, 0):
        shown = group.end(loss=value)
    assert (shown["best"]["params"], "only" in shown["message"]) == ({"x": 1}, False)

    group.end(status="failed", loss=-100)
    shown = group.end(loss=float("nan"))

    assert shown["best"]["params"] == {"x": 1}
    assert "x=2 has a mean of 0, but only 1 of its 3 seeds finished" in shown["message"]
    assert [leader["cells"] for leader in page_of(group).context["leaders"]] == [[1], [2]]


def test_a_target_is_reached_by_a_mean_and_not_by_one_seed(sweep):
    group = sweep([2, 1, 3], early_stopping=[{"metric": "loss", "value": 6.5, "optimization": "minimize"}])

    shown = group.play(loss, 1)

    assert (shown["reason"], group.tried) == ("target_reached", [2, 2, 2, 1, 1, 1])
    assert "reached a mean loss of 6, and the target is 6.5" in shown["message"]


def test_a_policy_stops_all_seeds_of_a_setting_whose_mean_lags(sweep):
    curves = {1: [1, 1, 1], 2: [0, 0, 9], 3: [4, 4, 4], 4: [0, 12, 12], 5: [2, 2, 2]}
    policy = {"kind": "truncation", "percent": 20, "evaluation_interval": 1}
    group = sweep(
        curves, concurrency=15, early_stopping=[{"metric": "loss", "optimization": "minimize", "policy": policy}]
    )
    for trial in group.live:
        set_condition(trial, Condition(Status.RUNNING, Reason.STARTED, ""))
        log(trial, loss=curves[trial.params["x"]][trial.params["seed"]])

    group.look()

    stopped = group.row.children.filter(desired_state="retire")
    assert [trial.params["x"] for trial in stopped] == [4, 4, 4]
    assert "its best loss after 1 report, 8, is in the worst 20%" in stopped.earliest("pk").stop_reason.message


def test_one_setting_that_fails_with_every_seed_does_not_fail_the_sweep(sweep):
    group = sweep()
    for _ in range(6):
        group.end(status="failed")

    assert group.play(loss, 1)["best"]["params"] == {"x": 3}


def test_a_broken_script_is_not_run_with_every_one_of_many_seeds(sweep, monkeypatch):
    monkeypatch.setattr("polyaxon.lifecycle.sweep.MAX_INITIAL_FAILURES", 1)
    group = sweep(seeds=100)
    for _ in range(10):
        group.end(status="failed")

    assert (group.look()["reason"], len(group.tried)) == ("trials_failed", 10)


def test_a_promoted_seed_goes_on_in_its_own_outputs(sweep):
    resource = {"name": "epochs", "type": "int"}
    hyperband = {"max_iter": 3, "eta": 3, "resource": resource, "metric": LOSS, "resume": True}
    group = sweep(hyperband=hyperband, seed_axis="seed")

    group.play(loss, 1)

    promoted = group.row.children.exclude(origin=None).order_by("pk")
    assert [(one.params, one.origin.params) for one in promoted] == [
        ({"x": 1, "seed": seed, "epochs": 3}, {"x": 1, "seed": seed, "epochs": 1}) for seed in range(3)
    ]


def test_a_resumed_sweep_is_told_a_budget_that_holds_another_setting(sweep, ada):
    group = sweep(grid_search={"metric": LOSS, "n_experiments": 7}, seed_axis="seed")
    group.play(loss, 1)

    refused = ada.post(f"{group.route}resume/", {"max_trials": 8}, "json").json()["detail"]
    resumed = ada.post(f"{group.route}resume/", {"max_trials": 9}, "json").json()["id"]

    assert "--max-trials 9`" in refused
    assert Group(Experiment.objects.get(pk=resumed), ada).play(loss, 1)["best"]["params"] == {"x": 1}


def test_its_charts_show_trials_until_one_has_finished_and_then_the_best_settings_bands(sweep):
    group = sweep()
    assert page_of(group, "charts/").context["curves"]["by"] == "run"

    group.play(loss, 1)

    legend = page_of(group, "charts/").context["curves"]["legend"]
    assert [entry["label"] for entry in legend] == ["x=1 (3 runs)", "x=2 (3 runs)", "x=3 (3 runs)"]
    assert page_of(group, "charts/?group_by=").context["curves"]["by"] == "run"
