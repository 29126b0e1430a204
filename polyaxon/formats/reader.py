"""The way in for every dialect: `read` turns files into an Operation, and `instantiate` makes a sweep's trials."""

from collections.abc import Mapping, Sequence
from functools import reduce
from typing import Any

from polyaxon.formats.caliban import reader as caliban
from polyaxon.formats.core.limits import MAX_FILES
from polyaxon.formats.core.parsing import dump, parse
from polyaxon.formats.core.reading import AcceptedParams, Advice, Dialect, Given, Reading
from polyaxon.formats.core.report import Cursor, ProblemReport
from polyaxon.formats.core.tree import Node, Place, ReadBudget, from_value
from polyaxon.formats.core.validation import validate
from polyaxon.formats.kubernetes import reader as kubernetes
from polyaxon.formats.nni import reader as nni
from polyaxon.formats.polyaxon.v1 import reader as polyaxonfile
from polyaxon.formats.polyaxon.v1.commands import unwrap_commands
from polyaxon.formats.polyaxon.v1.environment import SharedKeys
from polyaxon.formats.polyaxon.v1.merging import merge_files
from polyaxon.spawners.registry import make_plan
from polyaxon.spec.problems import InvalidSpec, Problem, Source
from polyaxon.spec.scalars import shown
from polyaxon.spec.workload import Template, Workload

DIALECTS = {one.name: one for one in (kubernetes.DIALECT, caliban.DIALECT, nni.DIALECT, polyaxonfile.DIALECT)}
"""The dialects by name. The first that recognises a file reads it, and the last takes any."""


def read(
    sources: Sequence[Source],
    params: Mapping[str, Any] | None = None,
    env: Mapping[str, str] | None = None,
    files: Mapping[str, str] | None = None,
) -> Reading:
    """Merges the sources from left to right, and reads them. Raises only InvalidSpec, with every problem."""
    root = _merge(sources)
    return _dialect_of(root).read(root, Given(params or {}, _checked_env(env or {}, root.report), files or {}))


def instantiate(template: Template | None, params: Mapping[str, Any], env: Mapping[str, str]) -> Workload:
    """Makes the workload for these params, without the file. Raises InvalidSpec."""
    if not template:  # the upgrade of an old store could not compile it
        raise InvalidSpec([Problem("this version cannot read its file; `polyaxon check` says why")])
    make = DIALECTS[template.dialect].instantiate
    assert make
    return make(template, Given(AcceptedParams(template.params | dict(params)), dict(env), {}))


def advice_for(spec: Workload) -> Advice:
    return DIALECTS[spec.dialect].advice if spec.dialect else Advice()


def checked_env(env: Mapping[str, str]) -> dict[str, str]:
    """Checks variables as `read` checks those of `--env`. Raises InvalidSpec."""
    checked = _checked_env(env, report := ProblemReport())
    report.raise_errors()
    return checked


def side_files(sources: Sequence[Source]) -> list[str]:
    """Returns the names of the side files that `read` will want, as they are written."""
    root = _merge(sources)
    return _dialect_of(root).side_files(root)


def merged_text(sources: Sequence[Source]) -> str:
    """Returns the text of one file that reads as the sources do together, its templates not yet rendered."""
    root = _merge(sources)
    root.report.raise_errors()
    unwrap_commands(root)
    return dump(root.node)


def summarise(reading: Reading) -> dict[str, Any]:
    """Returns what a file would run, as `polyaxon check` and the API show it."""
    plan = make_plan(reading.spec)
    return {
        "kind": reading.operation.kind.value,
        "framework": reading.spec.framework,
        "replicas": plan.role_counts,
        "total_resources": plan.total_resources.as_json() or None,
        "trials": reading.trials,
        "commands": reading.commands,
        "warnings": [str(problem) for problem in (*reading.blockers, *reading.warnings)],
    }


def _dialect_of(root: Cursor) -> Dialect:
    return next(dialect for dialect in DIALECTS.values() if dialect.recognises(root))


def _merge(sources: Sequence[Source]) -> Cursor:
    if not 1 <= len(sources) <= MAX_FILES:
        raise InvalidSpec([Problem(f"there are {len(sources)} files; give from 1 to {MAX_FILES}")])
    report, budget = ProblemReport(source.name for source in sources), ReadBudget()
    trees: list[Node] = []
    for source in sources:
        tree = parse(source, report, budget)
        if tree is None:
            continue
        if isinstance(tree.value, dict):
            trees.append(tree)
        elif tree.value is not None:
            report.error(f"the file holds {shown(tree.value)}; write `key: value` lines", tree.place)
        elif trees:
            trees.append(Node({}, tree.place))
        else:
            report.error("the file is empty; `polyaxon init` writes one to start from", tree.place)
    if len(trees) < len(sources):
        report.raise_errors()
    return Cursor(reduce(merge_files, trees), report)


def _checked_env(env: Mapping[str, str], report: ProblemReport) -> dict[str, str]:
    at = Cursor(Node(None, Place("--env")), report)
    try:
        checked = validate(SharedKeys, at.with_node(from_value({"env": dict(env)}, at.node.place, ReadBudget())))
    except ValueError as error:
        at.error(str(error))
        return {}
    return checked.env if checked else {}
