import json
import textwrap
from datetime import UTC, datetime

import pytest

from polyaxon.formats import reader
from polyaxon.formats.summary import summarise
from polyaxon.spec.operation import CachePolicy, OnSkip, Trigger
from polyaxon.spec.placeholders import Placeholder
from polyaxon.spec.problems import Source
from polyaxon.spec.workload import Scope
from tests.formats.samples import refusal

HEAD = """\
kind: component
inputs: [{name: size, type: int, value: 5}]
run:
  kind: dag
  components:
    - name: make
      outputs: [{name: text, type: str}, {name: score, type: float}]
      cmd: make
    - name: take
      inputs: [{name: x, type: str, isOptional: true, value: usual}]
      cmd: take {{ x }}
  operations:
    - {name: a, dagRef: make}
"""
"""The next operation is on line 14."""
JOB = "kind: component\ninputs: [{name: x, type: str}]\ncmd: take {{ x }}\n"
AWKWARD = "it's $(reboot) {{ size }}"


def reading(text, files=None, **params):
    sources = [Source("f.yaml", textwrap.dedent(text))]
    return reader.read(sources, params, files=reader.side_files(sources, (files or {}).get))


def dag(*operations, rest="", **params):
    return reading(HEAD + "".join(f"    - {one}\n" for one in operations) + rest, **params)


def last(*operations, **options):
    return dag(*operations, **options).operation.steps[-1]


def values_for(step, **values):
    """Each reference gets the value under its name, or else under its field."""
    values = {"status": "succeeded"} | values
    return Scope(values={alias: values[found.name or found.field] for alias, found in step.references.items()})


def bound(step, **values):
    return reader.instantiate_step(step, values_for(step, **values)).operation


def script(spec):
    return spec.roles[0].template.arguments[-1].removeprefix("set -e\n")


def test_edges_come_from_dependencies_refs_and_events_and_the_steps_are_put_in_order():
    found = dag(
        "{name: d, dagRef: make, dependencies: [c], trigger: one_done, skipOnUpstreamSkip: true}",
        "{name: c, dagRef: make, events: [{ref: ops.b, kinds: [run_status_failed]}]}",
        "{name: b, dagRef: take, params: {x: {ref: ops.a, value: '{{ outputs.text }}'}}}",
        rest="  concurrency: '{{ size }}'\n",
    )

    steps = found.operation.steps
    assert [(step.name, step.needs) for step in steps] == [("a", []), ("b", ["a"]), ("c", ["b"]), ("d", ["c"])]
    assert (steps[3].trigger, steps[3].on_skip, steps[1].on_skip) == (Trigger.ONE_DONE, OnSkip.SPREAD, OnSkip.SUCCEED)
    assert (found.operation.concurrency, summarise(found)["steps"], found.warnings) == (5, 4, [])
    assert [reader.holds(steps[2].when, values_for(steps[2], status=s)) for s in ("failed", "succeeded")] == [1, 0]


@pytest.mark.parametrize(
    "params",
    [
        "{x: {ref: ops.a, value: outputs.text}}",
        "{x: '{{ ops.a.outputs.text }}'}",
        "{x: '{{ y }}', y: {ref: ops.a, value: outputs.text}}",
    ],
)
def test_a_value_of_a_run_is_neither_a_template_nor_shell_code(params):
    spec = bound(last(f"{{name: b, dagRef: take, params: {params}}}"), text=AWKWARD)

    assert script(spec) == 'take "${POLYAXON_VALUE_1}"'
    assert spec.environment.env["POLYAXON_VALUE_1"] == spec.params["x"] == AWKWARD


def test_it_stays_data_through_an_inner_dag_and_its_matrix():
    inner = (
        "{name: c, inputs: [{name: x}, {name: n}], cmd: 'take {{ x }} {{ n }}',"
        " params: {x: {ref: dag, value: inputs.y}},"
        " matrix: {kind: mapping, values: [{n: 1}, {n: 2}]}}"
    )
    step = last(
        f"{{name: b, params: {{y: {{ref: ops.a, value: outputs.text}}}}, run: {{kind: dag, operations: [{inner}]}}}}"
    )

    sweep = bound(step, text=AWKWARD).steps[0].child.operation
    trial = reader.instantiate(sweep.trial, {"n": 2}, {})

    assert (script(trial), trial.environment.env["POLYAXON_VALUE_1"]) == ('take "${POLYAXON_VALUE_1}" 2', AWKWARD)


