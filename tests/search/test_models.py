"""bo and tpe."""

import gc
import logging
import math
import statistics
import warnings
from itertools import pairwise

import numpy as np
import pytest

from benchmarks.search import regret, searches
from polyaxon.search.algorithms import propose
from polyaxon.search.bayesian import acquisition
from polyaxon.search.trials import History, Outcome, Proposal, Trial
from polyaxon.spec.search import Metric, UtilityFunction
from tests.search.playing import LOSS, UNIT, axis, choice, play, sweep_of, tried

pytestmark = pytest.mark.filterwarnings("error")
BOTH = pytest.mark.parametrize("algorithm", ["bo", "tpe"])


@pytest.fixture(scope="module", autouse=True)
def without_the_garbage_of_other_tests():
    """A file that one of them left open would warn, and so fail, whichever test here is running when it is found."""
    with warnings.catch_warnings(action="ignore", category=ResourceWarning):
        gc.collect()


def bowl(count, sign=1):
    """Evenly spread trials, which are best at 0.3."""
    places = enumerate((index + 0.5) / count for index in range(count))
    return [Trial(n, Proposal({"x": x}), Outcome.COMPLETED, sign * (x - 0.3) ** 2) for n, x in places]


@pytest.mark.slow
@pytest.mark.parametrize(("algorithm", "seeds", "factor"), [("bo", [1], 10), ("tpe", [1, 2, 3, 4, 5], 1)])
def test_they_beat_random_search_on_branin(algorithm, seeds, factor):
    sweeps = searches(30 if algorithm == "bo" else 50)
    own, random = (statistics.fmean(regret(sweeps[name], s) for s in seeds) for name in (algorithm, "random_search"))
    assert own * factor < random


@pytest.mark.parametrize(
    "utility",
    [
        {"kappa": 1, "n_warmup": 0, "n_iter": 0},
        {"kappa": 1, "n_warmup": 10**9, "n_iter": 10**9, "gaussian_process": {"n_restarts_optimizer": 10**9}},
        {"acquisition_function": "ei", "eps": 0, "gaussian_process": {"kernel": "rbf", "length_scale": 0.3}},
        {"acquisition_function": "poi", "eps": 0.001, "gaussian_process": {"nu": 1.9}},
        {"kappa": 1, "gaussian_process": {"nu": 1000}},
    ],
)
def test_bo_finds_a_maximum_with_each_utility_function(utility):
    sweep = sweep_of("bo", utility_function=utility, metric={"name": "accuracy"})
    assert propose(sweep, bowl(6, sign=-1), seed=1).point["x"] == pytest.approx(0.3, abs=0.04)


@pytest.mark.parametrize(
    ("utility", "expected"),
    [
        ({"kappa": 2}, 3.5),
        ({"acquisition_function": "poi", "eps": 5}, -1),
        ({"acquisition_function": "ei", "eps": 5}, 2 * (0.24197 - 0.15866)),
    ],
)
def test_the_acquisition_functions_are_the_usual_ones(utility, expected):
    rates = acquisition(UtilityFunction(**utility), np.array([0.5]), np.array([2.0]), best=-1, spread=10)
    assert rates[0] == pytest.approx(expected, abs=1e-4)


def test_bo_sends_parallel_trials_to_different_places():
    trials = bowl(4)
    for number in range(4, 8):
        trials.append(Trial(number, propose(sweep_of("bo"), trials, seed=1)))
    assert min(b - a for a, b in pairwise(sorted(tried(trials[4:])))) > 0.005


@pytest.mark.slow
@BOTH
def test_they_learn_discrete_axes_in_parallel_and_in_silence(algorithm, caplog, capfd):
    caplog.set_level(logging.INFO)
    axes = [choice(["a", "b", "c", "d"], name="y"), axis("logspace", start=-5, stop=0, num=41)]

    def loss(point):
        return abs(math.log10(point["x"]) + 3) + 5 * (point["y"] != "c")

    trials = play(sweep_of(algorithm, axes, 24, n_initial_trials=10), loss, concurrency=2, max_trials=24)

    assert len(set(zip(tried(trials), tried(trials, "y"), strict=True))) == 24
    assert tried(trials[12:], "y").count("c") >= 6  # twice its share by chance
    assert caplog.records == []
    assert tuple(capfd.readouterr()) == ("", "")


@BOTH
def test_they_are_not_misled_by_values_that_are_huge_missing_or_not_finite(algorithm):
    results = [(Outcome.COMPLETED, v) for v in (1e308, None, math.nan, -math.inf)] + [(Outcome.FAILED, -9.0)]
    trials = bowl(20) + [Trial(20 + n, Proposal({"x": 0.9 + n / 100}), *result) for n, result in enumerate(results)]
    later = tried(play(sweep_of(algorithm, trials=30), lambda point: (point["x"] - 0.3) ** 2, trials=trials)[25:])
    assert statistics.median(later) == pytest.approx(0.3, abs=0.1)
    assert max(later) < 0.6


@BOTH
def test_thousands_of_trials_are_cut_to_the_best_and_the_latest(algorithm):
    trials = bowl(5000)
    kept = [point["x"] for point in History.of(trials, Metric(**LOSS)).points]
    assert kept == tried(trials[1450:1550] + trials[-100:])
    assert propose(sweep_of(algorithm, [UNIT], 6000), trials, seed=1).point["x"] not in tried(trials)


def test_a_pruned_trial_counts_as_no_better_than_the_median():
    results = [(Outcome.COMPLETED, v) for v in (1, 2, 3)] + [(Outcome.PRUNED, v) for v in (0, 7, None)]
    trials = [Trial(n, Proposal({"x": n}), *result) for n, result in enumerate(results)]
    assert History.of(trials, Metric(**LOSS)).losses == [1, 2, 3, 2, 7, 3]
