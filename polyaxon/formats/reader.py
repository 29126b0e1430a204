"""The way in for every dialect: `read` turns files into an Operation, and the rest make its children from templates."""

from collections.abc import Callable, Mapping, Sequence
from datetime import datetime
from typing import Any

from polyaxon.formats.caliban import reader as caliban
from polyaxon.formats.core import run_flags, sweep_section
from polyaxon.formats.core.limits import MAX_PIPELINE_WORK
from polyaxon.formats.core.parsing import dump
from polyaxon.formats.core.reading import AcceptedParams, Advice, Dialect, Given, Reading
from polyaxon.formats.core.report import Cursor, ProblemReport
from polyaxon.formats.core.templates import Sandbox
from polyaxon.formats.core.tree import Node, Place, ReadBudget, from_value
from polyaxon.formats.core.validation import validate
from polyaxon.formats.kubernetes import reader as kubernetes
from polyaxon.formats.nni import reader as nni
from polyaxon.formats.polyaxon.v1 import reader as polyaxonfile
from polyaxon.formats.polyaxon.v1.commands import unwrap_commands
from polyaxon.formats.polyaxon.v1.environment import SharedKeys
from polyaxon.formats.polyaxon.v1.merging import merge_sources
from polyaxon.formats.polyaxon.v1_1 import reader as components
from polyaxon.formats.wandb import reader as wandb
from polyaxon.formats.workflows import children, expressions, pipeline, references, schedule
from polyaxon.formats.workflows.dags import conditions
from polyaxon.formats.workflows.dags import reader as dags
from polyaxon.formats.workflows.nesting import Nesting, files_of_steps
from polyaxon.formats.workflows.steps import ITEM
from polyaxon.spec.operation import Child, Expression, Pipeline, Schedule, Step
from polyaxon.spec.problems import InvalidSpec, Problem, Source
from polyaxon.spec.workload import Scope, Template, Workload

DIALECTS = {
    one.name: one
    for one in (
        wandb.DIALECT,
        kubernetes.DIALECT,
        caliban.DIALECT,
        nni.DIALECT,
        components.DIALECT,
        polyaxonfile.DIALECT,
    )
}
"""The dialects by name. The first that recognises a file reads it, and the last takes any."""


def read(
    sources: Sequence[Source],
    params: Mapping[str, Any] | None = None,
    env: Mapping[str, str] | None = None,
    files: Mapping[str, str] | None = None,
) -> Reading:
    """Merges the sources from left to right, and reads them. Raises only InvalidSpec, with every problem."""
    root = merge_sources(sources)
    return _read(root, Given(params or {}, _checked_env(env or {}, root.report), files or {}), _nesting())


def instantiate(template: Template | None, params: Mapping[str, Any], env: Mapping[str, str]) -> Workload:
    """Makes the workload for these params, without the file. Raises InvalidSpec."""
    if not template:  # the upgrade of an old store could not compile it
        raise InvalidSpec([Problem("this version cannot read its file; `polyaxon check` says why")])
    make = DIALECTS[template.dialect].instantiate
    assert make
    return make(
        template, Given(AcceptedParams(template.params | dict(params)), template.env | dict(env), {}, template.scope)
    )


def instantiate_step(step: Step, values: Scope) -> Child:
    """Returns what a step runs, given its references' values. Raises InvalidSpec."""
    return children.instantiate(step.child.template, values, _nesting()) if step.child.template else step.child


def instantiate_pipeline(spec: Workload, values: Mapping[str, Any]) -> Pipeline:
    """Returns a pipeline with the values of the earlier runs that its params name. Raises InvalidSpec."""
    assert spec.template
    template = spec.template.model_copy(update={"params": spec.template.params | dict(values)})
    operation = children.instantiate(template, Scope(missing=template.scope.missing), _nesting()).operation
    assert isinstance(operation, Pipeline)
    return operation


def instantiate_firing(operation: Schedule, due_at: datetime, number: int) -> Child:
    """Returns what a schedule runs at a due time. Raises InvalidSpec."""
    child, values = operation.child, schedule.values_at(operation.timetable.local(due_at), number)
    return children.instantiate(child.template, values, _nesting()) if child.template else child


