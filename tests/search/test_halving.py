"""Hyperband and ASHA."""

import math
from collections import Counter
from dataclasses import replace

import pytest

from polyaxon.search import halving
from polyaxon.search.algorithms import budget, count_trials, propose
from polyaxon.search.trials import Outcome, Proposal, Trial
from tests.search.playing import HALVING, choice, play, sweep_of, tried

BRACKETS = {
    81: [[81, 27, 9, 3, 1], [34, 11, 3, 1], [15, 5, 1], [8, 2], [5]],
    243: [[243, 81, 27, 9, 3, 1], [98, 32, 10, 3, 1], [41, 13, 4, 1], [18, 6, 2], [9, 3], [6]],
}


def first_rung(*results):
    return [Trial(n, Proposal({"x": n / 10, "epochs": 1}), *result) for n, result in enumerate(results)]


@pytest.mark.parametrize(("most", "last"), [(81, 4), (243, 5)])
def test_hyperbands_brackets_match_the_formula(most, last):
    expected = {
        (s, i, most // 3 ** (s - i)): -(-(last + 1) * 3**s // (s + 1)) // 3**i
        for s in range(last, -1, -1)
        for i in range(s + 1)
    }
    sweep = sweep_of("hyperband", max_iter=most)

    made = [trial.proposal for trial in play(sweep, concurrency=7)]

    assert Counter((p.bracket, p.rung, p.point["epochs"]) for p in made) == expected
    assert [[rung.trials for rung in rungs] for rungs in halving.brackets(sweep.hyperband)] == BRACKETS[most]
    assert budget(sweep) == len(made)
    assert count_trials(sweep) == sum(sizes[0] for sizes in BRACKETS[most])


@pytest.mark.parametrize(("kind", "expected"), [("int", "[1, 3, 10]"), ("float", repr([10 / 9, 10 / 3, 10.0]))])
def test_a_resource_has_its_type(kind, expected):
    sweep = sweep_of("hyperband", max_iter=10, resource={"name": "epochs", "type": kind})
    assert repr(sorted(set(tried(play(sweep), "epochs")))) == expected


@pytest.mark.parametrize("optimization", ["minimize", "maximize"])
def test_hyperband_promotes_the_best_of_a_rung(optimization):
    trials = play(sweep_of("hyperband", metric={"name": "m", "optimization": optimization}))
    assert tried(trials[9:12]) == sorted(tried(trials[:9]), reverse=optimization == "maximize")[:3]
    assert trials[12].proposal == Proposal({"x": trials[9].proposal.point["x"], "epochs": 9}, 2, 2, parent=9)


def test_hyperband_starts_a_later_bracket_while_a_rung_waits_and_then_goes_back():
    sweep = sweep_of("hyperband")
    trials = play(sweep, max_trials=9)
    later = propose(sweep, [*trials[:8], replace(trials[8], outcome=Outcome.PENDING)], seed=1)
    back = propose(sweep, [*trials, Trial(9, later)], seed=1)
    assert [(found.bracket, found.rung) for found in (later, back)] == [(1, 0), (2, 1)]


def test_a_deleted_survivor_does_not_make_a_rung_larger():
    sweep = sweep_of("hyperband")
    trials = play(sweep, max_trials=12)
    parent = trials[9].proposal.parent
    trials[parent] = replace(trials[parent], outcome=Outcome.FAILED, value=None)
    assert propose(sweep, trials, seed=1).rung == 2


@pytest.mark.parametrize("algorithm", ["hyperband", "asha"])
@pytest.mark.parametrize("result", [None, math.nan, -math.inf, (Outcome.PRUNED, -1.0), (Outcome.FAILED, -1.0)])
def test_only_a_trial_that_completed_with_a_finite_value_is_promoted(algorithm, result):
    sweep = sweep_of(algorithm, [choice(range(9))], 30)
    trials = play(sweep, lambda point: 5.0 if point["x"] == 4 else result)
    assert [t.proposal.point for t in trials if t.proposal.rung] == [{"x": 4, "epochs": 3}, {"x": 4, "epochs": 9}]


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"max_iter": 243}, [1, 3, 9, 27, 81, 243]),
        ({"max_iter": 100, "min_iter": 10}, [10, 30, 100]),
        ({"max_iter": 10, "min_iter": 5}, [5, 10]),
        ({"max_iter": 5, "min_iter": 5}, [5]),
        ({"max_iter": 3, "eta": 1.1}, [1, 2, 3]),
    ],
)
def test_ashas_rungs_go_from_min_iter_to_max_iter(settings, expected):
    assert halving.asha_resources(sweep_of("asha", **HALVING | settings).asha) == expected


def test_asha_promotes_as_soon_as_eta_trials_have_ended_and_only_once():
    sweep, done, pending = sweep_of("asha", trials=30), Outcome.COMPLETED, (Outcome.PENDING, 0.0)
    assert propose(sweep, first_rung((done, 3), (done, 1), pending, pending), seed=1).rung == 0

    trials = first_rung((done, 3), (done, 1), (done, 2), pending)
    promoted = propose(sweep, trials, seed=1)

    assert promoted == Proposal({"x": 0.1, "epochs": 3}, rung=1, parent=1)
    assert propose(sweep, [*trials, Trial(4, promoted)], seed=1).rung == 0


@pytest.mark.parametrize("concurrency", [1, 4, 50])
def test_asha_keeps_the_end_of_its_budget_to_take_its_leader_to_max_iter(concurrency):
    trials = play(sweep_of("asha", trials=12, max_iter=81), concurrency=concurrency)
    assert len(trials) == 12
    assert tried(trials, "epochs")[-1] == 81
