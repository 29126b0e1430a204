"""Reads a polyaxonfile of the kind pipeline: its params, each step, and then the graph."""

import graphlib
import heapq
import re
from collections.abc import Mapping
from dataclasses import replace

from polyaxon.formats.core.limits import MAX_NESTING, MAX_STEPS
from polyaxon.formats.core.reading import Given, Reading
from polyaxon.formats.core.report import Cursor
from polyaxon.formats.core.tree import Node
from polyaxon.formats.core.validation import validate
from polyaxon.formats.polyaxon.v1 import sections
from polyaxon.formats.polyaxon.v1.params import Params, check_declared, check_names, gather_sources, output_params
from polyaxon.formats.polyaxon.v1.reader import read_head, within_limits
from polyaxon.formats.polyaxon.v1.rendering import Usage
from polyaxon.formats.polyaxon.v1.sections import Polyaxonfile
from polyaxon.formats.workflows import children
from polyaxon.formats.workflows.nesting import Nesting
from polyaxon.formats.workflows.steps import StepReader
from polyaxon.spec.kinds import Kind
from polyaxon.spec.operation import Pipeline, Reference, Step
from polyaxon.spec.workload import Build, Environment, Scheduling, Scope, Workload

DEFAULT_CONCURRENCY = 32
DEFAULTS = ("logging", "environment", "termination", "scheduling", "working_folder", "build")
"""The sections that a pipeline passes on to its steps."""
STEP_NAME = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_-]{0,63}")


def recognises(at: Cursor) -> bool:
    return str((at / "kind").node.value).strip().lower() == Kind.PIPELINE and "apiVersion" not in at.node.entries


def read(at: Cursor, given: Given, nesting: Nesting) -> Reading:
    sections.refuse_other_languages(at)
    if "ops" in at.node.entries:
        (at / "ops").error("write each op under `steps:`, by its name, with `needs` for its dependencies")
        raise at.report.failure()
    head, sandbox = read_head(at), nesting.budget.sandbox
    sections.check_keys(Kind.PIPELINE, at)
    with within_limits(at):
        sources = gather_sources(head, at, replace(given, sandbox=sandbox))
        check_declared(sources, {}, at)
        params = Params(sources, {}, sandbox)
        values = params.values()
        check_names(sources, {}, params)
        if output_params(values, params.data):
            return _awaiting_runs(at, params, given, nesting)
        _check_size(at / "steps", nesting)
        own = at.with_node(params.renderer.render(at.with_keys(["name", "tags", "concurrency", "scheduling"])))
        file = validate(Polyaxonfile, own) or Polyaxonfile()
        defaults = Node({key: (at / key).node for key in DEFAULTS if (at / key).is_written and (at / key).is_valid})
        for_steps = Given({}, {}, given.files, _scope(params, given.scope), sandbox)
        reader = StepReader((at / "steps").node.entries, defaults, for_steps, replace(nesting, depth=nesting.depth + 1))
        steps = {entry.key: step for entry in at / "steps" if (step := reader.read(entry))}
    order = in_order(reader.edges)
    check_references(reader.references, steps)
    if not at.report.errors:
        own_usage = Usage([node for key, node in at.node.entries.items() if key != "steps"], sandbox)
        for name, param in sources.given.items():
            if name in values and not sources.has(name) and name not in reader.used_params and not own_usage.uses(name):
                advice = f'write `{name}: "{{{{ {name} }}}}"` in the params of each that should'
                param.error(f"no step takes {name} from the pipeline; {advice}")
    build = _revision(steps, at / "steps")
    at.report.raise_errors()
    spec = Workload(
        kind=Kind.PIPELINE,
        name=file.name,
        description=head.description,
        tags=list(dict.fromkeys(file.tags)),
        params=values,
        build=build,
        environment=Environment(env=given.env),
        scheduling=Scheduling(priority=file.scheduling.priority or 0),
    )
    concurrency = file.concurrency or DEFAULT_CONCURRENCY
    return Reading(
        Pipeline(steps=[steps[name] for name in order], concurrency=concurrency, workload=spec),
        warnings=at.report.in_order(at.report.warnings),
        blockers=at.report.in_order(at.report.blockers),
        given_params=params.given(),
    )


