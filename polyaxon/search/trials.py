"""A search's trials and proposals, and the history of results from which bo and tpe learn."""

import math
import threading
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from enum import StrEnum
from statistics import median_high
from typing import Any, Self

from polyaxon.spec.search import Metric

Point = dict[str, Any]
MAX_ENDED = 200
MAX_PENDING = 100
_WARNINGS_LOCK = threading.Lock()


class Outcome(StrEnum):
    PENDING = "pending"
    """The trial waits or runs."""
    COMPLETED = "completed"
    PRUNED = "pruned"
    """The trial was stopped early, so its value is from part of the way."""
    FAILED = "failed"
    """The trial failed, or the user stopped or deleted it."""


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
    """Its index, from 0, in the order in which trials were proposed."""
    proposal: Proposal
    outcome: Outcome = Outcome.PENDING
    value: float | None = None
    """Its score by the objective; None if there is none, or it is not finite."""

    @property
    def is_pending(self) -> bool:
        return self.outcome is Outcome.PENDING

    def loss(self, metric: Metric) -> float | None:
        """Returns its value, signed so that lower is better, or None unless it completed with a finite one."""
        if self.outcome is not Outcome.COMPLETED or self.value is None or not math.isfinite(self.value):
            return None
        return metric.sign * self.value


@dataclass(frozen=True)
class History:
    points: list[Point]
    """The points of the trials that have ended, in order. If there are too many, the best and the latest."""
    losses: list[float]
    """The loss at each of the points. All are finite, and lower is better."""
    pending: list[Point]

    @classmethod
    def of(cls, trials: Sequence[Trial], metric: Metric) -> Self | None:
        """Returns the history of these trials, or None until two of them have given different values."""
        known = [loss for trial in trials if (loss := trial.loss(metric)) is not None]
        if not known:
            return None
        ended = [trial for trial in trials if not trial.is_pending]
        middle, worst = median_high(known), max(known)
        losses = [_loss(trial, metric, middle, worst) for trial in ended]
        if min(losses) == max(losses):
            return None
        ranked = sorted(range(len(ended)), key=losses.__getitem__)
        kept = sorted(ranked[: MAX_ENDED // 2] + sorted(ranked[MAX_ENDED // 2 :])[-MAX_ENDED // 2 :])
        pending = [trial.proposal.point for trial in trials if trial.is_pending]
        return cls([ended[i].proposal.point for i in kept], [losses[i] for i in kept], pending[-MAX_PENDING:])


@contextmanager
def suppress_warnings() -> Iterator[None]:
    """Silences warnings, for one thread at a time: the filters are the process's, and two would leave them changed."""
    with _WARNINGS_LOCK, warnings.catch_warnings(action="ignore"):
        yield


def _loss(trial: Trial, metric: Metric, middle: float, worst: float) -> float:
    """Returns an ended trial's loss. With no value it is the worst, or the search would return to where trials fail."""
    if trial.outcome is Outcome.PRUNED and trial.value is not None and math.isfinite(trial.value):
        return max(metric.sign * trial.value, middle)
    loss = trial.loss(metric)
    return worst if loss is None else loss
