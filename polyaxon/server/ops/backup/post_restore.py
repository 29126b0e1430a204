"""Makes a restored database safe to run, since it has missed whatever happened after its backup."""

from datetime import datetime

from django.db import transaction
from django.db.models import F, Max
from django.utils import timezone

from polyaxon.lifecycle.statuses import FINAL_STATUSES, Condition, DesiredState, Reason, Status
from polyaxon.server.experiments.history import set_condition
from polyaxon.server.experiments.models import Experiment, HistoryEntry, Job, storage
from polyaxon.server.experiments.models.details import QueueEntry
from polyaxon.server.experiments.requests import request_reconcile
from polyaxon.server.ops.schema import continue_ids_after

INTERRUPTED = "it had not ended when the backup was made"


def stop_unfinished() -> list[int]:
    """Marks unfinished experiments as stopped, and returns their ids. A restored store must start nothing."""
    unfinished = Experiment.objects.exclude(status__in=FINAL_STATUSES)
    stopped = set(unfinished.values_list("pk", flat=True))
    last_activity = _last_activity()
    with transaction.atomic():
        Job.objects.filter(experiment__in=unfinished).exclude(status__in=FINAL_STATUSES).update(
            status=Status.STOPPED, reason=Reason.STOP_REQUESTED, message=INTERRUPTED, finished_at=last_activity
        )
        for pk, since in unfinished.exclude(counting_since=None).values_list("pk", "counting_since"):
            seconds = F("seconds_run") + max(0, last_activity.timestamp() - (since or 0))
            Experiment.objects.filter(pk=pk).update(seconds_run=seconds, counting_since=None)
        (unfinished | Experiment.objects.filter(progress__on_backend=True)).update(
            progress={}, lease_token=None, lease_until=None
        )
        QueueEntry.objects.all().delete()
        for pk in stopped:
            experiment = Experiment.objects.get(pk=pk)
            # A group that is resumed takes up the trials that have this reason.
            reason = Reason.PARENT_ENDED if experiment.parent_id in stopped else Reason.STOP_REQUESTED
            set_condition(experiment, Condition(Status.STOPPED, reason, INTERRUPTED))
        request_reconcile(Experiment.objects.filter(desired_state=DesiredState.DELETE))
    return sorted(stopped)


def skip_stored_ids() -> None:
    """Skips the ids whose logs are in a storage that is newer than the database, so no new run inherits them."""
    files = storage()
    if files.bucket:
        names = {entry.path.partition("/")[0] for entry in files.bucket.below("logs").entries()}
    else:
        names = {folder.name for folder in files.root.glob("logs/*")}
    continue_ids_after(Experiment, max((int(name) for name in names if name.isdecimal()), default=0))


def _last_activity() -> datetime:
    """Gives the time of the latest status or metric. What came after it is no running time that we know of."""
    status = HistoryEntry.objects.order_by("pk").values_list("created_at", flat=True).last()
    metric = Experiment.objects.aggregate(last=Max("tracked_at"))["last"]
    return max(filter(None, [status, metric]), default=timezone.now())
