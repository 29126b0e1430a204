"""A user's file, and the mistakes in it, each with the place where it stands."""

from collections.abc import Iterable
from dataclasses import dataclass


@dataclass(frozen=True)
class Source:
    name: str
    text: str


@dataclass(frozen=True)
class Problem:
    message: str
    file: str | None = None
    line: int | None = None
    path: str | None = None

    def __str__(self) -> str:
        place = f"{self.file}:{self.line}" if self.file and self.line else self.file
        return ": ".join(part for part in (place, self.path, self.message) if part)


class NoEnd(Problem):
    """Says that a sweep has no limit on trials or time. A `sweep` section that gives it one takes this back."""


class InvalidSpec(Exception):
    """The error for an invalid file. It holds every problem found, so that one round of edits mends the file."""

    def __init__(self, problems: Iterable[Problem]) -> None:
        self.problems = list(problems)
        super().__init__("\n".join(map(str, self.problems)))
