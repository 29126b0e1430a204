"""The jobs of an experiment config. Each is computed from its number, so the product is never built."""

import json
import math
import shlex
from bisect import bisect_right
from collections.abc import Sequence
from itertools import accumulate
from typing import Any

Job = dict[str, Any]
Axis = list[Job]
"""Its choices. Each sets one key, or those of a compound key."""
Grid = list[Axis]


class Jobs:
    def __init__(self, grids: Sequence[Grid]) -> None:
        self.grids = [grid for grid in grids if all(grid)]
        self._starts = [0, *accumulate(math.prod(map(len, grid)) for grid in self.grids)]
        self.count = self._starts[-1]

    def __getitem__(self, number: int) -> Job:
        """The first axis changes fastest."""
        which = bisect_right(self._starts, number) - 1
        rest, job = number - self._starts[which], Job()
        for axis in self.grids[which]:
            rest, position = divmod(rest, len(axis))
            job |= axis[position]
        return job

    def varied(self) -> list[str]:
        """The keys in which some jobs differ."""
        values: dict[str, set[str]] = {}
        grids: dict[str, set[int]] = {}
        for number, grid in enumerate(self.grids):
            for key, value in (item for axis in grid for choice in axis for item in choice.items()):
                values.setdefault(key, set()).add(repr(value))
                grids.setdefault(key, set()).add(number)
        return [key for key in values if len(values[key]) > 1 or len(grids[key]) < len(self.grids)]

    def most_bytes(self) -> int:
        """What the largest job takes at most, as arguments or as params."""
        return max((sum(max(map(_bytes, axis)) for axis in grid) for grid in self.grids), default=0)


def arguments(job: Job) -> list[str]:
    given = ((f"--{key}", value) for key, value in job.items() if value is not False)
    return [word for flag, value in given for word in ([flag] if value is True else [flag, str(value)])]


def _bytes(choice: Job) -> int:
    return max(len(shlex.join(arguments(choice)).encode()) + 1, len(json.dumps(choice)))
