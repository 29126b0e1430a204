"""Every algorithm with a seed axis."""

from collections import defaultdict

import pytest

from polyaxon.search import algorithms, seeds
from polyaxon.search.trials import Outcome
from polyaxon.spec.search import ALGORITHMS, Metric
from tests.search.playing import LOSS, UNIT, choice, play, sweep_of, tried

SEEDS = choice([0, 1, 2], name="seed")
XS = choice([n / 40 for n in range(40)])


def seeded(algorithm, axes=(SEEDS, XS), trials=30, **settings):
    return sweep_of(algorithm, axes, trials, **settings).model_copy(update={"seed_axes": ["seed"]})


def lucky(point):
    """The mean is x, but the first seed alone prefers the other end."""
    return point["x"] * [-3, 3, 3][point["seed"]]


@pytest.mark.parametrize("concurrency", [1, 4])
@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_each_setting_runs_with_every_seed_and_the_budget_counts_trials(algorithm, concurrency):
    sweep = seeded(algorithm, trials=20)

    trials = play(sweep, lucky, concurrency=concurrency)

    by_setting = defaultdict(list)
    for trial in trials:
        by_setting[trial.proposal.point["x"], trial.proposal.point.get("epochs")].append(trial.proposal.point["seed"])
    assert set(map(tuple, by_setting.values())) == {(0, 1, 2)}
    assert len(trials) == algorithms.budget(sweep) == (3 * 22 if algorithm == "hyperband" else 18)


@pytest.mark.parametrize("algorithm", ["tpe", "bo", "hyperband", "asha"])
def test_a_search_chooses_the_settings_that_it_would_if_each_trial_gave_the_mean(algorithm):
    initial = {"tpe": {"n_initial_trials": 9}, "bo": {"n_initial_trials": 9, "n_iterations": 15}}.get(algorithm, {})

    with_seeds = play(seeded(algorithm, trials=24, **initial), lucky)

    assert tried(with_seeds)[::3] == tried(play(sweep_of(algorithm, [XS], 8)))


@pytest.mark.parametrize("algorithm", ["hyperband", "asha"])
def test_a_promotion_goes_on_from_the_trial_with_its_own_seed(algorithm):
    trials = play(seeded(algorithm), lucky)

    pairs = [(one.proposal, trials[one.proposal.parent].proposal) for one in trials if one.proposal.rung]
    assert len(pairs) >= 6
    assert all(own.point | {"epochs": 0} == parent.point | {"epochs": 0} for own, parent in pairs)
    assert all(own.rung == parent.rung + 1 for own, parent in pairs)


def test_a_setting_that_lost_a_seed_is_not_promoted_on_the_others():
    def result(point):
        return (Outcome.FAILED, None) if point["x"] < 0.3 and point["seed"] else point["x"]

    trials = play(seeded("hyperband"), result)

    assert min(tried(trials)) < 0.3 <= min(tried([trial for trial in trials if trial.proposal.rung]))


def test_a_seed_that_fails_everywhere_does_not_stop_promotions():
    trials = play(seeded("hyperband"), lambda point: point["x"] if point["seed"] else (Outcome.FAILED, None))

    assert len(trials) == 3 * 22


def test_a_mean_of_more_seeds_ranks_before_any_mean_of_fewer():
    results = {0: [5, 5, 5], 1: [1, float("nan"), 1], 2: [2, 3, 7], 3: [None, None, None]}
    sweep = seeded("grid_search", [SEEDS, choice(list(results))])
    trials = play(sweep, lambda point: results[point["x"]][point["seed"]])

    ranked = seeds.ranked(seeds.settings(sweep, trials), Metric(**LOSS))

    assert [(one.point, one.mean, len(one.finished)) for one in ranked] == [
        ({"x": 2}, 4, 3),
        ({"x": 0}, 5, 3),
        ({"x": 1}, 1, 2),
    ]
    assert (ranked[0].std, trials[ranked[0].typical].value) == (pytest.approx(7**0.5), 3)


@pytest.mark.parametrize(("max_trials", "made"), [(2, 2), (7, 6), (9, 9)])
def test_a_changed_budget_is_never_passed_and_ends_with_a_whole_setting(max_trials, made):
    assert len(play(seeded("random_search", [SEEDS, UNIT]), max_trials=max_trials)) == made


@pytest.mark.parametrize("algorithm", ["grid_search", "random_search", "tpe"])
def test_a_sweep_over_seeds_alone_is_one_setting(algorithm):
    assert tried(play(seeded(algorithm, [SEEDS]), lambda point: 1), "seed") == [0, 1, 2]
