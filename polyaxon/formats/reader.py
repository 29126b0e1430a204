"""The way in for every dialect: texts to a Reading."""

from collections.abc import Mapping, Sequence
from functools import reduce
from typing import Any

from polyaxon.formats.caliban import reader as caliban
from polyaxon.formats.core.dumping import dump
from polyaxon.formats.core.limits import MAX_FILES
from polyaxon.formats.core.parsing import parse
from polyaxon.formats.core.reading import Given, Reading, Source
from polyaxon.formats.core.report import Cursor, ProblemReport
from polyaxon.formats.core.tree import Allowance, Node, Place, from_value
from polyaxon.formats.core.validation import validate
from polyaxon.formats.kubernetes.kubeflow import reader as kubeflow
from polyaxon.formats.nni import reader as nni
from polyaxon.formats.polyaxon.v1.commands import unwrap_commands
from polyaxon.formats.polyaxon.v1.environment import SharedKeys
from polyaxon.formats.polyaxon.v1.generations import merge_files
from polyaxon.formats.polyaxon.v1.reader import read_polyaxonfile
from polyaxon.spec.problems import InvalidSpec, Problem
from polyaxon.spec.scalars import shown

DIALECTS = [(dialect.recognises, dialect.read) for dialect in (kubeflow, caliban, nni)]


def read(
    sources: Sequence[Source],
    params: Mapping[str, Any] | None = None,
    env: Mapping[str, str] | None = None,
    files: Mapping[str, str] | None = None,
) -> Reading:
    """Merges the sources from left to right. Raises InvalidSpec, with every problem, and nothing else."""
    root = _merge(sources)
    reader = next((reader for recognises, reader in DIALECTS if recognises(root)), read_polyaxonfile)
    return reader(root, Given(params or {}, _checked_env(env or {}, root.report), files or {}))


def checked_env(env: Mapping[str, str]) -> dict[str, str]:
    """Checks variables as `read` checks those of `--env`. Raises InvalidSpec."""
    checked = _checked_env(env, report := ProblemReport())
    report.raise_errors()
    return checked


def side_files(sources: Sequence[Source]) -> list[str]:
    """The names of the files that `read` will want, as they are written."""
    root = _merge(sources)
    return next((dialect.side_files(root) for dialect in (caliban, nni) if dialect.recognises(root)), [])


def merged_text(sources: Sequence[Source]) -> str:
    """One file that reads as the sources do together, its templates not yet rendered."""
    root = _merge(sources)
    root.report.raise_errors()
    unwrap_commands(root)
    return dump(root.node)


def _merge(sources: Sequence[Source]) -> Cursor:
    if not 1 <= len(sources) <= MAX_FILES:
        raise InvalidSpec([Problem(f"there are {len(sources)} files; give from 1 to {MAX_FILES}")])
    report, allowance = ProblemReport(source.name for source in sources), Allowance()
    trees: list[Node] = []
    for source in sources:
        tree = parse(source, report, allowance)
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
        checked = validate(SharedKeys, at.holding(from_value({"env": dict(env)}, at.node.place, Allowance())))
    except ValueError as error:
        at.error(str(error))
        return {}
    return checked.env if checked else {}
