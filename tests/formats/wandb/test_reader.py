import json
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from polyaxon.formats.reader import instantiate, merged_text, read
from polyaxon.spec.problems import InvalidSpec, Source
from polyaxon.spec.search import Metric
from tests.formats.nni.test_reader import changed, paths
from tests.formats.samples import refusal
from tests.support.wandb import error, reading, sweep, warnings

ENDLESS = "x: {min: 0.0, max: 1.0}"
METRIC = "metric: {name: loss}\n"
FURTHER = """
sweep: {concurrency: 3}
build: {image: 'torch:2'}
environment:
  env: {A: b, WANDB_PROJECT: mine}
  secret_refs: [key]
  resources: {gpu: {limits: 1}}
termination: {timeout: 1h}
tags: [first]
"""
WHOLE = {
    "program": "t.py",
    "method": "bayes",
    "name": "n",
    "run_cap": 3,
    "metric": {"name": "loss", "goal": "minimize", "target": 1},
    "early_terminate": {"type": "hyperband", "max_iter": 27, "s": 2, "eta": 3},
    "command": ["${program}", "${args}"],
    "sweep": {"concurrency": 2, "max_trials": 2, "max_duration": "1h"},
    "environment": {"env": {"A": "b"}},
    "parameters": {
        "a": {"values": [1, 2], "probabilities": [0.5, 0.5]},
        "b": {"parameters": {"c": {"distribution": "q_log_normal", "mu": 1, "sigma": 1, "q": 2}}},
        "d": {"min": 1, "max": 5},
        "e": {"distribution": "q_beta", "a": 1, "b": 2, "q": 0.1},
    },
}


@pytest.mark.parametrize(
    ("method", "algorithm"), [("grid", "grid_search"), ("random", "random_search"), ("bayes", "bo")]
)
def test_the_method_ranks_by_the_metric_which_is_minimised_by_default(method, algorithm):
    found = reading("x: {min: 1, max: 9}", f"{METRIC}run_cap: 3", method=method)

    search = found.operation.search
    assert (search.algorithm, search.concurrency, found.trials, found.warnings) == (algorithm, 1, 3, [])
    assert search.objective == Metric(name="loss", optimization="minimize")


def test_a_target_lets_running_trials_finish():
    search = reading(rest="metric: {name: acc, goal: maximize, target: 0.9}").operation.search

    assert (search.goal, search.objective.optimization, search.early_stopping) == (0.9, "maximize", [])


@pytest.mark.parametrize(
    ("written", "policy", "unused"),
    [
        ("min_iter: 2, strict: true", (2, None, None, 3, True), []),
        ("max_iter: 27, s: 2, eta: 2, min_iter: 1", (None, 27, 2, 2, False), ["early_terminate.min_iter"]),
        ("max_iter: 27, min_iter: 1", (1, None, None, 3, False), ["early_terminate.max_iter"]),
    ],
)
def test_early_termination_has_hyperbands_bands(written, policy, unused):
    found = reading(rest=f"{METRIC}early_terminate: {{type: hyperband, {written}}}")

    (rule,) = found.operation.search.early_stopping
    assert (rule.metric, rule.optimization, rule.policy.kind) == ("loss", "minimize", "hyperband")
    assert tuple(getattr(rule.policy, key) for key in ("min_iter", "max_iter", "s", "eta", "strict")) == policy
    assert [warning.path for warning in found.warnings] == unused


def test_a_sweep_with_no_end_says_so_until_it_has_one():
    (warning,) = warnings(ENDLESS, method="random")

    assert warning.startswith("s.yaml:2: method: with no limit on trials or time, it runs until it is stopped")
    assert reading(ENDLESS, method="random").trials is None
    assert warnings(ENDLESS, "sweep: {max_duration: 1h}", method="random") == []


def test_a_space_that_runs_out_before_the_cap_says_so():
    assert "tried once, and there are 2" in warnings(rest="run_cap: 5", method="random")[0]


