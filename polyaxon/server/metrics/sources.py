"""The sources of points, as bits. One point may have come from several, and the lowest is the most direct."""

import operator
from collections.abc import Iterable
from functools import reduce

COUNTED = 1
"""This is no source. It says that the script gave no step, so the point has the next in line."""
TRACKING, MLFLOW, WANDB, CSV, EVENTS = 2, 4, 8, 16, 32

NAMED = TRACKING | MLFLOW
"""Those through which a script can read its metrics back, which so keep their names."""
BY_NAME = {"tracking": TRACKING, "wandb": WANDB, "csv": CSV, "events": EVENTS}
"""The values of a spool record's `via`."""


def are_apart(some: int, others: int) -> bool:
    return not some & others & ~COUNTED


def most_direct(some: int) -> int:
    some &= ~COUNTED
    return some & -some


def in_all(each: Iterable[int]) -> int:
    """Returns the sources that every one of some points has."""
    return reduce(operator.and_, set(each))
