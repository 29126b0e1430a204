from math import inf, nan
from random import Random

import pytest

from polyaxon.search.stopping import to_prune
from polyaxon.spec.search import EarlyStopping

EACH_POLICY = pytest.mark.parametrize("kind", ["median", "average", "truncation"])


def rule(kind, interval=1, optimization="minimize", percent=25):
    policy = {"kind": kind, "evaluation_interval": interval, "percent": percent}
    return EarlyStopping(metric="loss", optimization=optimization, policy=policy)


def prune(rule, *curves):
    return to_prune(rule, dict(enumerate(curves)), range(len(curves)))


@pytest.mark.parametrize(
    ("kind", "why"),
    [
        ("median", "is worse than the median of 5 others, 0.42"),
        ("average", "is worse than the average of 5 others, 0.404"),
        ("truncation", "is in the worst 25% of 6 trials"),
    ],
)
def test_a_policy_says_why_with_the_numbers(kind, why):
    curves = {n: [2, 1, best, 3] for n, best in enumerate([0.1, 0.3, 0.42, 0.5, 0.7, 0.91])}
    assert to_prune(rule(kind, 2), curves, {5}) == {5: f"stopped early: its best loss after 4 reports, 0.91, {why}"}


@pytest.mark.parametrize(("kind", "expected"), [("median", {3, 4, 5}), ("average", {5}), ("truncation", {5})])
@pytest.mark.parametrize(("optimization", "sign"), [("minimize", 1), ("maximize", -1)])
def test_each_policy_has_its_own_bar(kind, expected, optimization, sign):
    curves = [[sign * value] for value in (1, 2, 3, 4, 5, 100)]
    assert prune(rule(kind, optimization=optimization), *curves).keys() == expected


@EACH_POLICY
@pytest.mark.parametrize(
    ("curves", "expected"),
    [
        pytest.param([[1], [1], [1], [9]], set(), id="before the interval"),
        pytest.param([[1, 1], [1, 1], [1, 1], [9, 9, 8]], {3}, id="past the interval"),
        pytest.param([[1, 1], [1, 1], [1], [9, 9], []], set(), id="too few have come as far"),
        pytest.param([[5, 5, 0, 0]] * 3 + [[4, 4]], set(), id="others are taken at the same point"),
        pytest.param([[0.1, 0.1]] * 8, set(), id="ties"),
        pytest.param([[1, 1], [1, 1], [1, 1], [9, 9, 0]], set(), id="it has since become the best"),
        pytest.param([[1, 1], [1, 1], [nan, 1], [nan, -inf]], {3}, id="nothing finite"),
        pytest.param([[nan, nan]] * 8, set(), id="none has anything finite"),
    ],
)
def test_who_is_stopped(kind, curves, expected):
    assert prune(rule(kind, 2), *curves).keys() == expected


@pytest.mark.parametrize(("kind", "share"), [("median", 10), ("average", 10), ("truncation", 5)])
def test_being_asked_again_and_again_stops_no_more_than_the_share(kind, share):
    levels = Random(0).sample(range(20), 20)
    curves, stopped = {trial: [] for trial in levels}, set()
    for step in range(1, 10):
        for trial in curves.keys() - stopped:
            curves[trial].append(trial + 1 / step)
        for _ in range(3):
            stopped |= to_prune(rule(kind), curves, curves.keys() - stopped, stopped).keys()
    assert stopped == set(range(20 - share, 20))


def test_trials_that_were_short_by_design_do_not_use_up_the_share():
    curves = {0: [1], 1: [1], 2: [1, 1], 3: [9]}
    assert to_prune(rule("median"), curves, {3}, stopped=()).keys() == {3}
