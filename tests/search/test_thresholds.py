from math import nan

import pytest

from polyaxon.search.stopping import to_prune
from polyaxon.search.thresholds import bands
from polyaxon.spec.search import EarlyStopping


def rule(kind, optimization="minimize", **policy):
    return EarlyStopping(metric="loss", optimization=optimization, policy={"kind": kind, **policy})


def prune(rule, succeeded, running):
    curves = dict(enumerate([*succeeded, *running]))
    return to_prune(rule, curves, range(len(succeeded), len(curves)), succeeded=range(len(succeeded)))


def test_the_early_mean_is_a_mean_of_averages_and_no_median():
    succeeded = [[2, 0, 0], [2, 2, 0], [9]]
    found = prune(rule("early_mean", min_reports=2), succeeded, [[5, 3], [4, 4], [6, 5], [9], [nan, nan]])
    assert sorted(found) == [5, 7]
    assert found[5] == (
        "stopped early: its best loss after 2 reports, 5, is worse than the mean of 3 succeeded trials over the first"
        " 2 reports, 4"
    )


def test_the_early_mean_waits_for_trials_that_have_succeeded_with_finite_values():
    assert prune(rule("early_mean", min_trials=2), [[1], [nan]], [[1], [1], [9]]) == {}
    assert list(prune(rule("early_mean", "maximize", min_trials=1), [[5]], [[1], [9]])) == [1]


@pytest.mark.parametrize(
    ("policy", "expected"),
    [
        ({"min_iter": 3}, [3, 9, 27, 81]),
        ({"min_iter": 1, "eta": 1e300}, [1]),
        ({"max_iter": 27, "s": 2}, [3, 9]),
        ({"max_iter": 5, "s": 10**9, "eta": 2}, [1, 2]),
    ],
)
def test_the_bands(policy, expected):
    assert bands(rule("hyperband", **policy).policy, 100) == expected


def test_a_trial_is_judged_at_the_last_band_that_it_has_passed():
    ended, running = [[10, 9], [10, 6, 6]], [[10, 10], [10, 8, 8], [10, 7, 7], [99]]
    assert prune(rule("hyperband", max_iter=5, s=2, eta=2), ended, running) == {
        2: "stopped early: its best loss, 10, is outside the best 1/2 of 5 trials at report 2, which takes 8",
        3: "stopped early: its best loss, 8, is outside the best 1/2 of 3 trials at report 3, which takes 7",
    }


@pytest.mark.parametrize(("strict", "stopped"), [(False, []), (True, [2])])
def test_a_strict_band_does_not_count_an_earlier_best(strict, stopped):
    assert list(prune(rule("hyperband", min_iter=1, strict=strict), [[5, 1], [5, 2]], [[0, 3]])) == stopped


def test_the_only_trial_at_a_band_goes_on():
    assert prune(rule("hyperband", min_iter=1, strict=True), [[0]], [[5, 9]]) == {}
