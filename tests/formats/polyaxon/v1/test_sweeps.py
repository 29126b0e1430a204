import pytest

from polyaxon.formats.reader import read
from polyaxon.spec.workload import Workload
from tests.formats.samples import RUN, error, reading, source, warnings

GRID = """
    params: {a: 0, name: "run-{{ a }}", sizes: [x, y]}
    hptuning:
      matrix:
        a:
          range: 1:6:2
        b: {values: "{{ sizes }}"}
    run: {cmd: "{{ name }} {{ b }}"}
"""
METRIC = "metric: {name: loss, optimization: MINIMIZE}"
HYPERBAND = f"hyperband: {{max_iter: 81, eta: 3, resource: {{name: steps, type: int}}, {METRIC}}}"
BO = f"bo: {{n_initial_trials: 3, n_iterations: 4, {METRIC}}}"

TPE = f"tpe: {{n_experiments: 20, {METRIC}}}"
ASHA = HYPERBAND.replace("hyperband: {", "asha: {n_experiments: 30, ")


def sweep_of(axis, settings="concurrency: 1"):
    return f"{RUN}hptuning: {{{settings}, matrix: {{a: {{{axis}}}}}}}"


def test_a_grid_runs_its_last_axis_fastest_and_beats_params_with_a_warning():
    result = reading(GRID, "group")
    assert result.trials == 6
    assert result.commands == ["run-1 x", "run-1 y", "run-3 x", "run-3 y", "run-5 x", "run-5 y"]
    assert list(map(str, result.warnings)) == [
        "f.yaml:3: params.a: a is also searched by hptuning, whose values win; pass -P a=VALUE to pin it"
    ]


def test_a_given_param_pins_its_axis():
    result = reading(GRID, "group", a="9")
    assert (result.trials, result.commands, result.warnings) == (2, ["run-9 x", "run-9 y"], [])


def test_reading_with_every_axis_given_is_that_trial():
    assert read([source(GRID, "group")], {"a": 5, "b": "y"}).spec.command == "run-5 y"


def test_the_matrix_supplies_inputs_beats_their_defaults_and_takes_their_types():
    result = reading(
        """
        inputs: [{name: a, type: str}, {name: b, type: int, is_optional: true, default: 7}]
        hptuning: {matrix: {a: {values: [1.10]}, b: {linspace: [1, 2, 2]}}}
        run: {cmd: "x {{ a }} {{ b }}"}
        """,
        "group",
    )
    assert result.commands == ["x 1.10 1", "x 1.10 2"]
    assert [warning.path for warning in result.warnings] == ["inputs[1].default"]


def test_a_huge_grid_is_counted_and_shows_its_first_hundred_commands():
    axes = ", ".join(f"{name}: {{range: [0, 1000, 1]}}" for name in "abcd")
    result = reading(f"hptuning: {{matrix: {{{axes}}}}}\nrun: {{cmd: 'x {{{{ d }}}}'}}", "group")
    assert result.trials == 10**12
    assert result.commands == [f"x {index}" for index in range(100)]


def test_a_later_trial_that_is_invalid_is_found():
    body = sweep_of("values: [1, 0.5]") + "\nenvironment: {resources: {gpu: {limits: '{{ a }}'}}}"
    assert "'0.5' is not a number of whole devices" in error(body, "group")


@pytest.mark.parametrize(
    ("axis", "settings", "trials"),
    [
        ("range: [0, 10, 1]", "grid_search: {n_experiments: 3}", 3),
        ("values: [1, 2]", "random_search: {n_experiments: 10}", 2),
        ("normal: [0, 1]", "random_search: {n_experiments: 10}", 10),
        ("uniform: {low: 0, high: 1, size: 1}", BO, 7),
        ("loguniform: '-3:0'", HYPERBAND, 81 + 34 + 15 + 8 + 5),
        ("qloguniform: '-3:0:0.1'", HYPERBAND, 10),
        ("values: [1, 2]", BO, 2),
        ("lognormal: [0, 1]", TPE, 20),
        ("quniform: [0, 3, 1]", TPE, 3),
        ("pvalues: [[a, 0.5], [b, 0.5]]", TPE, 2),
        ("uniform: [0, 1]", ASHA, 30),
    ],
)
def test_each_algorithm_has_its_count_and_survives_storage(axis, settings, trials):
    result = reading(sweep_of(axis, settings), "group")
    assert result.trials == trials
    assert Workload.model_validate_json(result.spec.model_dump_json()) == result.spec


