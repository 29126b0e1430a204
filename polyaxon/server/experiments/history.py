"""Changes an experiment's status, and records its history. Nothing else does either."""

import logging
import time
from collections.abc import Collection

from django.db import transaction
from django.utils import timezone

from polyaxon.backends.base import Attempt
from polyaxon.lifecycle.statuses import Condition, Reason, Status
from polyaxon.server.core.prepared import save_fields
from polyaxon.server.experiments.models import Experiment, Heartbeat, HistoryEntry

logger = logging.getLogger(__name__)

MAX_WARNINGS_AN_ATTEMPT = 100


def begin(experiment: Experiment, message: str) -> None:
    """Stores a new experiment, with the first entry of its history."""
    experiment.message = message
    experiment.save()
    _record(experiment)


def set_condition(experiment: Experiment, condition: Condition, also: Collection[str] = ()) -> None:
    """Stores a status with its reason and message. `also` names further fields to store in the same statement."""
    if experiment.is_final:
        raise ValueError(f"{experiment} is {experiment.status}, which is final")
    is_news = (experiment.status, experiment.reason) != (condition.status, condition.reason)
    experiment.status, experiment.reason = condition.status, condition.reason
    experiment.message, experiment.culprit = condition.message, condition.culprit or ""
    if condition.status is Status.RUNNING and not experiment.started_at:
        experiment.started_at = timezone.now()
    if condition.status.is_final:
        experiment.finished_at = timezone.now()
    clock = _switch_clock(experiment, condition.status)
    save_fields(experiment, "status", "reason", "message", "culprit", "started_at", "finished_at", *clock, *also)
    if is_news or "attempt" in also:
        _record(experiment)


def record_warning(attempt: Attempt, message: str) -> None:
    if not (experiment := Experiment.objects.filter(pk=attempt.experiment).only("status").first()):
        return
    known = experiment.history.filter(attempt=attempt.number, reason=Reason.WARNING).values_list("message", flat=True)
    if message not in known and len(known) < MAX_WARNINGS_AN_ATTEMPT:
        experiment.history.create(
            attempt=attempt.number, status=experiment.status, reason=Reason.WARNING, message=message
        )
        _log(logging.WARNING, experiment.pk, f"has a warning: {message}")


def _switch_clock(experiment: Experiment, status: Status) -> tuple[str, ...]:
    """Starts or stops the running time of what has neither jobs nor heartbeats to tell it. Gives the changed fields."""
    if experiment.traits.has_jobs or (not experiment.traits.is_managed and Heartbeat.objects.filter(pk=experiment.pk)):
        return ()
    if status is Status.RUNNING and experiment.counting_since is None:
        experiment.seconds_run, experiment.counting_since = experiment.seconds_run or 0, time.time()
    elif status not in (Status.RUNNING, Status.STOPPING) and experiment.counting_since is not None:
        experiment.seconds_run, experiment.counting_since = experiment.duration, None
    else:
        return ()
    return "seconds_run", "counting_since"


def _record(experiment: Experiment) -> None:
    status, reason, message = experiment.status, experiment.reason, experiment.message
    HistoryEntry.objects.create(
        experiment=experiment, attempt=experiment.attempt, status=status, reason=reason, message=message
    )
    _log(logging.INFO, experiment.pk, f"is {status} ({reason}): {message}")


def _log(level: int, experiment: int, news: str) -> None:
    """Logs the news after the commit, so that the log tells of nothing that was rolled back."""
    transaction.on_commit(
        lambda: logger.log(level, "Experiment %s %s", experiment, news, extra={"experiment": experiment})
    )
