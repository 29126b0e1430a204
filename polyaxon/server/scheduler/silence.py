"""Says so when a run outside the platform has stopped sending heartbeats."""

from datetime import timedelta

from django.db import transaction
from django.utils import timezone

from polyaxon.lifecycle.statuses import Condition, Reason, Status
from polyaxon.server.experiments.history import set_condition
from polyaxon.server.experiments.models import EXTERNAL, Experiment

SILENT_AFTER = timedelta(seconds=40)
MAX_GAP = timedelta(seconds=20)
"""After a longer gap between two looks, the server itself may have been asleep."""


class SilenceWatch:
    def __init__(self) -> None:
        self._listening_since = self._last_look = timezone.now()

    def look(self) -> None:
        """The run stays `running`, since a machine that sleeps may wake. Its next heartbeat says that."""
        now = timezone.now()
        if now - self._last_look > MAX_GAP:
            self._listening_since = now
        self._last_look = now
        if now - self._listening_since >= SILENT_AFTER:  # a server that was away could hear nobody
            mark_silent()


def mark_silent() -> None:
    running = Experiment.objects.filter(status=Status.RUNNING, reason=Reason.STARTED, backend=EXTERNAL)
    silent = running.filter(heard_at__lt=timezone.now() - SILENT_AFTER)
    for pk in list(silent.values_list("pk", flat=True)):
        with transaction.atomic():
            if run := silent.select_for_update(no_key=True).filter(pk=pk).first():
                message = (
                    f"its machine has been silent since {run.heard_at:%Y-%m-%d %H:%M:%S} UTC: it may be asleep, off or"
                    " cut off, or the script may be suspended"
                )
                set_condition(run, Condition(Status.RUNNING, Reason.SILENT, message))
