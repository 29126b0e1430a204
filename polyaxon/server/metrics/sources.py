"""The sources of points, as bits. One point may have come from several, and the lowest is the most direct."""

import operator
from collections.abc import Iterable
from functools import reduce

COUNTED = 1
"""This is no source. It says that the script gave no step, so the point has the next in line."""
TRACKING, MLFLOW, WANDB, CSV, EVENTS = 2, 4, 8, 16, 32
COLLECTED = 64
"""From the log or the file that a workload names as its `metric_source`."""

NAMED = TRACKING | MLFLOW | COLLECTED
"""Those whose metrics keep their names, since a script can read them back or a file has declared them."""
BY_NAME = {"tracking": TRACKING, "wandb": WANDB, "csv": CSV, "events": EVENTS, "collected": COLLECTED}
"""The values of a spool record's `via`."""


def are_apart(some: int, others: int) -> bool:
    return not some & others & ~COUNTED


def most_direct(some: int) -> int:
    some &= ~COUNTED
    return some & -some


def in_all(each: Iterable[int]) -> int:
    """Returns the sources that every one of some points has."""
    return reduce(operator.and_, set(each))