@pytest.mark.parametrize(
    ("ref", "value", "expected"),
    [
        ("ops.a", "globals.uuid", "abc"),
        ("ops.a", "globals.status", "succeeded"),
        ("ops.a", "globals.run_outputs_path", "/plx-context/artifacts/abc/outputs"),
        ("ops.a", "artifacts", "abc"),
        ("ops.a", "artifacts.outputs", "abc/outputs"),
        ("ops.a", "artifacts.model", "abc/outputs/working-folder/model"),
        ("dag", "inputs.size", "5"),
        ("dag", "globals.uuid", Placeholder.PIPELINE_UUID),
    ],
)
def test_what_each_ref_stands_for(ref, value, expected):
    step = last(f"{{name: b, dagRef: take, params: {{x: {{ref: {ref}, value: {value}}}}}}}")
    assert bound(step, uuid="abc", model="working-folder/model").params["x"] == expected


def test_files_of_an_earlier_operation_become_an_init_step():
    given = "{x: {ref: ops.a, value: {files: [outputs/m.pt]}, toInit: true}}"
    step = last(f"{{name: b, cmd: go, inputs: [{{name: x, type: artifacts}}], params: {given}}}")

    [copy] = bound(step, uuid="abc").roles[0].init
    assert (copy.run, copy.source, copy.path) == ("abc", "m.pt", "/plx-context/artifacts/abc/outputs/m.pt")


def test_an_artifact_of_an_earlier_run_becomes_an_init_step_too():
    given = "{x: {ref: runs.12, value: artifacts.m.pt, toInit: true}}"
    step = last(f"{{name: b, cmd: go, inputs: [{{name: x, type: path}}], params: {given}}}")

    [copy] = step.child.operation.roles[0].init
    assert (copy.run, copy.source, copy.path) == ("12", "m.pt", "/plx-context/artifacts/12/outputs/m.pt")


def test_an_optional_input_has_its_default_only_if_the_operation_did_not_succeed():
    step = last("{name: b, dagRef: take, params: {x: {ref: ops.a, value: outputs.text}}}")

    def without_text(status):
        missing = {alias: "it has no text" for alias, found in step.references.items() if found.name}
        values = values_for(step, text=None, status=status).model_copy(update={"missing": missing})
        return reader.instantiate_step(step, values).operation

    assert script(without_text("skipped")) == "take usual"
    assert "it has no text" in refusal(without_text, "succeeded")[0]


@pytest.mark.parametrize(
    "condition", ["'{{ s > 0.5 and size == 5 }}'", "s > 0.5", "'{{ ops.a.outputs.score > dag.inputs.size / 10 }}'"]
)
def test_a_condition_sees_the_operations_params_and_references(condition):
    given = "{s: {ref: ops.a, value: outputs.score, contextOnly: true}}"
    step = last(f"{{name: b, dagRef: take, params: {given}, conditions: {condition}}}")

    assert [reader.holds(step.when, values_for(step, score=score)) for score in (0.9, 0.1, "NaN")] == [1, 0, 0]


def test_the_dag_passes_its_settings_down_and_an_operations_own_win():
    rest = "  environment: {nodeSelector: {a: dag, b: dag}}\n  connections: [data]\ntermination: {timeout: 9}\n"
    spec = last("{name: b, dagRef: make, runPatch: {environment: {nodeSelector: {b: own}}}}", rest=rest).child.operation

    assert spec.roles[0].default.node_selector == {"a": "dag", "b": "own"}
    assert (spec.environment.connections, spec.termination.timeout) == (["data"], 9)


@pytest.mark.parametrize(
    ("own", "rest", "expected"),
    [
        ("null", "", CachePolicy(is_implied=True)),
        ("{ttl: 60}", "", CachePolicy(ttl=60)),
        ("{disable: true}", "", None),
        ("null", "cache: {disable: true}", None),
        ("{disable: false}", "cache: {disable: true}", CachePolicy()),
    ],
)
def test_the_cache_is_implied_unless_the_operation_or_its_dag_says_otherwise(own, rest, expected):
    step = last(f"{{name: b, dagRef: make, cache: {own}}}", rest=rest)
    assert (step.cache_policy if step.cache else None) == expected


