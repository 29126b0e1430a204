import pytest

from polyaxon.formats.reader import instantiate
from tests.formats.polyaxon.v1_1.files import error, reading, warnings

COMPONENT = """
inputs: [{name: a, type: int}, {name: b, type: str, value: x}]
container: {image: i, args: ["{{ a }}", "{{ b }}"]}
"""
A = "params: {a: {kind: choice, value: [1, 2, 3]}}"
LOSS = "metric: {name: loss, optimization: minimize}"


def matrix(keys):
    return f"{COMPONENT}matrix: {{{keys}}}"


def search(keys):
    return reading(matrix(keys)).operation.search


def test_a_grid_is_capped_by_num_runs():
    axes = "params: {a: {kind: range, value: '0:2:1'}, b: {kind: choice, value: [1.10, y]}}"

    found = reading(matrix(f"kind: grid, numRuns: 3, concurrency: 2, {axes}"))

    assert (found.trials, found.commands) == (3, ["0 1.10", "0 y", "1 1.10"])
    assert found.operation.search.concurrency == 2


def test_a_mapping_falls_back_on_the_defaults():
    found = reading(matrix("kind: mapping, values: [{a: 1, b: y}, {a: 2}]"))

    assert (found.trials, found.commands) == (2, ["1 y", "2 x"])
    assert instantiate(found.operation.trial, {"a": 2}, {}).params == {"a": 2, "b": "x"}


def test_a_given_param_pins_its_axis():
    assert reading(matrix(f"kind: grid, {A}"), a="7").commands == ["7 x"]
    assert reading(matrix("kind: mapping, values: [{a: 1, b: y}, {a: 2}]"), b="z").commands == ["1 z", "2 z"]


def test_a_trial_is_made_without_the_files():
    operation = "pathRef: c.yaml\nparams: {b: 'run-{{ a }}'}\n" + f"matrix: {{kind: random, numRuns: 2, {A}}}"

    trial = instantiate(reading(operation, files={"c.yaml": COMPONENT}).operation.trial, {"a": 3}, {"K": "v"})

    assert (trial.roles[0].template.arguments, trial.environment.env) == (["3", "run-3"], {"K": "v"})


def test_each_kind_becomes_its_search():
    resource = "resource: {name: steps, type: int}"
    utility = "utilityFunction: {acquisitionFunction: ei, gaussianProcess: {lengthScale: 2}}"

    random = search(f"kind: random, numRuns: 2, seed: 0, {A}")
    hyperband = search(f"kind: hyperband, maxIterations: 9, eta: 3, resume: true, {resource}, {LOSS}, {A}").hyperband
    bayes = search(f"kind: bayes, numInitialRuns: 2, maxIterations: 3, {utility}, {LOSS}, {A}").bo

    assert (random.random_search.n_experiments, bool(random.seed)) == (2, True)
    assert (hyperband.max_iter, hyperband.resource.name, hyperband.resume) == (9, "steps", True)
    assert (bayes.n_initial_trials, bayes.n_iterations, bayes.metric.optimization) == (2, 3, "minimize")
    assert bayes.utility_function.gaussian_process.length_scale == 2
    assert search(f"kind: tpe, numRuns: 3, {LOSS}, {A}").tpe.n_experiments == 3
    assert search(f"kind: hyperopt, algorithm: rand, numRuns: 3, {A}").algorithm == "random_search"


def test_early_stopping_judges_metrics_and_failures():
    policy = "policy: {kind: median, evaluationInterval: 2, minInterval: 3}"
    rules = (
        f"{{kind: metric_early_stopping, metric: m, value: 1, {policy}}}, {{kind: failure_early_stopping, percent: 50}}"
    )

    found = search(f"kind: grid, {A}, earlyStopping: [{rules}]")

    (rule,) = found.early_stopping
    assert (rule.metric, rule.value, rule.policy.evaluation_interval, rule.policy.min_reports) == ("m", 1, 2, 3)
    assert found.max_failed_percent == 50


@pytest.mark.parametrize(
    ("axis", "expected"),
    [
        ("daterange, value: [2026-01-30, 2026-02-03, 2]", ["2026-01-30", "2026-02-01"]),
        (
            "datetimerange, value: {start: '2026-01-01 00:00', stop: '2026-01-01 01:30', step: 3600}",
            ["2026-01-01T00:00:00", "2026-01-01T01:00:00"],
        ),
        ("linspace, value: '0:1:3'", ["0.0", "0.5", "1.0"]),
    ],
)
def test_an_axis_has_the_originals_values(axis, expected):
    found = reading(
        f"container: {{image: i, args: ['{{{{ c }}}}']}}\nmatrix: {{kind: grid, params: {{c: {{kind: {axis}}}}}}}"
    )

    assert found.commands == expected


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        (f"kind: iterative, {A}", "matrix.kind: an iterative matrix, with a tuner of your own, is not supported"),
        (f"kind: gird, {A}", "did you mean grid?"),
        (f"kind: random, {A}", "matrix.numRuns: missing or empty"),
        (f"kind: tpe, numRuns: 2, {A}", "this search needs a metric"),
        ("kind: grid, params: {a: {kind: uniform, value: [0, 1]}}", "a grid cannot draw from uniform"),
        ("kind: grid, params: {a: {kind: range, value: [2, 1, 1]}}", "f.yaml:3: matrix.params.a.value: start (2) is"),
        ("kind: grid, params: {a: {kind: choice, value: [1, x]}}", "matrix.params.a.value[1]: 'x' is not a number"),
        ("kind: grid, params: {a: [1, 2]}", "matrix.params.a: a list is not a map"),
        ("kind: grid, params: {a: {kind: choice, value: '{{ a }}'}}", "uses a param that it sets itself"),
        ("kind: mapping, values: [{a: 1}, {b: y}]", "the input a needs a value"),
    ],
)
def test_a_faulty_matrix_is_refused(keys, expected):
    assert expected in error(matrix(keys))


def test_a_param_that_the_matrix_sets_is_warned_of():
    assert warnings("params: {a: 5}" + matrix(f"kind: grid, {A}")) == [
        "f.yaml:1: params.a.value: the matrix sets a, so this is ignored; keep one of them"
    ]