@pytest.mark.parametrize("settings", [HYPERBAND, ASHA])
def test_hyperband_and_asha_supply_their_resource(settings):
    found = reading(sweep_of("values: [1]", settings).replace("train", "'x {{ steps }}'"), "group").operation
    assert (found.workload.params, found.workload.command) == ({"a": 1, "steps": 81}, "x 81")
    assert found.search.searched == ["a", "steps"]


@pytest.mark.parametrize("settings", [HYPERBAND, ASHA])
def test_a_resource_cannot_be_pinned(settings):
    (warning,) = warnings(sweep_of("values: [1]", settings), "group", steps="3")
    assert warning.endswith("sets steps for each trial, so -P steps has no effect; change max_iter")


@pytest.mark.parametrize(
    ("settings", "learns", "resumes"),
    [
        (f"grid_search: {{{METRIC}}}", False, False),
        (f"random_search: {{n_experiments: 1, {METRIC}}}", False, False),
        (BO, True, False),
        (TPE, True, False),
        (ASHA, True, False),
        (ASHA.replace("eta:", "resume: true, eta:"), True, True),
    ],
)
def test_an_algorithms_own_metric_is_the_objective(settings, learns, resumes):
    sweep = reading(
        sweep_of("values: [1]", settings + ", early_stopping: [{metric: other, value: 1}]"), "group"
    ).operation.search
    assert (sweep.objective.name, sweep.objective.sign, sweep.learns, sweep.resumes) == ("loss", 1, learns, resumes)


def test_the_last_value_takes_the_remaining_probability():
    (axis,) = reading(sweep_of("pvalues: [[x, 0.1], [2, 0.8]]", "random_search: {}"), "group").operation.search.axes
    assert (axis.values, axis.probabilities) == (["x", 2], [0.1, 0.9])


def test_a_random_search_without_an_end_is_valid_but_cannot_run():
    (blocker,) = reading(sweep_of("uniform: [0, 1]", "random_search: {}"), "group").blockers
    assert "add n_experiments" in blocker.message


def test_early_stopping_is_read_in_both_generations():
    old, new = "{metric: a, value: 1, higher: true, policy: all}", "{kind: Median, evaluation_interval: 2}"
    result = reading(sweep_of("values: [1]", f"early_stopping: [{old}, {{metric: b, policy: {new}}}]"), "group")
    assert [rule.model_dump(exclude_defaults=True) for rule in result.operation.search.early_stopping] == [
        {"metric": "a", "value": 1},
        {"metric": "b", "policy": {"kind": "median", "evaluation_interval": 2}},
    ]
    assert [warning.path.split(".")[-1] for warning in result.warnings] == ["higher", "policy"]


def test_bounds_that_look_like_values_and_not_logarithms_give_a_warning():
    (warning,) = warnings(sweep_of("loguniform: [0.001, 0.1]", HYPERBAND), "group")
    assert warning.endswith("for this span write -6.91 and -2.3, or use loguniform_values")


