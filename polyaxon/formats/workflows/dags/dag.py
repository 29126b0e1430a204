"""Reads a dag as a Pipeline: its own params, each operation, and then the graph."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from polyaxon.formats.core.limits import MAX_STEPS
from polyaxon.formats.core.reading import Given, Reading
from polyaxon.formats.core.report import Cursor
from polyaxon.formats.core.tree import Node
from polyaxon.formats.core.validation import validate
from polyaxon.formats.polyaxon.v1_1 import init, matrix
from polyaxon.formats.polyaxon.v1_1.jinja import Jinja
from polyaxon.formats.polyaxon.v1_1.params import Param, gather
from polyaxon.formats.polyaxon.v1_1.reader import search_of
from polyaxon.formats.polyaxon.v1_1.translation import name_of, read_top_level, tags_of
from polyaxon.formats.polyaxon.v1_1.values import Params, check_total, given_values
from polyaxon.formats.workflows import children, pipeline
from polyaxon.formats.workflows.dags.operations import OperationReader, without
from polyaxon.formats.workflows.dags.sections import DagSection
from polyaxon.formats.workflows.nesting import Nesting
from polyaxon.formats.workflows.steps import StepReader
from polyaxon.search import algorithms, space
from polyaxon.spec.kinds import Kind
from polyaxon.spec.operation import Pipeline, Step
from polyaxon.spec.placeholders import Placeholder, fill
from polyaxon.spec.workload import Environment, Scheduling, Scope, Workload

GLOBALS = fill(init.GLOBALS, {Placeholder.UUID: Placeholder.PIPELINE_UUID, Placeholder.NAME: Placeholder.PIPELINE_NAME})
"""Those of the dag itself. They are filled in for each of its operations."""


def read(at: Cursor, given: Given, nesting: Nesting) -> Reading:
    """Reads a composed file whose run is a dag. Raises InvalidSpec."""
    jinja = Jinja.within(nesting.budget.sandbox)
    given = replace(given, sandbox=jinja)
    gathered = gather(at, given, matrix.searched(at / "matrix"), jinja)
    if awaited := {name: param.output_of for name, param in gathered.items() if param.output_of}:
        return _awaiting_runs(at, awaited, given, nesting)
    params = Params(gathered, given.scope, GLOBALS, jinja)
    values, file = params.recorded(), read_top_level(without(at, "cache"), params)
    check_total(values, at)
    for name, param in gathered.items():
        if option := next(filter(param.option, ("toEnv", "toInit")), None):
            param.at.warning(f"a dag has no container, so {option} is ignored; set it where an operation takes {name}")
    steps = StepReader([], Node({}), replace(given, params={}, env={}), replace(nesting, depth=nesting.depth + 1))
    if (at / "matrix").is_written:
        found, concurrency = _one_for_each_point(at, gathered, given, steps, nesting)
    else:
        concurrency = _read_own_keys(at / "run", params)
        _check_size(at / "run" / "operations", nesting)
        found = OperationReader(at, params, _scope(params, values), GLOBALS, steps).read_all()
    folders = {reading.code_folder for _, reading in found} - {None}
    if len(folders) > 1:
        (at / "run").error("all operations share one upload, but they mount different folders; name one, on the dag")
    at.report.raise_errors()
    spec = Workload(
        kind=Kind.PIPELINE,
        name=name_of(file),
        description=file.description,
        tags=tags_of(file),
        params=values,
        environment=Environment(env=given.env),
        scheduling=Scheduling(suspended=not file.isApproved),
    )
    concurrency = concurrency or pipeline.DEFAULT_CONCURRENCY
    return Reading(
        Pipeline(steps=[step for step, _ in found], concurrency=concurrency, workload=spec),
        warnings=at.report.in_order(at.report.warnings),
        blockers=at.report.in_order(at.report.blockers),
        given_params=given_values(params, [name for name in given.params if name not in given.scope.unknown]),
        code_folder=next(iter(folders), None),
    )


def _read_own_keys(at: Cursor, params: Params) -> int | None:
    """Checks the keys of a dag's `run`, and returns its concurrency."""
    rendered = params.renderer.section(at.with_keys(["concurrency"]))
    section = validate(DagSection, at.with_node(replace(at.node, value=at.node.entries | rendered.entries)))
    if (at / "earlyStopping").node.value:
        (at / "earlyStopping").warning("this is ignored: operations that do not depend on a failed one always go on")
    return section.concurrency if section else None


def _check_size(operations: Cursor, nesting: Nesting) -> None:
    listed = operations.node.value
    if not (listed and isinstance(listed, list)):
        operations.error("the dag has no operations; write one `- name: NAME` for each, with its component")
        raise operations.report.failure()
    pipeline.check_limits(operations, len(listed), nesting)


def _scope(params: Params, values: dict[str, Any]) -> Scope:
    """Returns what the operations see of the dag's params."""
    unknown = [name for name, param in params.all.items() if name not in values and not param.is_output]
    return Scope(inherited=values | dict.fromkeys(unknown), data=sorted(params.data), unknown=unknown)


def _one_for_each_point(
    at: Cursor, params: Mapping[str, Param], given: Given, steps: StepReader, nesting: Nesting
) -> tuple[list[tuple[Step, Reading]], int | None]:
    """Reads a matrix over a dag, as a step for each point. A dag has no metric that a search could learn from."""
    search, scope = search_of(at, params, given, Jinja.within(given.sandbox))
    if not search or search.algorithm != "grid_search":
        if search or not at.report.errors:
            advice = "write its values out, or move it to one of the dag's operations"
            (at / "matrix").error(
                f"a matrix over a whole dag must be a grid or a mapping that waits for nothing; {advice}"
            )
        raise at.report.failure()
    if (at / "matrix" / "earlyStopping").node.value:
        (at / "matrix" / "earlyStopping").warning("this is ignored, since the matrix is over a whole dag")
    count = min(algorithms.count_trials(search) or 0, MAX_STEPS + 1)
    pipeline.check_limits(at / "matrix", count, nesting)
    body, found = without(at, "matrix", "hooks", "isApproved").node, []
    for number, point in zip(range(count), search.mapping or space.grid(search.axes), strict=False):
        literal = scope.model_copy(update={"literal": [*scope.literal, *point]})
        if read := steps.child(at, body, replace(steps.given, params={**given.params, **point}, scope=literal)):
            found.append((Step(name=f"dag-{number}", child=read[0]), read[1]))
    return found, search.concurrency


def _awaiting_runs(at: Cursor, awaited: dict[str, tuple[str, str]], given: Given, nesting: Nesting) -> Reading:
    """Reads a dag whose params name earlier runs' outputs. It is a preview, until those have succeeded."""
    at.report.raise_errors()
    scope, body = given.scope.with_data(list(awaited)), children.Body(at.node, Node({}), list(at.report.file_order))
    preview = scope.model_copy(update={"unknown": [*scope.unknown, *awaited]})
    reading = read(at, replace(given, scope=preview), nesting)
    template = children.compiled(body, replace(given, params=reading.given_params, scope=scope), nesting)
    runs = list(dict.fromkeys(run for run, _ in awaited.values()))
    environment = Environment(env=given.env, outputs_refs=runs, output_params=awaited)
    spec = reading.spec.model_copy(update={"environment": environment, "template": template})
    return replace(reading, operation=reading.operation.with_workload(spec))
