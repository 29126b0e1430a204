"""Which params mattered, on functions whose answer is known."""

import math
import random

import pytest

from polyaxon.lifecycle.sweep_state import SweepState, TrialRow
from polyaxon.search import fanova
from polyaxon.server.sweeps.importance import MAX_TRIALS, importance
from tests.search.playing import LOSS, axis, choice, play, sweep_of
from tests.server.controllers.test_sweep import BY_LOSS, Group

AXES = [
    axis("uniform", "noise", low=0, high=1),
    axis("loguniform", "lr", low=-12, high=0),
    choice(["relu", "tanh", "gelu"], name="activation"),
]


def bowl(point):
    return (math.log(point["lr"]) + 6) ** 2


def state_of(function, trials=60, algorithm="random_search", axes=AXES, status=lambda point: "succeeded"):
    sweep = sweep_of(algorithm, axes, trials, metric=LOSS)
    points = [trial.proposal.point for trial in play(sweep, lambda point: function(point) or 0)]
    rows = [
        TrialRow(n, point, 0, 0, None, False, n + 1, status(point), "", "", "run", {}, function(point), 0)
        for n, point in enumerate(points)
    ]
    return SweepState(0, sweep, rows)


def found_for(*args, **options):
    state = state_of(*args, **options)
    return importance(state, state.search.objective)


@pytest.mark.parametrize(
    ("function", "name"),
    [
        (bowl, "lr"),
        (lambda point: (point["activation"] == "tanh") + point["noise"] / 100, "activation"),
        (lambda point: None if point["lr"] > 0.01 else 1, "lr"),
        (lambda point: 1e30 if point["noise"] > 0.97 else bowl(point), "lr"),
    ],
    ids=["on a log scale", "a category", "by diverging", "despite an outlier"],
)
def test_the_param_that_decides_the_result_has_most_of_the_share(function, name):
    found = found_for(function)

    assert (next(iter(found.params)), found.notes, found.trials) == (name, [], 60)
    assert found.params[name] > 0.7
    assert sum(found.params.values()) == pytest.approx(1)


def test_the_same_trials_give_the_same_shares():
    first = found_for(bowl)
    fanova.analyse.cache_clear()

    assert found_for(bowl) == first


def test_results_that_no_param_predicts_are_called_chance():
    assert found_for(lambda point: random.Random(str(point["noise"])).random()).notes == [
        "The params barely predict loss, so these shares may be chance."
    ]


@pytest.mark.parametrize(
    ("options", "says"),
    [
        ({"trials": 11}, "It takes 12 finished trials with loss to say which params mattered; 11 have it."),
        ({"status": lambda point: "failed" if point["noise"] < 0.5 else "running"}, "0 have it."),
        ({"axes": AXES[1:2]}, "fewer than two params"),
        ({"function": lambda point: 1}, "Every trial has the same loss"),
    ],
)
def test_with_too_little_to_go_on_there_are_no_shares(options, says):
    found = found_for(**{"function": bowl} | options)

    assert found.params == {}
    assert says in found.notes[0]


def test_hyperband_s_resource_is_held_fixed():
    found = found_for(lambda point: bowl(point) + 100 / point["epochs"], algorithm="asha", trials=60)

    assert (next(iter(found.params)), "epochs" in found.params) == ("lr", False)
    assert found.notes == ["Only the trials with epochs=1 are compared."]


def test_ten_thousand_trials_are_sampled_and_a_few_more_are_not_analysed_anew():
    axes = [choice(list(range(505)), name="a"), choice(list(range(20)), name="b")]
    sweep = sweep_of("grid_search", axes, 10_100, metric=LOSS)
    points = [{"a": a, "b": b} for a in range(505) for b in range(20)]
    rows = [
        TrialRow(n, p, 0, 0, None, False, n + 1, "succeeded", "", "", "run", {}, p["b"], 0)
        for n, p in enumerate(points)
    ]
    fanova.analyse.cache_clear()

    found = [importance(SweepState(0, sweep, rows[:count]), sweep.objective) for count in (10_000, 10_100)]

    assert (found[0].trials, found[0].params["b"] > 0.95) == (MAX_TRIALS, True)
    assert fanova.analyse.cache_info().misses == 1


def test_seeds_of_a_few_settings_do_not_pass_for_many_trials():
    state = state_of(bowl, trials=4)
    rows = [row._replace(number=n, run=n + 1) for n, row in enumerate(state.rows * 5)]

    found = importance(SweepState(0, state.search, rows), state.search.objective)

    assert (found.params, found.trials) == ({}, 20)
    assert found.notes == ["It takes 12 different settings to say which params mattered; these trials have 4."]


def test_rest_and_the_page_give_it_without_the_seed(database, submit, ada, client):
    matrix = {name: {"values": [0, 1, 2][:size]} for name, size in (("x", 3), ("y", 2), ("seed", 2))}
    group = Group(submit("echo {{ x }} {{ y }} {{ seed }}", kind="group", hptuning=BY_LOSS | {"matrix": matrix}), ada)
    while group.live:
        params = group.live[0].params
        group.end(loss=params["x"] + params["seed"] / 10, speed=params["y"])
    client.force_login(group.row.user)

    by_loss, by_speed = (ada.get(f"{group.route}importance/", asked).json() for asked in ({}, {"metric": "speed"}))

    assert (list(by_loss["params"]), list(by_speed["params"]), by_loss["trials"]) == (["x", "y"], ["y", "x"], 12)
    assert client.get(f"/experiments/{group.row.pk}/").context["importance"].params == by_loss["params"]
    assert "has logged 'sped'" in ada.get(f"{group.route}importance/", {"metric": "sped"}).json()["detail"]
    assert "is no group" in ada.get(f"/api/v1/experiments/{group.row.pk + 1}/importance/").json()["detail"]
