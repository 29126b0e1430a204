"""Claims an experiment's lease, and has the controller of its type of operation advance it."""

import logging
from datetime import datetime, timedelta

from django.utils import timezone

from polyaxon.backends.base import Rejected, Unavailable
from polyaxon.lifecycle.statuses import Condition, Reason, Status
from polyaxon.server.controllers.base import Controller
from polyaxon.server.controllers.external import ExternalController
from polyaxon.server.controllers.lease import Lease, LeaseLost
from polyaxon.server.controllers.pipeline import PipelineController
from polyaxon.server.controllers.schedule import ScheduleController
from polyaxon.server.controllers.sweep import SweepController
from polyaxon.server.controllers.workload import WorkloadController
from polyaxon.server.core.errors import disk_full_cause
from polyaxon.server.experiments.deletion import purge_if_torn_down
from polyaxon.server.experiments.history import set_condition
from polyaxon.server.experiments.models import Experiment

logger = logging.getLogger(__name__)

RETRY_AFTER_OUTAGE = timedelta(seconds=3)
RETRY_AFTER_BUG = timedelta(seconds=30)
CONTROLLERS: dict[str, type[Controller]] = {
    "workload": WorkloadController,
    "sweep": SweepController,
    "pipeline": PipelineController,
    "schedule": ScheduleController,
    "external": ExternalController,
}
"""The controller for each `type` of Operation."""


def reconcile(pk: int) -> None:
    if not (lease := Lease.claim(pk)):
        return
    try:
        with lease.kept_alive():
            due_at = _advance(lease)
        lease.release(due_at)
    except (LeaseLost, Experiment.DoesNotExist):
        logger.info("Experiment %s passed to another worker, or was deleted", pk)


def _advance(lease: Lease) -> datetime | None:
    """Returns when to look again. An error is shown in the experiment's message, and the step is tried again."""
    experiment = lease.load()
    try:
        due_at = CONTROLLERS[experiment.operation.type](experiment, lease).advance()
        if experiment.is_deleting:
            purge_if_torn_down(experiment.pk)
    except LeaseLost:
        raise
    except (Unavailable, Rejected, ConnectionError) as error:  # the last is the storage's
        _explain_delay(lease, Reason.BACKEND_UNAVAILABLE, f"{error}; trying again")
        return timezone.now() + RETRY_AFTER_OUTAGE
    except Exception as error:
        if disk_full := disk_full_cause(error):
            _explain_delay(lease, Reason.BACKEND_UNAVAILABLE, f"{disk_full}; trying again")
            return timezone.now() + RETRY_AFTER_OUTAGE
        logger.exception("Could not reconcile experiment %s", experiment.pk)
        _explain_delay(
            lease, Reason.INTERNAL_ERROR, f"the server met a {type(error).__name__} (see its log); trying again"
        )
        return timezone.now() + RETRY_AFTER_BUG
    return due_at


def _explain_delay(lease: Lease, reason: Reason, message: str) -> None:
    with lease.writing():
        experiment = Experiment.objects.get(pk=lease.experiment)
        if not experiment.is_final:
            set_condition(experiment, Condition(Status(experiment.status), reason, message))
