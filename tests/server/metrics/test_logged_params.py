"""Params that a script logs with other values than it was given, and sweeps whose axes do not reach the script."""

import json

import pytest
from django.test import Client

from polyaxon.server.accounts.models import User
from tests.server.controllers.test_sweep import Group
from tests.server.tracked import report

pytestmark = [pytest.mark.usefixtures("database"), pytest.mark.sql]

OPTIM = {"optim": {"lr": 0.1, "wd": 0}}


@pytest.fixture
def sweep(submit, ada):
    def start(matrix, params=None, **hptuning):
        return Group(submit("train", kind="group", params=params or {}, hptuning={"matrix": matrix, **hptuning}), ada)

    return start


def play(group, script):
    """Each trial logs what the script makes of its params, and succeeds."""
    while group.live:
        trial = group.live[0]
        report(trial, *({"params": params} for params in script(trial.params)))
        group.end(trial, loss=1)
    return group.look()


@pytest.mark.parametrize(
    ("given", "logged"),
    [
        (0.1, 0.10000000149011612),
        (0.00012345678, "0.000123457"),
        (1, 1.0),
        ("123", 123),
        (None, "None"),
        (True, "true"),
        ([8, 4], "(8, 4)"),
        ({"a": 1}, "{'a': 1}"),
        ("x" * 300, "x" * 250),
    ],
    ids=lambda value: str(value)[:20],
)
def test_another_spelling_of_the_given_value_is_no_conflict(submit, given, logged):
    run = submit(params={"p": given})

    report(run, {"params": {"p": logged}})

    assert json.dumps(run.params) == json.dumps({"p": given})
    assert run.param_conflicts == {}


@pytest.mark.parametrize(
    "logged", [{"optim.lr": 0.5}, {"optim/lr": 0.5}, {"optim": {"lr": 0.5}}, {"optim": "{'lr': 0.5, 'wd': 0}"}], ids=str
)
def test_a_nested_value_is_compared_however_the_logger_flattens_it(submit, logged):
    run = submit(params=OPTIM)

    report(run, {"params": logged})

    assert run.params["optim"] == {"lr": 0.5, "wd": 0}
    assert run.param_conflicts == {"optim.lr": {"given": 0.1, "logged": 0.5}}


@pytest.mark.parametrize("later", [{"params": {"lr": 0.1}}, {"params": {}, "reset": True}])
def test_a_conflict_is_warned_of_once_and_ends_when_the_value_is_taken_back(submit, later):
    run = submit(params={"lr": 0.1})
    for lr in (0.2, 0.3):
        report(run, {"params": {"lr": lr, "own": 1}})
    assert (run.params, run.param_conflicts) == ({"lr": 0.3, "own": 1}, {"lr": {"given": 0.1, "logged": 0.3}})

    report(run, later)

    assert (run.params["lr"], run.param_conflicts) == (0.1, {})
    assert [entry.message for entry in run.history.filter(reason="warning")] == [
        "master-0: it logged other values than it was given: lr=0.2 (given 0.1)"
    ]


@pytest.mark.parametrize("fixed", [0.001, 0.1, 0.5])
def test_a_sweep_stops_once_two_values_went_in_and_one_came_out(sweep, fixed):
    group = sweep({"lr": {"values": [0.1, 0.5, 0.9]}})

    shown = play(group, lambda params: [{"lr": fixed}])

    first, second = group.row.children.order_by("pk")
    assert (shown["status"], shown["reason"]) == ("failed", "config_error")
    assert shown["message"].startswith(
        f"lr does not reach the script: #{first.pk} was given 0.1 and #{second.pk} 0.5, but both logged {fixed};"
    )


def test_an_unused_axis_is_found_under_argparses_spelling_and_its_group_is_not_resumed(sweep, ada):
    group = sweep({"batch-size": {"values": [16, 32, 64]}})

    shown = play(group, lambda params: [{"batch_size": 8}])
    resumed = ada.post(f"/api/v1/experiments/{group.row.pk}/resume/")

    assert shown["message"].startswith("batch-size does not reach the script")
    assert resumed.status_code == 409
    assert "nothing left to try: batch-size does not reach the script" in resumed.json()["detail"]


def test_trials_that_still_run_are_stopped_for_a_nested_axis_that_is_unused(sweep):
    group = sweep({"optim.lr": {"values": [1, 2, 3, 4]}}, OPTIM, concurrency=3)
    for trial in group.live[:2]:
        report(trial, {"params": OPTIM})

    shown = group.look()

    assert (shown["status"], shown["counts"]) == ("failed", {"stopped": 3})
    assert shown["message"].startswith("optim.lr does not reach the script")


@pytest.mark.parametrize(
    ("axis", "script"),
    [
        ({"values": [1, 2, 3]}, lambda params: [{"x": params["x"] * 8}]),
        ({"values": [1, 2, 3]}, lambda params: [{"x": min(params["x"], 1.5)}, {"fixed": 0}]),
        ({"values": [1, 2, 3]}, lambda params: [{"x": params["x"]}, {"x": 0}]),
        ({"values": [1, 1, 1]}, lambda params: [{"x": 0}]),
        ({"linspace": [3.1, 3.9, 3]}, lambda params: [{"x": int(params["x"])}]),
    ],
    ids=["scaled", "capped", "scheduled", "repeated", "rounded"],
)
def test_a_sweep_goes_on_if_its_values_may_reach_the_script(sweep, axis, script):
    shown = play(sweep({"x": axis}, {"fixed": 1}), script)

    assert (shown["status"], shown["counts"]) == ("succeeded", {"succeeded": 3})


def test_lists_and_pages_show_the_scripts_value_and_flag_the_conflict(sweep, ada):
    group, browser = sweep({"lr": {"values": [0.1, 0.5]}}), Client()
    browser.force_login(User.objects.get(username="ada"))
    play(group, lambda params: [{"lr": "<b>"}])
    first, second = group.row.children.order_by("pk")

    listed = ada.get("/api/v1/experiments/", {"group": group.row.pk, "sort": "id", "columns": "auto"}).json()["results"]

    assert [(one["params"], one["param_conflicts"]) for one in listed] == [
        ({"lr": "<b>"}, {"lr": {"given": given, "logged": "<b>"}}) for given in (0.1, 0.5)
    ]
    overview = browser.get(f"/experiments/{group.row.pk}/")
    assert [leader["cells"] for leader in overview.context["leaders"]] == [["<b>"], ["<b>"]]
    assert [trial["params"] for trial in overview.context["plots"]["trials"]] == [["<b>"], ["<b>"]]
    paths = (
        f"/experiments/{second.pk}/",
        f"/projects/ada/?group={group.row.pk}",
        f"/compare/?ids={first.pk},{second.pk}",
    )
    for page in (overview, *map(browser.get, paths)):
        assert "lr=&lt;b&gt; (given 0.5)" in page.text
        assert "<b>" not in page.text
