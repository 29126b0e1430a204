"""Sends the experiments that are due to the workers. That makes up for a lost message, and serves time limits."""

from datetime import datetime, timedelta

from django.utils import timezone

from polyaxon.server.controllers.lease import unleased
from polyaxon.server.core.celery import remind
from polyaxon.server.experiments.models import Experiment

AGAIN_AFTER = timedelta(seconds=5)
AT_ONCE = 500


def send() -> None:
    now = timezone.now()
    due = unleased(Experiment.objects.filter(due_at__lte=now), now)
    if experiments := list(due.order_by("due_at").values_list("pk", flat=True)[:AT_ONCE]):
        due.filter(pk__in=experiments).update(due_at=now + AGAIN_AFTER)
        for experiment in experiments:
            remind(experiment, now + AGAIN_AFTER)


def is_due(experiment: int, noted: datetime) -> bool:
    """Says whether a requeued experiment still needs a look. Such messages pile up behind busy workers."""
    latest = max(noted, timezone.now() + AGAIN_AFTER)  # later reminders move it on, and our clock may lag
    return Experiment.objects.filter(pk=experiment, due_at__lte=latest).exists()