def test_a_cache_outside_a_dag_is_warned_of():
    assert "only an operation of a dag is reused" in str(reading(JOB + "cache: {ttl: 5}", x="a").warnings[0])


def test_a_grid_over_a_dag_runs_the_dag_for_each_point():
    found = dag(
        "{name: b, dagRef: take, params: {x: '{{ size }}'}}",
        rest="matrix: {kind: mapping, values: [{size: 1}, {size: 2}]}",
    )
    assert [script(step.child.operation.steps[1].child.operation) for step in found.operation.steps] == [
        "take 1",
        "take 2",
    ]


def test_a_dag_whose_param_names_an_earlier_run_waits_for_it():
    found = dag(
        "{name: b, dagRef: take, params: {x: {ref: dag, value: inputs.y}}}",
        rest="params: {y: {ref: runs.12, value: outputs.text}}",
    )

    assert found.spec.environment.output_params == {"y": ("experiments.12", "text")}
    spec = reader.instantiate_pipeline(found.spec, {"y": AWKWARD}).steps[1].child.operation
    assert (script(spec), spec.environment.env["POLYAXON_VALUE_1"]) == ('take "${POLYAXON_VALUE_1}"', AWKWARD)


@pytest.mark.parametrize(
    ("operation", "expected"),
    [
        ("{name: a, dagRef: make}", "another operation is named a"),
        ("{name: b, dagRef: mak}", "the dag has no component 'mak'; did you mean make?"),
        ("{name: b, dagRef: make, dependencies: [b]}", "the steps form a cycle: b needs b"),
        ("{name: b, dagRef: make, dependencies: [z]}", "there is no step z"),
        ("{name: b, dagRef: take, params: {x: {ref: ops.z, value: outputs.text}}}", "there is no step z"),
        (
            "{name: b, dagRef: take, params: {x: {ref: ops.a, value: outputs.txt}}}",
            "a declares no output txt; did you mean text?",
        ),
        (
            "{name: b, dagRef: take, params: {x: {ref: ops.a, value: outputs.score}}}",
            "has the type float, but this input takes str",
        ),
        ("{name: b, dagRef: take, params: {x: {ref: ops.a, value: artifacts.a/../../b}}}", "not within the outputs"),
        ("{name: b, dagRef: take, params: {x: {ref: dag, value: inputs.sise}}}", "did you mean size?"),
        ("{name: b, dagRef: take, params: {x: {ref: dag, value: outputs.y}}}", "a dag has no outputs of its own"),
        ("{name: b, dagRef: take, params: {x: {ref: job.a, value: outputs.y}}}", "is not a reference"),
        ("{name: b, dagRef: make, conditions: '{{ nope == 1 }}'}", "nope is not defined"),
        ("{name: b, dagRef: make, conditions: '{{ size }} > 1'}", "neither true nor false"),
        ("{name: b, dagRef: make, trigger: always}", "'always' is not allowed here"),
        ("{name: b, dagRef: make, joins: [{query: x}]}", "joins are not supported"),
        (
            "{name: b, dagRef: make, events: [{ref: ops.a, kinds: [run_status_running]}]}",
            "the event run_status_running is not",
        ),
        ("{name: b, dagRef: make, schedule: {kind: cron, cron: '* * * * *'}}", "a step cannot have a schedule"),
        ("{name: b, cmd: serve, ports: [80]}", "cannot be a step"),
        ("{name: b, run: {kind: dag, operations: []}}", "the dag has no operations"),
        ("{name: b, dagRef: make, dependecies: [a]}", "unknown key"),
        ("just text", "is not a component"),
    ],
)
def test_a_mistake_is_refused_at_its_line(operation, expected):
    [problem] = refusal(dag, operation)
    assert problem.startswith("f.yaml:14: run.operations[1]")
    assert expected in problem


def test_components_that_contain_themselves_are_refused():
    files = {"f.yaml": (text := "kind: component\nrun: {kind: dag, operations: [{name: a, pathRef: f.yaml}]}")}
    assert "cycle" in refusal(reading, text, files)[0]


