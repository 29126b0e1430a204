"""Lets another dialect's reader check a part of the file, which has been put into that dialect's shape."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace

from polyaxon.formats.core.report import Cursor, ProblemReport
from polyaxon.formats.core.tree import Node
from polyaxon.spec.problems import InvalidSpec

Renames = Sequence[tuple[str, str | Callable[[re.Match[str]], str]]]


@contextmanager
def relayed(node: Node, at: Cursor, renames: Renames = (), *, as_blockers: bool = False) -> Iterator[Cursor]:
    """Yields a cursor at the tree, whose problems go to the file's report, under `at` and with their keys renamed."""
    scratch, report = ProblemReport(), at.report
    with suppress(InvalidSpec):  # its problems are in the report
        yield Cursor(node, scratch)
    start = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in at.path)
    errors = report.blockers if as_blockers else report.errors
    lists = ((scratch.warnings, report.warnings), (scratch.blockers, report.blockers), (scratch.errors, errors))
    for found, target in lists:
        for problem in found:
            path = f".{problem.path}" if problem.path else ""
            for pattern, replacement in renames:
                path = re.sub(pattern, replacement, path)
            if (moved := replace(problem, path=(start + path).removeprefix(".") or None)) not in target:
                report.include(target, moved)


def tree(value: object, at: Cursor) -> Node:
    """Returns the tree of maps and lists that hold nodes and text. What is new has the line of `at`."""
    match value:
        case Node():
            return value
        case dict():
            return Node({key: tree(item, at) for key, item in value.items()}, at.node.place)
        case list():
            return Node([tree(item, at) for item in value], at.node.place)
    return Node(str(value), at.node.place)
