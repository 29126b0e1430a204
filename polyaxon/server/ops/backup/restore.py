"""Unpacks a backup, and makes its database safe to run: that has missed whatever happened since."""

import os
import sqlite3
import subprocess
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from datetime import datetime

from django.conf import settings
from django.db import connection, transaction
from django.db.models import F, Max
from django.utils import timezone

from polyaxon.agent.files.folder import BadPath, Folder
from polyaxon.backends.kubernetes.naming import INSTALLATION
from polyaxon.backends.registry import BACKENDS
from polyaxon.home import Home
from polyaxon.lifecycle.statuses import FINAL_STATUSES, Condition, DesiredState, Reason, Status
from polyaxon.server.core.errors import Refused
from polyaxon.server.experiments.history import set_condition
from polyaxon.server.experiments.models import Experiment, HistoryEntry, Installation, Job, storage
from polyaxon.server.experiments.models.details import QueueEntry
from polyaxon.server.experiments.requests import request_reconcile
from polyaxon.server.ops.backup.archive import SECRETS, STORAGE, BackupSummary, Reader
from polyaxon.server.ops.backup.staging import swap_in
from polyaxon.server.ops.schema import continue_ids_after

PARTS = ("code", "logs", "outputs", "models")
INTERRUPTED = "it had not ended when the backup was made"


def restore(backup: Reader, staged: Home, home: Home) -> BackupSummary:
    """Restores a backup as an embedded store. Django's database and storage must be those of the staged home."""
    report = BackupSummary()
    with unpacked(backup, staged, report):
        report.warnings += orphaned_pod_warnings()
        # The original may live on. Under one name, each would remove the other's pods as orphans.
        Installation.objects.all().delete()
        report.experiments, report.unfinished = Experiment.objects.count(), stop_unfinished()
        skip_stored_ids()
        connection.close()
        if aside := swap_in(staged, home, settings.STORAGE_ROOT):
            report.set_aside = str(aside)
    return report


def orphaned_pod_warnings(database: str = "default") -> list[str]:
    with_pods = [name for name, backend in BACKENDS.items() if backend.pods]
    if not Experiment.objects.using(database).filter(backend__in=with_pods, progress__on_backend=True).exists():
        return []
    return [
        "Pods ran when the backup was made, and this store leaves them alone. If their server is gone for good, run "
        f"`kubectl delete pods,services,configmaps,secrets -l {INSTALLATION}={name}` in their namespace."
        for name in Installation.objects.using(database).values_list("name", flat=True)
    ]


@contextmanager
def unpacked(backup: Reader, staged: Home, report: BackupSummary) -> Iterator[None]:
    """Unpacks the migrated database and the secrets into `staged`, and the files into the storage.

    If anything fails, also in the caller's block, the storage is left as it was.
    """
    _check_storage(backup.manifest.bucket, report)
    private, files, filled = Folder(staged.path), storage().files, set[str]()
    private.put(*backup.database())
    _upgrade(staged)
    try:
        for entry, content in backup.others():
            if entry.path in SECRETS:
                private.put(entry._replace(mode=0o600), content)
                continue
            if backup.manifest.bucket:  # so the storage was not found empty
                raise Refused("The backup is damaged: it holds files, and says that it holds none.")
            path = entry.path.removeprefix(STORAGE)
            filled.add("/".join(path.split("/")[:2]))
            try:
                files.put(entry._replace(path=path), content)
            except BadPath as error:
                report.warnings.append(f"{path!r} was left out: {error}.")
            else:
                report.files += 1
                report.bytes += entry.size
        yield
    except BaseException:
        with suppress(OSError):  # the first error is the one to tell
            for folder in filled:
                files.below(folder).clear()
        raise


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


def _check_storage(bucket: str | None, report: BackupSummary) -> None:
    if bucket and not os.environ.get("POLYAXON_STORAGE_URL"):
        raise Refused(
            f"The backup holds no code, logs or outputs: they were in {bucket}. "
            "Set POLYAXON_STORAGE_URL to that bucket, or to a copy of it."
        )
    if bucket:
        report.warnings.append(
            f"Code, logs and outputs were in {bucket}, not in the backup. Two servers must never use one storage."
        )
    elif any(next(storage().files.below(part).entries(), None) for part in PARTS):
        place = "The bucket of POLYAXON_STORAGE_URL" if settings.STORAGE_BUCKET else settings.STORAGE_ROOT
        raise Refused(
            f"{place} already holds code, logs or outputs. Move them away, or name an empty POLYAXON_STORAGE_URL."
        )


def _upgrade(staged: Home) -> None:
    """Checks and migrates the database, in a subprocess because this one's default database may be PostgreSQL."""
    staged.database.chmod(0o600)
    try:
        with closing(sqlite3.connect(staged.database)) as connection:
            [verdict] = connection.execute("PRAGMA quick_check(1)").fetchone()
            connection.execute("SELECT 1 FROM django_migrations")
    except sqlite3.DatabaseError as error:
        verdict = str(error)
    if verdict != "ok":
        raise Refused(f"The backup's database is damaged ({' '.join(verdict.split())}); take another backup.")
    env = {name: value for name, value in os.environ.items() if not name.startswith("POLYAXON_")}
    migration = subprocess.run(
        [sys.executable, "-P", "-m", "polyaxon.server", "migrate", "--skip-checks"],
        env=env | {"POLYAXON_HOME": str(staged.path), "POLYAXON_EMBEDDED": "1"},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )
    if migration.returncode:
        cause = "".join(migration.stderr.splitlines()[-1:]).removeprefix("CommandError: ")
        raise Refused(f"The backup cannot be restored. {cause}")


def _last_activity() -> datetime:
    """Gives the time of the latest status or metric. What came after it is no running time that we know of."""
    status = HistoryEntry.objects.order_by("pk").values_list("created_at", flat=True).last()
    metric = Experiment.objects.aggregate(last=Max("tracked_at"))["last"]
    return max(filter(None, [status, metric]), default=timezone.now())
