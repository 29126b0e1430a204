"""Makes a restored database safe to run, since it has missed whatever happened after its backup."""

from datetime import datetime

from django.db import connection, transaction
from django.db.models import F, Max, Model
from django.utils import timezone

from polyaxon.lifecycle.statuses import FINAL_STATUSES, Condition, DesiredState, Reason, Status
from polyaxon.server.experiments.history import set_condition
from polyaxon.server.experiments.models import Experiment, HistoryEntry, Job, storage
from polyaxon.server.experiments.models.details import QueueEntry
from polyaxon.server.experiments.requests import request_reconcile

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


def continue_ids_after(model: type[Model], used: int) -> None:
    """Makes the next id higher than `used`, than every row's, and than any that this database has given out."""
    table = model._meta.db_table
    if not (used := max(used, model._base_manager.aggregate(last=Max("pk"))["last"] or 0)):
        return
    with connection.cursor() as cursor:
        if connection.vendor == "postgresql":
            cursor.execute(
                "SELECT setval(name, greatest(%s, pg_sequence_last_value(name))) "
                "FROM CAST(pg_get_serial_sequence(%s, %s) AS regclass) AS name",
                [used, table, model._meta.pk.column],
            )
        else:
            cursor.execute("UPDATE sqlite_sequence SET seq = max(seq, %s) WHERE name = %s", [used, table])
            if not cursor.rowcount:
                cursor.execute("INSERT INTO sqlite_sequence (name, seq) VALUES (%s, %s)", [table, used])


def _last_activity() -> datetime:
    """Gives the time of the latest status or metric. What came after it is no running time that we know of."""
    status = HistoryEntry.objects.order_by("pk").values_list("created_at", flat=True).last()
    metric = Experiment.objects.aggregate(last=Max("tracked_at"))["last"]
    return max(filter(None, [status, metric]), default=timezone.now())