@pytest.mark.slow
@pytest.mark.parametrize(
    "uses", [{"env": dict.fromkeys(map("V{}".format, range(2000)), "x")}, {"cmd": "{{ ops.a.globals.uuid }}" * 20_000}]
)
def test_a_large_component_that_many_operations_use_runs_into_a_limit(uses):
    operations = [{"name": "a", "cmd": "go"}, *({"name": f"n{n}", "dagRef": "big"} for n in range(1000))]
    run = {"kind": "dag", "components": [{"name": "big", "cmd": "go", **uses}], "operations": operations}

    assert "the templates loop or grow too much" in refusal(reading, json.dumps({"kind": "component", "run": run}))[-1]


def test_the_sweep_section_reaches_a_scheduled_matrix():
    rest = "matrix: {kind: mapping, values: [{x: a}, {x: b}]}\nschedule: {kind: cron, cron: '@daily'}\n"
    assert reading(JOB + rest + "sweep: {concurrency: 2}").operation.child.operation.search.concurrency == 2


def test_a_key_of_a_dags_operation_is_refused_outside_one():
    assert "only an operation within a dag has dependencies" in refusal(reading, JOB + "dependencies: [a]", x="a")[0]


START = datetime(2030, 1, 31, 12, tzinfo=UTC)


@pytest.mark.parametrize(
    ("section", "expected"),
    [
        ("{kind: cron, cron: '0 2 * * *', maxRuns: 3}", {"cron": "0 2 * * *", "count": 3, "overlap": "allow"}),
        ("{kind: interval, frequency: 120, dependsOnPast: true}", {"every": 120, "overlap": "wait"}),
        (
            "{kind: interval, frequency: '01:00:00', endAt: '2030-01-31 12:00'}",
            {"every": 3600, "end": START, "overlap": "allow"},
        ),
        ("{kind: datetime, start_at: '2030-01-31T14:00:00+02:00'}", {"at": START}),
    ],
)
def test_each_kind_of_schedule(section, expected):
    schedule = reading(f"{JOB}schedule: {section}", x="a").operation

    assert schedule.timetable.model_dump(exclude_defaults=True) == expected
    assert script(schedule.child.operation) == "take a"


@pytest.mark.parametrize(
    ("section", "expected"),
    [
        ("{kind: cron, cron: often}", "schedule.cron: 'often' does not have five fields"),
        ("{kind: interval, frequency: daily}", "schedule.frequency: 'daily' is not a frequency"),
        ("{kind: interval, frequency: 0}", "schedule.frequency: this is too short"),
        ("{kind: datetime}", "schedule.startAt: missing"),
        ("{kind: weekly}", "schedule.kind: 'weekly' is not allowed"),
        ("{kind: cron, cron: '@daily', startAt: 2031-01-01, endAt: 2030-01-01}", "schedule.endAt: this is before"),
        ("nightly", "schedule: this is not a map"),
    ],
)
def test_a_faulty_schedule_is_refused(section, expected):
    assert refusal(reading, f"{JOB}schedule: {section}", x="a")[0].startswith(f"f.yaml:4: {expected}")


def test_an_operation_is_the_file_of_a_step_in_a_pipeline_of_version_1():
    text = """
        version: 1
        kind: pipeline
        steps:
          a: {run: {cmd: make}}
          b: {file: sub/op.yaml, params: {x: "{{ steps.a.outputs.text }}"}}
    """
    files = {"sub/op.yaml": "kind: operation\npathRef: job.yaml", "sub/job.yaml": JOB}
    step = reading(text, files).operation.steps[1]

    spec = bound(step, text=AWKWARD)
    assert (step.folder, script(spec)) == ("sub", 'take "${POLYAXON_VALUE_1}"')
    assert spec.environment.env["POLYAXON_VALUE_1"] == AWKWARD


def test_a_cache_that_is_asked_for_on_a_matrix_is_said_to_be_for_the_whole():
    matrix = "matrix: {kind: mapping, values: [{x: a}, {x: b}]}"
    [warning] = dag(f"{{name: b, dagRef: take, {matrix}, cache: {{disable: false}}}}").warnings

    assert "f.yaml:14: " in str(warning)
    assert "reused only as a whole" in str(warning)
    assert not dag(f"{{name: b, dagRef: take, {matrix}}}").warnings
