"""Reads an experiment config, and expands it into jobs."""

import json
import math
import re
import shlex
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import Any, NamedTuple

from polyaxon.formats.caliban import commented_json
from polyaxon.formats.caliban.commented_json import Map
from polyaxon.formats.core.limits import MAX_DEPTH
from polyaxon.formats.core.report import Cursor, ProblemReport
from polyaxon.formats.core.tree import Node, Place, ReadBudget, from_value
from polyaxon.spec.problems import Problem, Source
from polyaxon.spec.scalars import shown

MAX_JOBS = 5000
_NAME = r"[^\s,\[\]]++"
_KEY = re.compile(rf"{_NAME}|\[\s*+{_NAME}(\s*+,\s*+{_NAME})*\s*+\]")
Job = dict[str, Any]
Axis = list[Job]
"""The choices of one axis. Each sets one key, or all those of a compound key."""
Grid = list[Axis]


class Jobs:
    def __init__(self, grids: Sequence[Grid]) -> None:
        self.grids = [grid for grid in grids if all(grid)]
        self._starts = [0, *accumulate(math.prod(map(len, grid)) for grid in self.grids)]
        self.count = self._starts[-1]

    def __getitem__(self, number: int) -> Job:
        """Computes the job with this number, so the product is never built. The first axis changes fastest."""
        which = bisect_right(self._starts, number) - 1
        rest, job = number - self._starts[which], Job()
        for axis in self.grids[which]:
            rest, position = divmod(rest, len(axis))
            job |= axis[position]
        return job

    def varied(self) -> list[str]:
        """Returns the keys in which some jobs differ."""
        values: dict[str, set[str]] = {}
        grids: dict[str, set[int]] = {}
        for number, grid in enumerate(self.grids):
            for key, value in (item for axis in grid for choice in axis for item in choice.items()):
                values.setdefault(key, set()).add(repr(value))
                grids.setdefault(key, set()).add(number)
        return [key for key in values if len(values[key]) > 1 or len(grids[key]) < len(self.grids)]

    def most_bytes(self) -> int:
        """Returns an upper bound on the size of one job, as arguments or as params."""
        return max((sum(max(map(_bytes, axis)) for axis in grid) for grid in self.grids), default=0)


class Config(NamedTuple):
    jobs: Jobs
    varied: list[str]
    most_bytes: int
    warnings: list[Problem]


def read_config(source: Source) -> Config:
    at = Cursor(Node(None, Place(source.name)), ProblemReport())
    grids = list(_grids(commented_json.load(source), at))
    at.report.raise_errors()
    jobs = Jobs(grids)
    if jobs.count > MAX_JOBS:
        count = f"{jobs.count:,}" if jobs.count < 10**15 else "countless"
        at.error(f"this expands to {count} jobs, and one submission holds {MAX_JOBS:,}; split it")
        raise at.report.failure()
    return Config(jobs, jobs.varied(), jobs.most_bytes(), at.report.warnings)


def arguments(job: Job) -> list[str]:
    given = ((f"--{key}", value) for key, value in job.items() if value is not False)
    return [word for flag, value in given for word in ([flag] if value is True else [flag, str(value)])]


def _grids(written: Any, at: Cursor) -> Iterator[Grid]:
    if isinstance(written, Map):
        yield list(_axes(written, at))
    elif isinstance(written, list) and len(at.path) < MAX_DEPTH:
        for position, item in enumerate(written):
            yield from _grids(item, at / position)
    else:
        at.error(f'{shown(written)} is not a map; write one such as {{"epochs": [2, 3]}}, or a list of them')


def _axes(written: Map, section: Cursor) -> Iterator[Axis]:
    seen: set[str] = set()
    for key, value in written.items():
        at = (section / key).with_node(Node(None, Place(section.node.place.file, written.lines[key][-1])))
        names = re.findall(_NAME, key)
        if len(written.lines[key]) > 1 or seen.intersection(names) or len(set(names)) < len(names):
            at.warning("this sets a key a second time; as in Caliban, the last value holds")
        seen.update(names)
        try:
            axis = _axis(key, names, value)
        except ValueError as error:
            at.error(str(error))
            continue
        if not axis:
            at.warning("the list is empty, so this map gives no job")
        yield axis


def _axis(key: str, names: list[str], value: Any) -> Axis:
    if not _KEY.fullmatch(key):
        raise ValueError(f"{shown(key)} is not a key; use no spaces, commas or brackets, or tie keys as in [a,b]")
    _check(key)
    if not key.startswith("["):
        rows = [[item] for item in (value if isinstance(value, list) else [value])]
    else:
        is_table = isinstance(value, list) and (not value or isinstance(value[0], list))
        rows = value if is_table else [value]
    for row in rows:
        if not isinstance(row, list) or len(row) != len(names):
            found = f"a list of {len(row)}" if isinstance(row, list) else shown(row)
            raise ValueError(f"{found} does not fit this key; write a list of {len(names)}, or a list of such lists")
        for item in row:
            _check(item)
    return [dict(zip(names, row, strict=True)) for row in rows]


def _check(value: Any) -> None:
    """Raises ValueError unless the value can be both an argument and a param."""
    if value is None or isinstance(value, dict):
        what = "null" if value is None else "a map"
        raise ValueError(f"{what} cannot be an argument; write text, a number, true, or false to leave the flag out")
    from_value(value, Place(), ReadBudget())
    try:
        json.dumps(value, allow_nan=False)
    except ValueError:
        raise ValueError(f"{shown(value)} is not finite; put the number in quotes") from None


def _bytes(choice: Job) -> int:
    return max(len(shlex.join(arguments(choice)).encode()) + 1, len(json.dumps(choice)))