def _awaiting_runs(at: Cursor, params: Params, given: Given, nesting: Nesting) -> Reading:
    """Reads a pipeline whose params name earlier runs' outputs. It is a preview, until those have succeeded."""
    at.report.raise_errors()
    awaited = output_params(values := params.values(), params.data)
    scope, typed = given.scope.with_data(list(awaited)), params.given()
    body = children.Body(at.node, Node({}), list(at.report.file_order))
    template = children.compiled(body, replace(given, params=typed, scope=scope), nesting)
    reading = read(at, replace(given, scope=scope.model_copy(update={"unknown": [*scope.unknown, *awaited]})), nesting)
    runs = list(dict.fromkeys(run for run, _ in awaited.values()))
    environment = Environment(env=given.env, outputs_refs=runs, output_params=awaited)
    spec = reading.spec.model_copy(update={"params": values, "environment": environment, "template": template})
    return replace(reading, operation=reading.operation.with_workload(spec), given_params=typed)


def check_limits(steps: Cursor, count: int, nesting: Nesting) -> None:
    """Counts a pipeline's steps, and raises InvalidSpec at once if they are too many or too deep."""
    nesting.budget.steps -= count
    if nesting.depth >= MAX_NESTING:
        steps.error(f"pipelines are nested over {MAX_NESTING} deep; check that no file is a step of itself")
    elif nesting.budget.steps < 0:
        steps.error(f"with those of inner pipelines, there are over {MAX_STEPS:,} steps; use for_each for those alike")
    else:
        return
    raise steps.report.failure()


def _check_size(steps: Cursor, nesting: Nesting) -> None:
    """Raises InvalidSpec at once unless there are steps to read, within the limits."""
    check_limits(steps, len(steps.node.entries), nesting)
    if steps.is_written and not steps.node.entries:
        steps.error("write each step under its name, as in `prepare: {run: {cmd: python prepare.py}}`")
    elif steps.is_written:
        for entry in steps:
            if not STEP_NAME.fullmatch(entry.key):
                entry.refuse("this cannot name a step; use up to 64 letters, digits, `-` and `_`")
        return
    raise steps.report.failure()


def _scope(params: Params, outer: Scope) -> Scope:
    """Returns what the steps see: the pipeline's params, and the due time of its schedule."""
    values = {name: value for name, value in outer.values.items() if name == "schedule"}
    return Scope(
        inherited=params.values() | dict.fromkeys(params.unknown),
        values=values,
        data=sorted(params.data),
        unknown=[*params.unknown, *(name for name in outer.unknown if name in values)],
    )


def in_order(edges: Mapping[str, Mapping[str, Cursor]]) -> list[str]:
    """Returns the steps, each after those that it needs and otherwise as they are written. Reports a cycle."""
    sorter, positions = graphlib.TopologicalSorter(edges), {name: index for index, name in enumerate(edges)}
    try:
        sorter.prepare()
    except graphlib.CycleError as error:
        cycle = error.args[1][::-1]
        chain = " needs ".join(cycle if len(cycle) <= 12 else [*cycle[:5], "...", *cycle[-5:]])
        edges[cycle[0]][cycle[1]].error(f"the steps form a cycle: {chain}; remove one of these needs or references")
        return []
    order: list[str] = []
    ready: list[tuple[int, str]] = []
    while sorter.is_active():
        for name in sorter.get_ready():
            heapq.heappush(ready, (positions[name], name))
        order.append(heapq.heappop(ready)[1])
        sorter.done(order[-1])
    return order


def check_references(references: Mapping[Reference, Cursor], steps: Mapping[str, Step]) -> None:
    for reference, at in references.items():
        if reference.field != "outputs" or reference.step not in steps:
            continue
        operation, name = steps[reference.step].child.operation, reference.name
        while isinstance(operation, Pipeline):
            inner, (head, _, name) = {one.name: one for one in operation.steps}, name.partition(".")
            if head not in inner:
                example = f"steps.{reference.step}.outputs.{next(iter(inner))}.NAME"
                at.error(f"{reference}: a pipeline's outputs begin with one of its steps, as in {example}")
                break
            operation = inner[head].child.operation
        if operation.search and not operation.search.objective:
            at.error(f"{reference} means the best trial, but that sweep names no `metric` to choose it by")


def _revision(steps: Mapping[str, Step], at: Cursor) -> Build:
    """Returns the commit or the branch of the one snapshot that all steps share."""
    builds = {name: step.child.operation.workload.build for name, step in steps.items()}
    named = {(build.commit, build.branch): name for name, build in builds.items() if build.commit or build.branch}
    if len(named) > 1:
        first, second, *_ = named.values()
        (at / second).error(f"all steps share one snapshot of the code, but this names another revision than {first}")
    commit, branch = next(iter(named), (None, None))
    return Build(commit=commit, branch=branch)
