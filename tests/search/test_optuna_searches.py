"""CMA-ES and Sobol. What all algorithms share is in test_algorithms.py."""

import math
import statistics

import optuna
import pytest

from polyaxon.search import cma
from polyaxon.search.algorithms import propose
from polyaxon.search.trials import Outcome, suppress_warnings
from polyaxon.spec import axes
from tests.search.playing import UNIT, play, sweep_of, tried

PLANE = [axes.uniform("x", -5, 5), axes.log_uniform("lr", 1e-6, 1)]


def bowl(point):
    return (point["x"] - 3) ** 2 + (math.log10(point["lr"]) + 4) ** 2


def best_of(trials):
    return min((trial for trial in trials if trial.outcome is Outcome.COMPLETED), key=lambda t: t.value).proposal.point


@pytest.mark.parametrize("concurrency", [1, 3])
def test_cmaes_closes_in_on_the_best_point(concurrency):
    sweep = sweep_of("cmaes", PLANE, 160).model_copy(update={"concurrency": concurrency})
    trials = play(sweep, bowl, concurrency=concurrency)
    assert best_of(trials) == pytest.approx({"x": 3, "lr": 1e-4}, rel=0.02)
    assert statistics.median(trial.value for trial in trials[-20:]) < 0.01


def test_cmaes_finds_the_best_of_axes_of_every_sort():
    others = [axes.series("n", 1, 12), axes.uniform("q", 0, 1, 0.25), axes.choice("c", ["a", ["b"], {"c": 1}])]

    def loss(point):
        return bowl(point) + (point["n"] - 9) ** 2 + 16 * (point["q"] - 0.75) ** 2 + (point["c"] != {"c": 1})

    best = best_of(play(sweep_of("cmaes", [*PLANE, *others, axes.choice("k", [1])], 300), loss))
    assert [best[name] for name in "nqck"] == [9, 0.75, {"c": 1}, 1]
    assert bowl(best) < 0.05


def test_cmaes_maximises_and_leaves_the_region_where_trials_fail():
    def result(point):
        return (Outcome.FAILED, 100.0) if point["x"] < 0.5 else -((point["x"] - 0.8) ** 2)

    trials = play(sweep_of("cmaes", trials=80, metric={"name": "accuracy"}), result)
    assert any(trial.outcome is Outcome.FAILED for trial in trials[:8])
    assert tried(trials[-8:]) == pytest.approx([0.8] * 8, abs=0.02)


def test_cmaes_proposes_the_same_after_a_restart_of_the_server():
    sweep = sweep_of("cmaes", PLANE, 30)
    trials = play(sweep, bowl)
    cma._next_state.cache_clear()
    assert propose(sweep, trials[:25], seed=1) == trials[25].proposal


def test_sigma_sets_the_first_spread_and_popsize_when_results_begin_to_count():
    sweep = sweep_of("cmaes", trials=12, sigma=0.01, popsize=10)
    rising, falling = tried(play(sweep)), tried(play(sweep, lambda point: -point["x"]))
    assert rising[:10] == falling[:10] == pytest.approx([0.5] * 10, abs=0.04)
    assert rising[10] < falling[10]


@pytest.mark.parametrize(("popsize", "concurrency"), [(2, 1), (3, 20)])
def test_cmaes_copes_with_a_tiny_generation(popsize, concurrency):
    trials = play(sweep_of("cmaes", PLANE, 120, popsize=popsize), bowl, concurrency=concurrency)
    assert len(trials) == 120
    assert bowl(best_of(trials)) < 1


def test_cmaes_looks_elsewhere_once_it_has_converged(monkeypatch):
    monkeypatch.setattr(cma, "CONVERGED", 1e-3)
    distances = [abs(x - 0.3) for x in tried(play(sweep_of("cmaes", trials=160), lambda point: abs(point["x"] - 0.3)))]
    converged = next(index for index in range(0, 160, 4) if max(distances[index : index + 4]) < 1e-3)
    assert max(distances[converged:]) > 0.1


def test_sobol_puts_one_point_in_each_cell_and_so_finds_the_best():
    trials = play(sweep_of("sobol", PLANE, 64), bowl, concurrency=5)
    cells = {(int((t.proposal.point["x"] + 5) * 0.8), int(-math.log10(t.proposal.point["lr"]) * 8 / 6)) for t in trials}
    assert len(cells) == 64
    assert bowl(best_of(trials)) < 0.5


def test_sobol_gives_the_sequence_that_optuna_does():
    space, study = {"x": optuna.distributions.FloatDistribution(0, 1)}, optuna.create_study()
    with suppress_warnings():
        sampler = optuna.samplers.QMCSampler(scramble=True, seed=5)
        expected = [sampler.sample_relative(study, None, space)["x"] for _ in range(6)]
    assert tried(play(sweep_of("sobol", [UNIT], 6), seed=5)) == expected


def test_tpe_may_model_each_axis_alone():
    together, alone = (play(sweep_of("tpe", PLANE, 40, multivariate=flag), bowl) for flag in (True, False))
    assert together != alone
    assert bowl(best_of(alone)) < 0.5
