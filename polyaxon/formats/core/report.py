"""Collects what is wrong with a file, each problem at its line and key."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Self

from polyaxon.formats.core.limits import MAX_PROBLEMS
from polyaxon.formats.core.tree import UNSTORABLE, Node, Place
from polyaxon.spec.messages import nearest
from polyaxon.spec.problems import InvalidSpec, Problem

Path = tuple[str | int, ...]


class ProblemReport:
    def __init__(self, files: Iterable[str] = ()) -> None:
        self.errors: list[Problem] = []
        self.warnings: list[Problem] = []
        self.blockers: list[Problem] = []
        self.file_order: dict[str | None, int] = {name: position for position, name in enumerate(files)}

    def error(self, message: str, place: Place, path: Path = ()) -> None:
        self.add(self.errors, message, place, path)
        self._stop_at_the_limit()

    def include(self, problems: list[Problem], problem: Problem) -> None:
        """Adds a problem from another report to one of its lists."""
        if len(problems) < MAX_PROBLEMS:
            problems.append(problem)
        self._stop_at_the_limit()

    def _stop_at_the_limit(self) -> None:
        if len(self.errors) >= MAX_PROBLEMS:
            last = Problem(f"stopped after {MAX_PROBLEMS} problems; mend these first")
            raise InvalidSpec([*self.in_order(self.errors), last])

    def add(
        self, problems: list[Problem], message: str, place: Place, path: Path, kind: type[Problem] = Problem
    ) -> None:
        if len(problems) >= MAX_PROBLEMS:
            return
        dotted = "".join(f"[{step}]" if isinstance(step, int) else f".{step[:80]}" for step in path).removeprefix(".")
        file = place.file and _one_line(place.file)
        problem = kind(_one_line(message[:1000]), file, place.line, _one_line(dotted) or None)
        if problem not in problems:
            problems.append(problem)

    def raise_errors(self) -> None:
        if self.errors:
            raise self.failure()

    def failure(self) -> InvalidSpec:
        return InvalidSpec(self.in_order(self.errors))

    def in_order(self, problems: list[Problem]) -> list[Problem]:
        return sorted(problems, key=lambda problem: (self.file_order.get(problem.file, -1), problem.line or 0))


@dataclass(frozen=True)
class Cursor:
    """A position in a tree, reached with `/`. A key that is not there has the line of the section that lacks it."""

    node: Node
    report: ProblemReport
    path: Path = ()
    parent: "Cursor | None" = None

    def __truediv__(self, step: str | int) -> "Cursor":
        value = self.node.value
        if isinstance(value, list) and isinstance(step, int) and step < len(value):
            child = value[step]
        else:
            child = self.node.entries.get(str(step)) or Node(None, self.node.place)
        return Cursor(child, self.report, (*self.path, step), self)

    def __iter__(self) -> "Iterator[Cursor]":
        steps = range(len(self.node.value)) if isinstance(self.node.value, list) else self.node.entries
        return (self / step for step in steps)

    @property
    def key(self) -> str:
        return str(self.path[-1])

    @property
    def is_written(self) -> bool:
        return self.node.value is not None or self.node.failed

    @property
    def is_valid(self) -> bool:
        """Whether nothing in or around it has failed, so that its value is what the user meant."""
        return not self._is_within_failure() and not _holds_failure(self.node)

    @property
    def documents(self) -> "list[Cursor]":
        """The other objects of the manifest that it is in. Their paths start with their kind, which each has."""
        if not self.node.documents and self.parent:
            return self.parent.documents
        return [Cursor(node, self.report, (str(node.entries["kind"].value),)) for node in self.node.documents]

    def copied(self) -> Node:
        """Returns a copy of its tree to put elsewhere, of which messages still name the keys that were written."""
        value = self.node.value
        if isinstance(value, dict):
            value = {child.key: child.copied() for child in self}
        elif isinstance(value, list):
            value = [child.copied() for child in self]
        return replace(self.node, value=value, origin=self._written_path)

    def with_node(self, node: Node) -> Self:
        return replace(self, node=node)

    def with_keys(self, keys: Iterable[str]) -> Self:
        wanted = set(keys)
        entries = {key: node for key, node in self.node.entries.items() if key in wanted}
        return self.with_node(Node(entries, self.node.place, documents=self.node.documents))

    def error(self, message: str) -> None:
        if not self._is_within_failure():
            self.report.error(message, self.node.place, self._written_path)

    def refuse(self, message: str) -> None:
        """Reports an error, and marks the value as failed so that it is left out from here on."""
        self.error(message)
        self.node.failed = True

    def warning(self, message: str, kind: type[Problem] = Problem) -> None:
        self.report.add(self.report.warnings, message, self.node.place, self._written_path, kind)

    def blocker(self, message: str, kind: type[Problem] = Problem) -> None:
        self.report.add(self.report.blockers, message, self.node.place, self._written_path, kind)

    @property
    def _written_path(self) -> Path:
        if self.node.origin or not self.parent:
            return self.node.origin or self.path
        return (*self.parent._written_path, *self.path[len(self.parent.path) :])

    def _is_within_failure(self) -> bool:
        return self.node.failed or (self.parent is not None and self.parent._is_within_failure())


def did_you_mean(word: str, candidates: Iterable[str]) -> str | None:
    return f"did you mean {near}?" if (near := nearest(word, candidates)) else None


def one_of(choices: Iterable[str]) -> str:
    *others, last = choices
    return f"{', '.join(others)} or {last}" if others else last


def _holds_failure(node: Node) -> bool:
    return node.failed or any(map(_holds_failure, node.children))


def _one_line(text: str) -> str:
    return UNSTORABLE.sub("\ufffd", " ".join(text.splitlines()))
