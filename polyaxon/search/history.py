"""What bo and tpe learn from."""

import math
import threading
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from statistics import median_high
from typing import Self

from polyaxon.search.trials import Outcome, Point, Trial
from polyaxon.spec.search import Metric

MAX_ENDED = 200
MAX_PENDING = 100
_ONE_AT_A_TIME = threading.Lock()


@dataclass(frozen=True)
class History:
    points: list[Point]
    """Of trials that have ended, in order: the best and the latest, if there are too many."""
    losses: list[float]
    """Finite, and lower is better."""
    pending: list[Point]

    @classmethod
    def of(cls, trials: Sequence[Trial], metric: Metric) -> Self | None:
        """None until two trials have given different values."""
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
def quietly() -> Iterator[None]:
    """Warning filters belong to the process, so two threads that changed them at once would leave them changed."""
    with _ONE_AT_A_TIME, warnings.catch_warnings(action="ignore"):
        yield


def _loss(trial: Trial, metric: Metric, middle: float, worst: float) -> float:
    """A trial with no value counts as the worst, or the search would keep going back to where trials fail."""
    if trial.outcome is Outcome.PRUNED and trial.value is not None and math.isfinite(trial.value):
        return max(metric.sign * trial.value, middle)
    loss = trial.loss(metric)
    return worst if loss is None else loss
