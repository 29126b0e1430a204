"""What a search knows of its trials, and what it asks for next."""

import math
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from polyaxon.spec.search import Metric

Point = dict[str, Any]


class Outcome(StrEnum):
    PENDING = "pending"
    """It waits or runs."""
    COMPLETED = "completed"
    PRUNED = "pruned"
    """It was stopped early, so its value is from part of the way."""
    FAILED = "failed"
    """Also one that the user stopped or deleted."""


@dataclass(frozen=True)
class Proposal:
    point: Point
    """A value for each axis, and the resource if the algorithm has one."""
    bracket: int = 0
    rung: int = 0
    parent: int | None = None
    """The number of the trial that this one promotes."""


@dataclass(frozen=True)
class Trial:
    number: int
    """0, 1, 2 and so on, in the order in which they were proposed."""
    proposal: Proposal
    outcome: Outcome = Outcome.PENDING
    value: float | None = None
    """The objective's latest value; None if there is none, or it is not finite."""

    @property
    def is_pending(self) -> bool:
        return self.outcome is Outcome.PENDING

    def loss(self, metric: Metric) -> float | None:
        """Its value, turned so that lower is better. None unless it ran to its end with a finite one."""
        if self.outcome is not Outcome.COMPLETED or self.value is None or not math.isfinite(self.value):
            return None
        return metric.sign * self.value