def as_written(message: str, step: Step) -> str:
    """Words a message about a step's templates with the references that its file has."""
    return references.as_written(message, step.references)


def with_item(values: Scope, item: Any, *, is_data: bool) -> Scope:
    return values.model_copy(update={"inherited": {ITEM: item}, "data": [*values.data, *[ITEM] * is_data]})


def is_for_each_item(condition: Expression | None) -> bool:
    return condition is not None and ITEM in condition.template.scope.inherited


def holds(condition: Expression, values: Scope) -> bool:
    """Evaluates a step's `when`. Raises InvalidSpec."""
    if condition.template.dialect == components.DIALECT.name:
        return conditions.holds(condition.template, values)
    at, scope = expressions.load(condition.template, values)
    result = expressions.holds(at, scope, Sandbox())
    at.report.raise_errors()
    return result


def items(for_each: Expression, values: Scope) -> tuple[list[Any], bool]:
    """Evaluates a step's `for_each`, and says whether the items came from a run. Raises InvalidSpec."""
    at, scope = expressions.load(for_each.template, values)
    result = expressions.items(at, scope, Sandbox(MAX_PIPELINE_WORK))
    at.report.raise_errors()
    return result


def advice_for(spec: Workload) -> Advice:
    return DIALECTS[spec.dialect].advice if spec.dialect else Advice()


def checked_env(env: Mapping[str, str]) -> dict[str, str]:
    """Checks variables as `read` checks those of `--env`. Raises InvalidSpec."""
    checked = _checked_env(env, report := ProblemReport())
    report.raise_errors()
    return checked


def side_files(sources: Sequence[Source], load: Callable[[str], str | None]) -> dict[str, str]:
    """Returns the side files that `read` will want. `load` gives a text by its path from the first file's folder."""
    root = merge_sources(sources)
    own = _dialect_of(root).load_side_files(root, load)
    return own | (_nesting().gather(files_of_steps(root), load) if pipeline.recognises(root) else {})


def with_flags(sources: Sequence[Source], flags: Mapping[str, Any]) -> list[Source]:
    """Adds the file that stands for the flags that are set, such as `concurrency` or `image`. Raises InvalidSpec."""
    if not (flags := {flag: value for flag, value in flags.items() if value not in (None, ())}):
        return list(sources)
    root = merge_sources(sources)
    fit = {"takes_sections": _dialect_of(root).takes_sections, "is_pipeline": pipeline.recognises(root)}
    return [*sources, run_flags.as_source(flags, root, **fit)]


def merged_text(sources: Sequence[Source], files: Mapping[str, str] | None = None) -> str:
    """Returns the text of one file that reads as the sources do together, its templates not yet rendered."""
    root = merge_sources(sources)
    root.report.raise_errors()
    if components.DIALECT.recognises(root):
        rest = root.with_keys(root.node.entries.keys() - {sweep_section.KEY})
        return components.merged_text(rest, files or {}) + sweep_section.as_text(root)
    unwrap_commands(root)
    return dump(root.node)


def _read(root: Cursor, given: Given, nesting: Nesting) -> Reading:
    if _dialect_of(root) is components.DIALECT:
        return dags.read(root, given, nesting)
    for workflow in (schedule, pipeline):
        if workflow.recognises(root):
            reading: Reading = workflow.read(root, given, nesting)
            return reading
    return sweep_section.read_around(root, lambda rest: _dialect_of(root).read(rest, given))


def _nesting() -> Nesting:
    return Nesting(_read, _dialect_of)


def _dialect_of(root: Cursor) -> Dialect:
    return next(dialect for dialect in DIALECTS.values() if dialect.recognises(root))


def _checked_env(env: Mapping[str, str], report: ProblemReport) -> dict[str, str]:
    at = Cursor(Node(None, Place("--env")), report)
    try:
        checked = validate(SharedKeys, at.with_node(from_value({"env": dict(env)}, at.node.place, ReadBudget())))
    except ValueError as error:
        at.error(str(error))
        return {}
    return checked.env if checked else {}
