import subprocess
import sys

import pytest

from polyaxon.search.algorithms import budget, propose
from polyaxon.search.trials import Outcome, Proposal, Trial
from polyaxon.spec.search import ALGORITHMS
from tests.search.playing import UNIT, axis, choice, play, sweep_of, tried

DRAWING = ALGORITHMS[1:]


def test_a_grid_goes_in_order_and_keeps_repeats():
    trials = play(sweep_of("grid_search", [choice([2, 2]), choice(["a", "b"], name="y")], 3))
    assert tried(trials) == [2, 2, 2]
    assert tried(trials, "y") == ["a", "b", "a"]


@pytest.mark.parametrize("algorithm", DRAWING)
def test_a_seed_reproduces_a_search_even_after_a_crash(algorithm):
    sweep = sweep_of(algorithm, [choice([{"b": 1, "a": 2}, None, "c"], name="y"), UNIT], 6)
    whole = play(sweep)
    assert play(sweep, trials=whole[:4]) == whole
    assert propose(sweep, [], seed=2) != whole[0].proposal


@pytest.mark.parametrize("algorithm", DRAWING)
def test_ten_trials_of_four_points_are_those_four(algorithm):
    sweep = sweep_of(algorithm, [choice([1, 2, 1]), choice([True, 1], name="y")])
    trials = play(sweep, max_trials=10)
    drawn = [repr((t.proposal.point["x"], t.proposal.point["y"])) for t in trials if t.proposal.parent is None]
    assert sorted(drawn) == ["(1, 1)", "(1, True)", "(2, 1)", "(2, True)"]
    assert len(trials) == (6 if sweep.halving else 4) <= budget(sweep)


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        (axis("range", start=0, stop=1000, step=1), range(1000)),
        (axis("geomspace", start=-1000, stop=-1, num=4), [-1000, -100, -10, -1]),
        (choice([1, 2, 3, 4], [1e-12, 0, 1e-15, 1 - 1e-12]), [1, 3, 4]),
        (axis("quniform", low=0, high=0.3, q=0.1), [0, 0.1, 0.2]),
        (axis("qloguniform", low=-30, high=1, q=1), [0, 1, 2]),
        (axis("qnormal", loc=0, scale=1, q=2), [-6, -4, -2, 0, 2, 4]),
        (axis("qlognormal", loc=0, scale=1, q=10), range(0, 150, 10)),
        (axis("uniform", low=2, high=2), [2]),
    ],
)
def test_a_finite_space_is_used_up_with_no_point_twice(written, expected):
    sweep = sweep_of("random_search", [written], 1000)
    assert sorted(tried(play(sweep))) == list(expected)
    assert budget(sweep) == len(expected)


def test_a_huge_space_with_all_its_weight_on_one_point_gives_the_likeliest_of_the_rest():
    axes = [choice(["rare", "usual"], [1e-9, 1 - 1e-9], f"x{index}") for index in range(40)]
    points = [tuple(t.proposal.point.values()) for t in play(sweep_of("random_search", axes), lambda point: 0)]
    assert len(set(points)) == 10
    assert [point.count("rare") for point in points] == [0] + [1] * 9


def test_a_number_that_the_database_spells_otherwise_is_the_same_point():
    stored = [Trial(0, Proposal({"x": 10**23}))]
    sweep = sweep_of("random_search", [choice([1e23, 1], [0.999, 0.001])])
    assert propose(sweep, stored, seed=1) == Proposal({"x": 1})


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_max_trials_replaces_the_budget_but_only_caps_hyperband(algorithm):
    sweep = sweep_of(algorithm, [axis("range", start=0, stop=100, step=1)], 5)
    few = play(sweep, lambda point: 0, max_trials=3)
    assert len(few) == 3
    assert budget(sweep, 3) == 3
    assert propose(sweep, few, seed=1, max_trials=2) is None
    more = play(sweep, lambda point: 0, max_trials=30, trials=few)
    assert len(more) == budget(sweep, 30) == (22 if algorithm == "hyperband" else 30)


@pytest.mark.parametrize("algorithm", DRAWING)
def test_a_search_with_no_results_still_ends_and_promotes_nothing(algorithm):
    trials = play(sweep_of(algorithm, trials=17), lambda point: (Outcome.FAILED, 0.0), concurrency=3)
    assert [trial.proposal.parent for trial in trials] == [None] * 17


def test_the_libraries_of_bo_and_tpe_are_not_loaded_before_they_are_needed():
    script = "import sys, polyaxon.search.algorithms, polyaxon.search.stopping; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert {"numpy", "optuna", "scipy", "sklearn"}.isdisjoint(loaded)
