"""Removes what this installation made and no experiment accounts for, such as a pod whose creation timed out."""

import logging

from polyaxon.backends.base import Attempt, Backend
from polyaxon.server.experiments.models import Experiment

logger = logging.getLogger(__name__)


def remove_orphans(backend: Backend) -> None:
    # The backend first: whatever it shows was recorded in the database before it was made.
    remove_if_orphaned(backend, backend.inventory())


def remove_if_orphaned(backend: Backend, found: set[Attempt]) -> None:
    owners = Experiment.objects.filter(pk__in={attempt.experiment for attempt in found}, progress__on_backend=True)
    for orphan in found - {Attempt(*row) for row in owners.values_list("pk", "attempt")}:
        pk = orphan.experiment
        logger.info("Removing what is left of attempt %s of experiment %s", orphan.number, pk, extra={"experiment": pk})
        backend.remove(orphan)
