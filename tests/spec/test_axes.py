import math
import statistics

import pytest

from polyaxon.search import space
from polyaxon.search.algorithms import count_trials
from polyaxon.search.dimensions import dimension
from polyaxon.spec import axes
from polyaxon.spec.search import NO_LIMIT, Search
from tests.search.playing import LOSS, play, sweep_of, tried


def quantiles(axis):
    return [dimension(axis).value(index / 1000) for index in range(1001)]


@pytest.mark.parametrize(
    ("axis", "expected"),
    [
        (axes.series("x", 2, 8, 3), [2, 5, 8]),
        (axes.series("x", 2, 7, 3), [2, 5]),
        (axes.series("x", 0.1, 0.3, 0.1), [0.1, 0.2, 0.3]),
        (axes.series("x", 0, 1, 0.5, inclusive=False), [0.0, 0.5]),
        (axes.series("x", 4, 4), [4]),
        (axes.choice("x", [[1, 2], {"a": None}]), [[1, 2], {"a": None}]),
    ],
)
def test_a_grid_has_these_values(axis, expected):
    assert repr(tried(play(sweep_of("grid_search", [axis]), lambda point: 0))) == repr(expected)


@pytest.mark.parametrize(
    ("axis", "expected"),
    [
        (axes.uniform("x", 1, 11, 4), [0, 4, 8, 12]),
        (axes.uniform("x", 1, 11, 4, clip=True), [1, 4, 8, 11]),
        (axes.log_uniform("x", 32, 64, 8), [32, 40, 48, 56, 64]),
        (axes.log_uniform("x", 1, 4, 1, clip=True), [1, 2, 3, 4]),
        (axes.normal_between("x", 2, 5, 1), [2, 3, 4, 5]),
        (axes.beta("x", 2, 2, 0.5), [0.0, 0.5, 1.0]),
    ],
)
def test_a_quantised_axis_rounds_to_the_nearest_and_keeps_its_type(axis, expected):
    assert repr(sorted(tried(play(sweep_of("random_search", [axis]))))) == repr(expected)
    assert repr(space.typical_value(axis)) in map(repr, expected)


@pytest.mark.parametrize(
    ("axis", "low", "median", "high"),
    [
        (axes.log_uniform("x", 1e-5, 0.1), 1e-5, 1e-3, 0.1),
        (axes.log_uniform_by_exponents("x", 0, 2), 1, math.e, math.exp(2)),
        (axes.normal_between("x", 1, 7), 1, 4, 7),
        (axes.normal_between("x", 0.01, 1, log=True), 0.01, 0.1, 1),
        (axes.beta("x", 2, 1), 0, math.sqrt(0.5), 1),
    ],
)
def test_a_distribution_spans_its_bounds_and_never_passes_them(axis, low, median, high):
    values = quantiles(axis)
    assert (values[0], values[500], values[-1]) == pytest.approx((low, median, high))
    assert low <= min(values) <= space.typical_value(axis) <= max(values) <= high
    assert dimension(axis).unit(values[300]) == pytest.approx(0.3)


def test_a_normal_between_two_values_has_a_sixth_of_their_span_as_deviation():
    assert statistics.stdev(quantiles(axes.normal_between("x", 0, 12))) == pytest.approx(2, rel=0.02)


@pytest.mark.parametrize(
    ("make", "arguments", "message"),
    [
        (axes.choice, ([],), "list at least one"),
        (axes.choice, ([1, 2], [1]), "give one for each"),
        (axes.choice, ([1, 2], [0.5, 0.6]), "add up to 1"),
        (axes.series, (2, 1), "put the smaller first"),
        (axes.series, (0, 1, 1e-30), "too many values"),
        (axes.uniform, (0, math.inf), "not finite"),
        (axes.uniform, (0, 1, math.nan), "q is nan"),
        (axes.log_uniform, (0, 1), "must be above 0"),
        (axes.log_uniform_by_exponents, (1, 1000), "natural logarithms"),
        (axes.normal, (0, 0), "sigma is 0"),
        (axes.beta, (0, 1), "a is 0"),
    ],
)
def test_bad_numbers_are_refused_with_a_remedy(make, arguments, message):
    with pytest.raises(ValueError, match=message):
        make("x", *arguments)


def test_a_mapping_runs_its_points_in_turn():
    points = [{"a": 1}, {"b": [2], "a": 1}, {"a": 1}]
    search = Search(axes=[], mapping=points)
    assert [trial.proposal.point for trial in play(search, lambda point: 0)] == points
    assert (count_trials(search), search.searched) == (3, ["a", "b"])


def test_max_trials_caps_any_search_and_without_it_one_may_have_no_end():
    endless = sweep_of("bo", n_iterations=NO_LIMIT, metric=LOSS)
    assert count_trials(endless) is None
    for search in (endless, sweep_of("hyperband")):
        assert len(play(search.model_copy(update={"max_trials": 2}))) == 2
