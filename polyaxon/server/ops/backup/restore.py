"""Restores a backup as an embedded store. Django's database and default storage are those of the staged home."""

from django.conf import settings
from django.db import connection

from polyaxon.backends.kubernetes.naming import INSTALLATION
from polyaxon.backends.registry import BACKENDS
from polyaxon.home import Home
from polyaxon.server.experiments.models import Experiment, Installation
from polyaxon.server.ops.backup import post_restore
from polyaxon.server.ops.backup.archive import Reader
from polyaxon.server.ops.backup.report import BackupSummary
from polyaxon.server.ops.backup.staging import swap_in
from polyaxon.server.ops.backup.unpacking import unpacked


def restore(backup: Reader, staged: Home, home: Home) -> BackupSummary:
    report = BackupSummary()
    with unpacked(backup, staged, report):
        report.warnings += pods_left_behind()
        # The original may live on. Under one name, each would remove the other's pods as orphans.
        Installation.objects.all().delete()
        report.experiments, report.unfinished = Experiment.objects.count(), post_restore.stop_unfinished()
        post_restore.pass_over_stored_ids()
        connection.close()
        if aside := swap_in(staged, home, settings.STORAGE_ROOT):
            report.set_aside = str(aside)
    return report


def pods_left_behind(database: str = "default") -> list[str]:
    with_pods = [name for name, backend in BACKENDS.items() if backend.pods]
    if not Experiment.objects.using(database).filter(backend__in=with_pods, progress__on_backend=True).exists():
        return []
    return [
        "Pods ran when the backup was made, and this store leaves them alone. If their server is gone for good, run "
        f"`kubectl delete pods,services,configmaps,secrets -l {INSTALLATION}={name}` in their namespace."
        for name in Installation.objects.using(database).values_list("name", flat=True)
    ]
