"""Stands in for the worker and the monitor."""

from django.utils import timezone

from polyaxon.server.experiments.models import QueueEntry
from polyaxon.server.scheduler.admission import admit_waiting
from polyaxon.server.scheduler.reconciler import reconcile
from tests.rig.waiting import wait_until


def reconciled(experiment):
    admit_waiting(timezone.now())
    reconcile(experiment.pk)
    experiment.refresh_from_db()
    return experiment


def to_the_end(experiment):
    wait_until(lambda: reconciled(experiment).is_final, "the end")
    return experiment


def enqueue(experiments, stage="waiting", admission=None):
    """Puts them in the queue, as their controller and admission would."""
    for experiment in experiments:
        QueueEntry.objects.update_or_create(experiment=experiment, defaults={"stage": stage, "admission": admission})
