import math

import pytest

from polyaxon.formats.reader import instantiate, read
from polyaxon.search.dimensions import dimension
from polyaxon.search.space import grid
from tests.support.wandb import error, reading, sweep, warnings

CAPPED = {"rest": "run_cap: 2", "method": "random"}
NESTED = """
opt:
  parameters:
    lr: {values: [0.1, 0.2]}
    adam.beta: {value: 0.9}
model.depth: {values: [2, 3]}
tag: {value: a}
"""
ONE_SIGMA = 0.8413447460685429


@pytest.mark.parametrize(
    ("written", "quantile", "value"),
    [
        ("min: 1, max: 4", 0.99, 4),
        ("min: 1, max: 4.0", 0.5, 2.5),
        ("min: 1e-5, max: '3e-5'", 0.5, 2e-5),
        ("distribution: uniform, min: 0, max: 1", 0.25, 0.25),
        ("distribution: int_uniform, min: 1e2, max: 2e2", 0, 100),
        ("distribution: q_uniform, min: 0, max: 100, q: 8.0", 0.13, 16),
        ("distribution: q_uniform, min: 0, max: 1, q: 0.25", 0.4, 0.5),
        ("distribution: q_uniform, min: 0, max: 10", 0.26, 3),
        ("distribution: log_uniform, min: -4, max: -2", 0.25, math.exp(-3.5)),
        ("distribution: log_uniform_values, min: 1e-6, max: 1e-2", 0.25, 1e-5),
        ("distribution: q_log_uniform, min: 0, max: 4, q: 2", 0.5, 8),
        ("distribution: q_log_uniform_values, min: 16, max: 256, q: 8", 0.5, 64),
        ("distribution: inv_log_uniform, min: 2, max: 4", 0.25, math.exp(-3.5)),
        ("distribution: inv_log_uniform_values, min: 1e-6, max: 1e-2", 0.25, 1e-5),
        ("distribution: normal", ONE_SIGMA, 1.0),
        ("distribution: q_normal, mu: 10, sigma: 4, q: 5", ONE_SIGMA, 15),
        ("distribution: log_normal, mu: 1, sigma: 2", ONE_SIGMA, math.exp(3)),
        ("distribution: q_log_normal, mu: 2", ONE_SIGMA, 20),
        ("distribution: beta, a: 2", 0.25, 0.5),
        ("distribution: q_beta, a: 2, q: 0.25", 0.2, 0.5),
        ("values: [a, b], probabilities: [0.1, 0.9]", 0.85, "b"),
    ],
)
def test_a_distribution_has_the_originals_quantiles(written, quantile, value):
    found = reading(f"x: {{{written}}}", **CAPPED)

    drawn = dimension(*found.operation.search.axes).value(quantile)

    assert (drawn, type(drawn), found.warnings) == (pytest.approx(value), type(value), [])


@pytest.mark.parametrize(
    ("written", "values"),
    [
        ("values: [1e-3, '1e-3', yes, null, [1], {a: 1}]", [0.001, "1e-3", True, None, [1], {"a": 1}]),
        ("min: 2, max: 4", [2, 3, 4]),
        ("distribution: q_uniform, min: 1, max: 9, q: 4", [1, 5]),
        ("distribution: q_uniform, min: 0, max: 0.3, q: 0.1", [0.0, 0.1, 0.2]),
        ("value: null", [None]),
        ("distribution: constant, value: [1, 2]", [[1, 2]]),
    ],
)
def test_a_grid_tries_these_values(written, values):
    found = reading(f"x: {{{written}}}")

    assert [point["x"] for point in grid(found.operation.search.axes)] == values
    assert found.trials == len(values)


def test_a_whole_number_with_an_exponent_reaches_the_trial_as_an_integer():
    parameters = "x: {values: [3e6, 2.5E+3, 1e-3, 1e30, 2.0, '1e3']}\ny: {value: {n: [1e2]}}"

    commands = reading(parameters).commands

    expected = ["3000000", "2500", "0.001", "1e+30", "2.0", "1e3"]
    assert [command.partition(" --x=")[2] for command in commands] == [f"{x} \"--y={{'n': [100]}}\"" for x in expected]
    assert repr(reading(parameters, pins={"x": "1e4", "y": "[1e1]"}).spec.params) == "{'x': 10000, 'y': [10]}"


