"""Says so when a run outside the platform has stopped sending heartbeats, or, if it sends none, metrics."""

from collections.abc import Callable
from datetime import timedelta

from django.db import transaction
from django.db.models import Exists, OuterRef, Q, QuerySet
from django.utils import timezone

from polyaxon.lifecycle.statuses import Condition, Reason, Status
from polyaxon.server.experiments import external
from polyaxon.server.experiments.history import set_condition
from polyaxon.server.experiments.models import Experiment
from polyaxon.server.experiments.models.experiment import having

SILENT_AFTER = timedelta(seconds=40)
QUIET_AFTER = timedelta(minutes=15)
"""How long a run that sends no heartbeats, as with MLflow's client, may log nothing. An epoch may take minutes."""
MAX_GAP = timedelta(seconds=20)
"""The longest gap between two looks in which the server itself is taken to have been awake."""


class SilenceWatch:
    def __init__(self) -> None:
        self._listening_since = self._last_look = timezone.now()

    def look(self) -> None:
        """Marks the silent runs. They stay `running`, since a machine that sleeps may wake."""
        now = timezone.now()
        if now - self._last_look > MAX_GAP:
            self._listening_since = now
        self._last_look = now
        if now - self._listening_since >= SILENT_AFTER:  # a server that was away could hear nobody
            mark_silent()


def mark_silent() -> None:
    running, now = Experiment.objects.filter(~having("is_managed"), status=Status.RUNNING), timezone.now()
    _mark(running.filter(reason=Reason.STARTED, heartbeat__heard_at__lt=now - SILENT_AFTER), _without_heartbeats)

    lately = Q(created_at__gte=now - QUIET_AFTER) | Q(tracked_at__gte=now - QUIET_AFTER)  # its client gives the start
    is_active = lately | Exists(Experiment.objects.filter(lately, parent=OuterRef("pk")))
    _mark(running.filter(reason=Reason.STARTED, heartbeat=None).exclude(is_active), _without_metrics)
    _mark(running.filter(is_active, reason=Reason.SILENT, heartbeat=None), lambda _: external.RUNNING)


def _mark(runs: QuerySet[Experiment], condition: Callable[[Experiment], Condition]) -> None:
    for pk in list(runs.values_list("pk", flat=True)):
        with transaction.atomic():
            if run := runs.select_for_update(no_key=True, of=["self"]).filter(pk=pk).first():
                set_condition(run, condition(run))


def _without_heartbeats(run: Experiment) -> Condition:
    message = (
        f"its machine has been silent since {run.heartbeat.heard_at:%Y-%m-%d %H:%M:%S} UTC: it may be asleep, off or"
        " cut off, or the script may be suspended"
    )
    return Condition(Status.RUNNING, Reason.SILENT, message)


def _without_metrics(run: Experiment) -> Condition:
    message = (
        f"it has logged no metric since {run.tracked_at or run.started_at:%Y-%m-%d %H:%M:%S} UTC, and its client sends"
        f" no heartbeat: if its script was killed, `polyaxon stop {run.pk}` ends the run"
    )
    return Condition(Status.RUNNING, Reason.SILENT, message)