@pytest.mark.parametrize(
    ("rest", "words"),
    [
        ("count: 3", "s.yaml:5: count: this key has no effect; for a number of trials write run_cap"),
        ("environment: prod", "environment: this key has no effect"),
        ("scheduler: cosine", "scheduler: this key has no effect"),
        ("metrics: {name: loss}", "write the objective under `metric`"),
        ("metrics: [loss, acc]", "write the objective under `metric`"),
        ("runcap: 3", "did you mean run_cap?"),
        ("version: 2", "version: this key has no effect"),
        ("metric: {name: a, impute: best}", "metric.impute: this key has no effect"),
        ("controller: {type: local}", "the server always runs the search"),
    ],
)
def test_other_keys_only_warn(rest, words):
    (warning,) = warnings(rest=rest)

    assert words in warning


@pytest.mark.parametrize(
    ("method", "rest", "words"),
    [
        ("bayesian", "", "did you mean bayes?"),
        ("bayes", "", "bayes needs a metric"),
        ("grid", "early_terminate: {type: hyperband, min_iter: 1}", "early_terminate needs a metric"),
        ("grid", METRIC + "early_terminate: {type: hyperband, max_iter: 9}", "max_iter needs s"),
        ("grid", METRIC + "early_terminate: {type: envelope}", "write hyperband"),
        ("grid", "metric: {name: a, goal: max}", "maximize"),
        ("grid", "metric: loss", "is not a map"),
        ("grid", "run_cap: 0", "write 1 or more"),
        ("grid", "scheduler: {engine: optuna}", "a scheduler is not supported"),
        ("grid", "metrics: [{name: a}, {name: b}]", "a sweep has one objective"),
        ("grid", "job: me/p/job:v0", "W&B Launch is not supported"),
        ("grid", "environment: {replicas: {n_workers: 2}}", "a W&B trial has one replica"),
        ("grid", "environment: {resource: {}}", "did you mean resources?"),
    ],
)
def test_what_cannot_be_done_is_refused_by_name(method, rest, words):
    assert words in error(rest=rest, method=method)


def test_a_file_that_lacks_its_method_is_told_so():
    (only,) = refusal(read, [Source("s.yaml", "program: t.py\nparameters: {x: {value: 1}}")])

    assert only == "s.yaml:1: method: missing or empty; give method a value"


def test_a_sweep_for_a_function_needs_a_program_which_a_further_file_can_give():
    first = Source("s.yaml", "apiVersion: v1\nkind: sweep\nmethod: grid\nparameters: {x: {value: 1}}")

    assert [problem.path for problem in read([first]).blockers] == ["program"]
    assert read([first, Source("more.yaml", "program: t.py")]).blockers == []


def test_every_trial_has_the_sections_of_a_further_file_and_so_has_the_editors_one_text():
    sources = [sweep(rest="name: My sweep!\nproject: p\nentity: e\nimage_uri: old"), Source("more.yaml", FURTHER)]

    for operation in (read(sources).operation, read([Source("one.yaml", merged_text(sources))]).operation):
        trial = instantiate(operation.trial, {"x": 2}, {"A": "given"})
        assert trial.environment.env == {"WANDB_PROJECT": "mine", "WANDB_ENTITY": "e", "A": "given"}
        assert (trial.build.image, trial.environment.secret_refs, trial.tags) == ("torch:2", ["key"], ["first"])
        assert (trial.roles[0].default.resources.devices("gpu"), trial.termination.timeout) == (1, 3600)
        assert (operation.search.concurrency, trial.name) == (3, "My-sweep")


def test_a_sweep_can_be_a_pipelines_step():
    pipeline = Source("p.yaml", "version: 1\nkind: pipeline\nsteps: {tune: {file: s.yaml, params: {x: 7}}}")

    (step,) = read([pipeline], files={"s.yaml": sweep(rest="sweep: {concurrency: 2}").text}).operation.steps

    assert (step.child.operation.workload.params, step.child.operation.search.concurrency) == ({"x": 7}, 2)


ODD_VALUES = [None, True, 0, -1, 1e308, 1e-320, 10**30, "", "{{", "${args}", [], {}, [[]], {"parameters": 1}, {"": {}}]


@settings(max_examples=60, deadline=None)
@given(st.sampled_from(list(paths(WHOLE))), st.sampled_from(ODD_VALUES))
def test_any_value_anywhere_is_read_or_refused(path, value):
    with suppress(InvalidSpec):
        assert read([Source("s.json", json.dumps(changed(WHOLE, path, value)))]).operation.search