def test_nested_parameters_make_one_map_and_a_dotted_name_is_only_a_name():
    operation = reading(NESTED).operation

    trial = instantiate(operation.trial, {"opt.lr": 0.2, "model.depth": 3}, {})

    assert operation.search.searched == ["model.depth", "opt.lr"]
    assert trial.params == {"model.depth": 3, "opt": {"adam.beta": 0.9, "lr": 0.2}, "tag": "a"}
    assert operation.params == {"opt": {"adam.beta": 0.9}, "tag": "a"}


def test_a_map_whose_values_all_vary_is_not_among_the_groups_params():
    assert reading("opt: {parameters: {lr: {values: [1, 2]}}}").operation.params == {}


@pytest.mark.parametrize(
    ("pins", "trials", "changed"),
    [
        ({"opt.lr": "1e-3"}, 2, {"opt": {"adam.beta": 0.9, "lr": 0.001}}),
        ({"opt": "{lr: 5}", "model.depth": "9"}, 1, {"opt": {"lr": 5}, "model.depth": 9}),
        ({"tag": "1.10"}, 4, {"tag": "1.10"}),
        ({"tag": "null"}, 4, {"tag": None}),
    ],
)
def test_a_given_param_pins_a_parameter_and_reads_the_same_again(pins, trials, changed):
    found = reading(NESTED, pins=pins)

    assert (found.trials, found.spec.params) == (trials, reading(NESTED).spec.params | changed)
    assert read([sweep(NESTED)], found.given_params).operation == found.operation


def test_a_grid_takes_a_distribution_that_is_pinned():
    assert reading("x: {min: 0.0, max: 1.0}", pins={"x": "0.5"}).spec.params == {"x": 0.5}


def test_a_given_param_that_the_sweep_lacks_is_refused():
    assert error(NESTED, pins={"opt.lrr": "1"}).endswith("has no parameter 'opt.lrr'; did you mean opt.lr?")


@pytest.mark.parametrize(
    ("written", "words"),
    [
        ("0.1", "put it under `value:`"),
        ("[1, 2]", "put it under `values:`"),
        ("{}", "does not say what to try"),
        ("{value: 1, values: [1]}", "exclude each other"),
        ("{values: 3}", "must be a list"),
        ("{values: []}", "no value to choose"),
        ("{distribution: uniform, values: [0.2]}", "uniform does not take values"),
        ("{min: 1}", "max is missing"),
        ("{min: a, max: 2}", "min: 'a' is not a number"),
        ("{min: 3, max: 2}", "put the smaller first"),
        ("{min: 0, max: 10000000000000000}", "narrow it"),
        ("{distribution: loguniform, min: 1, max: 2}", "did you mean log_uniform?"),
        ("{distribution: int_uniform, min: 0.5, max: 2}", "whole numbers"),
        ("{distribution: log_uniform_values, min: 0, max: 1}", "must be above 0"),
        ("{distribution: log_uniform, min: 1, max: 1000}", "natural logarithms"),
        ("{min: 0.0, max: 1.0}", "a grid cannot draw from uniform"),
        ("{values: [1, 2], probabilities: [0.5, 0.5]}", "takes no probabilities"),
    ],
)
def test_a_faulty_parameter_is_refused_at_its_line(written, words):
    message = error(f"x: {written}")

    assert message.startswith("s.yaml:4: parameters.x: ")
    assert words in message


def test_a_dotted_name_and_a_nested_one_may_not_be_alike():
    assert "another parameter is a.b too" in error("a.b: {value: 1}\na: {parameters: {b: {value: 2}}}")


@pytest.mark.parametrize(
    ("written", "words"),
    [
        ("distribution: log_uniform, min: 1e-5, max: 1e-2", "write log_uniform_values"),
        ("min: 0.0, max: 1.0, q: 0.1", "parameters.x.q: this key has no effect"),
        ("distribution: q_log_uniform_values, min: 1e-5, max: 1e-2", "every value is rounded to 0"),
        ("values: [1, 2, 3], probabilites: [1, 0, 0]", "did you mean probabilities?"),
    ],
)
def test_a_likely_mistake_is_warned_of(written, words):
    (warning,) = warnings(f"x: {{{written}}}\ny: {{values: [1, 2]}}", **CAPPED)

    assert words in warning