@pytest.mark.parametrize(
    ("axis", "settings", "expected"),
    [
        ("range: [3, 4, 5, 6]", "seed: 1", "a.range: this takes 3 numbers; write [start, stop, step]"),
        ("range: [5, 1, 1]", "seed: 1", "start (5) is not below stop (1)"),
        ("range: [1, 5, 0]", "seed: 1", "step is 0; write a number above 0"),
        ("range: [1, x, 1]", "seed: 1", "'x' is not a number"),
        ("range: [0, 1e300, 1]", "seed: 1", "this has over 1,000,000,000,000,000 values"),
        ("linspace: [0, 1, 0.1]", "seed: 1", "num is 0.1, but counts the values"),
        ("geomspace: [0, 1, 3]", "seed: 1", "cannot reach or cross 0"),
        ("logspace: [1, 1000, 3]", "seed: 1", "its values are too large"),
        ("values: []", "seed: 1", "a.values: this is empty"),
        ("", "seed: 1", "matrix.a: this axis is empty"),
        ("value: [1]", "seed: 1", "a.value: unknown key; did you mean values?"),
        ("values: [1], range: [0, 1, 1]", "seed: 1", "values and range exclude each other"),
        ("uniform: [0, 1]", "seed: 1", "a grid cannot draw from uniform"),
        ("pvalues: [[a, 0.5]]", "seed: 1", "a grid cannot draw from pvalues"),
        ("pvalues: [[a, 0.6], [b, 0.6]]", HYPERBAND, "they add up to over 1"),
        ("normal: [0, 1]", BO, "bo cannot draw from normal"),
        ("normal: [0, 1]", "bo: {n_iterations: 1, n_initial_trials: 1}", "bo.metric: missing"),
        ("values: [1]", BO.replace("metric", "utility_function: {acquisition_function: ei}, metric"), "ei needs eps"),
        ("values: [1]", f"{BO}, grid_search: {{}}", "grid_search and bo exclude each other"),
        ("values: [1]", ASHA.replace("eta:", "min_iter: 82, eta:"), "min_iter (82) is above max_iter (81)"),
        ("values: [1]", ASHA.replace("steps", "a"), "matrix.a: asha sets a, which is its resource"),
        ("values: [1]", f"tpe: {{{METRIC}}}", "tpe.n_experiments: missing"),
        ("values: [1]", "concurrency: 0", "concurrency: '0' is out of range; write 1 or more"),
        ("values: [1]", "early_stopping: [{metric: a, policy: {kind: truncation, evaluation_interval: 1}}]", "percent"),
    ],
)
def test_a_sweeps_mistakes_are_named(axis, settings, expected):
    assert expected in error(sweep_of(axis, settings).replace("train", "'x {{ a }}'"), "group")


@pytest.mark.parametrize(
    "search", [f"cmaes: {{n_experiments: 7, sigma: 0.1, {METRIC}}}", "sobol: {n_experiments: 7}", BO]
)
def test_log_uniform_bounds_may_be_plain_values(search):
    result = reading(sweep_of("loguniform_values: [1e-5, 0.1]", search).replace("echo", "echo {{ a }}"), "group")
    assert (result.trials, result.operation.workload.params) == (7, {"a": 0.001})
    assert result.operation.search.axes[0].clip == (1e-5, 0.1)


@pytest.mark.parametrize(
    ("axis", "settings", "expected"),
    [
        ("loguniform_values: [-9, -2]", TPE, "these bounds are values, not logarithms, so must be above 0"),
        ("qloguniform_values: [1, 9, 0]", TPE, "q is 0; write a finite number above 0"),
        ("loguniform_values: [1, 9]", "concurrency: 1", "a grid cannot draw from loguniform_values"),
        ("values: [1]", "goal: 0.5", "add `metric` to grid_search"),
        ("values: [1]", "early_stopping: [{metric: a, policy: {kind: hyperband}}]", "hyperband needs min_iter"),
        ("values: [1]", "early_stopping: [{metric: a, policy: {kind: hyperband, max_iter: 9}}]", "max_iter needs s"),
    ],
)
def test_what_cannot_be_searched_is_refused_with_a_remedy(axis, settings, expected):
    assert expected in error(sweep_of(axis, settings), "group")


@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        ("value: 1", ["the search minimizes a, but a rule maximizes by default; add `optimization: minimize`"]),
        ("value: 1, optimization: maximize", []),
        (
            "optimization: minimize, score: best, policy: {kind: median}",
            ["only a rule's value is held against its score; take it out"],
        ),
    ],
)
def test_a_rule_that_would_not_do_what_it_seems_to_gives_a_warning(rule, expected):
    search = "grid_search: {metric: {name: a, optimization: minimize}}"
    text = sweep_of("values: [1]", f"{search}, early_stopping: [{{metric: a, {rule}}}]")
    assert [one.split(": ", 2)[2] for one in warnings(text, "group")] == expected


def test_a_key_of_another_policy_gives_a_warning():
    [warning] = warnings(
        sweep_of("values: [1]", "early_stopping: [{metric: a, policy: {kind: median, eta: 2}}]"), "group"
    )
    assert warning.endswith("policy.eta: this median policy does not use eta; take it out")
