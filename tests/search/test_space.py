import itertools

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from polyaxon.search.space import grid, grid_point, space_size, typical_value
from polyaxon.spec.search import Axis


def axis(kind, name="a", **numbers):
    return Axis(name=name, kind=kind, numbers=numbers)


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        (axis("range", start=1, stop=10, step=2), [1, 3, 5, 7, 9]),
        (axis("range", start=0.1, stop=0.4, step=0.1), [0.1, 0.2, 0.3]),
        (axis("linspace", start=0.01, stop=0.1, num=3), [0.01, 0.055, 0.1]),
        (axis("linspace", start=1, stop=2, num=1), [1.0]),
        (axis("geomspace", start=1, stop=1000, num=4), [1.0, 10.0, 100.0, 1000.0]),
        (axis("logspace", start=-5, stop=-3, num=3), [1e-5, 1e-4, 1e-3]),
        (axis("logspace", start=1, stop=3, num=3, base=2), [2.0, 4.0, 8.0]),
    ],
)
def test_a_range_gives_exact_values(written, expected):
    assert repr([point["a"] for point in grid([written])]) == repr(expected)


@settings(max_examples=30, deadline=None)
@given(st.lists(st.lists(st.integers(), min_size=1, max_size=4), max_size=4))
def test_a_grid_is_the_product_of_its_axes_with_the_last_fastest(lists):
    axes = [Axis(name=str(number), kind="values", values=values) for number, values in enumerate(lists)]
    assert [tuple(point.values()) for point in grid(axes)] == list(itertools.product(*lists))


def test_any_point_of_a_huge_grid_is_at_hand():
    axes = [axis("range", name, start=0, stop=10**6, step=1) for name in "ab"]
    assert space_size(axes) == 10**12
    assert grid_point(axes, 10**12 - 2) == {"a": 999_999, "b": 999_998}


def test_a_distribution_has_no_size_and_no_grid():
    axes = [axis("uniform", low=0, high=1)]
    assert space_size(axes) is None
    with pytest.raises(ValueError, match="has no grid"):
        grid(axes)


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        (axis("uniform", low=0, high=1), 0.5),
        (axis("quniform", low=10, high=100, q=10), 50),
        (axis("loguniform", low=-1, high=1), 1.0),
        (axis("qnormal", loc=0.35, scale=1, q=0.1), 0.3),
    ],
)
def test_a_typical_value_is_the_middle_of_a_distribution(written, expected):
    assert repr(typical_value(written)) == repr(expected)
