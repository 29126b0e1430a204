"""The flags of `run`, and the `sweep` section that three of them write."""

import json

import pytest

from polyaxon.formats.core.run_flags import by_flag
from polyaxon.formats.reader import merged_text, read, with_flags
from polyaxon.spec.problems import InvalidSpec, Source
from tests.formats.samples import RUN, source
from tests.support import katib
from tests.support.wandb import sweep

BUDGET = {"concurrency": "3", "max_trials": "7", "max_duration": "2h"}
NNI = {
    "trialCommand": "train",
    "trialConcurrency": 1,
    "searchSpace": {"x": {"_type": "uniform", "_value": [0, 1]}},
    "tuner": {"name": "TPE"},
    "trainingService": {"platform": "local"},
}
OPERATION = """
version: 1.1
kind: operation
matrix: {kind: random, numRuns: 2, params: {x: {kind: uniform, value: [0, 1]}}}
component:
  inputs: [{name: x, type: float}]
  run: {kind: job, container: {image: a, command: [train, "{{ x }}"]}}
"""
DAG = """
version: 1.1
kind: component
run:
  kind: dag
  concurrency: 9
  operations: [{name: a, component: {run: {kind: job, container: {image: a, command: [train]}}}}]
"""
PIPELINE = source("steps: {a: {run: {cmd: train}}}", "pipeline")


def group(algorithm, rest=""):
    return source(
        f"{RUN}hptuning: {{concurrency: 9, matrix: {{x: {{uniform: [0, 1]}}}}, {algorithm}}}\n{rest}", "group"
    )


def refusals(file, **flags):
    with pytest.raises(InvalidSpec) as raised:
        read(with_flags([file], flags))
    return list(map(str, by_flag(raised.value.problems)))


@pytest.mark.parametrize(
    "file",
    [
        sweep("x: {min: 0.0, max: 1.0}", method="random"),
        sweep("x: {min: 0.0, max: 1.0}", "run_cap: 2\nmetric: {name: loss}", method="bayes"),
        group("random_search: {}"),
        group("random_search: {n_experiments: 2}"),
        group("bo: {n_initial_trials: 20, n_iterations: 9, metric: {name: a}}"),
        group("hyperband: {max_iter: 81, eta: 3, resource: {name: n}, metric: {name: a}}"),
        Source("nni.json", json.dumps(NNI)),
        Source("katib.json", json.dumps(katib.experiment(maxTrialCount=None))),
        Source("operation.yaml", OPERATION),
    ],
)
def test_the_budget_replaces_that_of_any_sweep_also_in_the_editors_one_text(file):
    sources = with_flags([file], BUDGET)

    for found in (read(sources), read([Source("one.yaml", merged_text(sources))])):
        search = found.operation.search
        assert (search.concurrency, found.trials, search.max_duration) == (3, 7, 7200)
        assert found.warnings + found.blockers == []


def test_a_grid_is_cut_short_but_never_made_longer():
    counts = [read(with_flags([sweep()], {"max_trials": most})) for most in ("1", "9")]

    assert [(found.trials, len(found.commands)) for found in counts] == [(1, 1), (2, 2)]


def test_a_scheduled_sweep_and_a_pipeline_take_the_concurrency():
    scheduled = sweep(rest="schedule: {cron: '0 3 * * *'}")

    assert read(with_flags([scheduled], BUDGET)).operation.child.operation.search.concurrency == 3
    assert read(with_flags([PIPELINE], {"concurrency": "3"})).operation.concurrency == 3


def test_a_scheduled_matrix_takes_the_budget():
    file = Source("operation.yaml", OPERATION + "schedule: {kind: cron, cron: '0 3 * * *'}")

    search = read(with_flags([file], BUDGET)).operation.child.operation.search

    assert (search.concurrency, search.max_trials, search.max_duration) == (3, 7, 7200)


def test_a_dag_takes_the_concurrency_and_no_budget():
    dag = Source("dag.yaml", DAG)

    assert read(with_flags([dag], {"concurrency": "3"})).operation.concurrency == 3
    assert [one.partition(":")[0] for one in refusals(dag, **BUDGET)] == ["--max-trials", "--max-duration"]


def test_a_budget_takes_back_only_the_warning_of_no_end_whatever_the_others_say():
    file = sweep("x: {min: 0.0, max: 1.0}", "command: [a, '${program}', '${search has no end}']", method="random")

    assert [warning.path for warning in read([file]).warnings] == ["method", "command[2]"]
    assert [warning.path for warning in read(with_flags([file], BUDGET)).warnings] == ["command[2]"]


def test_the_other_flags_replace_a_files_amounts_and_add_to_its_lists():
    file = sweep(rest="environment: {secret_refs: [a], resources: {cpu: {limits: 1}, gpu: {requests: 4}}}")
    flags = {"image": "torch:2", "cpu": "2", "memory": "1Gi", "gpu": "1", "secret": ("b",), "volume": ("c:./data", "d")}

    spec = read(with_flags([file], flags)).spec

    assert spec.roles[0].default.resources.as_json() == {
        "cpu": {"requests": 2},
        "memory": {"requests": 1024, "limits": 1024},
        "gpu": {"requests": 1, "limits": 1},
    }
    shared = spec.environment
    assert (spec.build.image, shared.secret_refs, shared.data_refs) == ("torch:2", ["a", "b"], ["c", "d"])
    assert shared.mount_paths == {"c": "./data"}


def test_no_flag_adds_no_file():
    assert with_flags([sweep()], {"gpu": None, "secret": ()}) == [sweep()]


@pytest.mark.parametrize(
    ("file", "flags", "start"),
    [
        (source(RUN), {"max_trials": "2"}, "--max-trials: this is for a sweep, and the file is of kind experiment"),
        (PIPELINE, {"max_duration": "1h"}, "--max-duration: this is for a sweep, and the file is a pipeline"),
        (group("random_search: {}"), {"gpu": "1"}, "--gpu: this is only for a W&B sweep"),
        (sweep(), {"concurrency": "0"}, "--concurrency: '0' is out of range"),
        (sweep(), {"max_duration": "soon"}, "--max-duration: 'soon' is not a duration"),
        (sweep(), {"memory": "lots"}, "--memory: 'lots' is not an amount"),
        (sweep(), {"image": "a: b"}, "--image: 'a: b' is not an image"),
        (sweep(), {"volume": ("a:/etc",)}, "--volume: "),
    ],
)
def test_a_flag_that_does_not_fit_is_refused_by_its_name(file, flags, start):
    (only,) = refusals(file, **flags)

    assert only.startswith(start)
