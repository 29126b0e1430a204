"""Runs that were started outside the platform. They only report here, and say themselves how they ended."""

from collections.abc import Sequence
from typing import Any

from django.db import IntegrityError, transaction
from django.utils import timezone

from polyaxon.lifecycle.statuses import Condition, Reason, Status
from polyaxon.server.accounts.models import User
from polyaxon.server.audit.models import Action
from polyaxon.server.experiments.history import set_condition
from polyaxon.server.experiments.models import EXTERNAL, Experiment, Heartbeat, Relation
from polyaxon.server.experiments.submission.creation import audit, create
from polyaxon.server.experiments.submission.draft import Draft
from polyaxon.server.projects.creation import store_project
from polyaxon.spec.operation import External

JOB = "master-0"
RUNNING = Condition(Status.RUNNING, Reason.STARTED, "running outside the platform")
REASONS = {Status.SUCCEEDED: Reason.COMPLETED, Status.FAILED: Reason.ERROR, Status.STOPPED: Reason.STOP_REQUESTED}


def begin(
    user: User,
    project: str,
    *,
    name: str = "",
    description: str = "",
    tags: Sequence[str] = (),
    parent: Experiment | None = None,
    idempotency_key: str = "",
) -> Experiment:
    """A key that was seen before gives the earlier run."""
    described = {"name": name, "description": description, "tags": list(tags), "idempotency_key": idempotency_key}
    nested = {"parent": parent, "relation": Relation.NESTED, "archived": parent.archived} if parent else {}
    fields: dict[str, Any] = {"user": user, "operation": External(), "backend": EXTERNAL, **described, **nested}
    try:
        with transaction.atomic():
            run = create(Draft(project=store_project(user, project), **fields), RUNNING)
            if not parent:
                audit(user, Action.SUBMITTED, run, "started outside the platform")
    except IntegrityError:
        if idempotency_key and (found := user.experiments.filter(idempotency_key=idempotency_key).first()):
            return found
        raise
    return run


def record_heartbeat(pk: int, seconds_run: float) -> None:
    """Call it with the row locked. From then on the script's own count is the run's running time."""
    running = Experiment.objects.filter(pk=pk, status=Status.RUNNING)
    if running.update(seconds_run=seconds_run, counting_since=None):
        Heartbeat.objects.update_or_create(experiment_id=pk, defaults={"heard_at": timezone.now()})
    if silent := running.filter(reason=Reason.SILENT).first():
        set_condition(silent, RUNNING)


def finish(run: Experiment, status: Status, message: str = "") -> None:
    """Call it with the row locked. The first end stays."""
    if not run.is_final:
        set_condition(run, Condition(status, REASONS[status], message or f"the run reported that it has {status}"))


def is_within(run: Experiment, job_of: Experiment) -> bool:
    """Whether the jobs of `job_of` may write to the run: it is their own, or one that they began."""
    while run.pk != job_of.pk and run.relation == Relation.NESTED and run.parent:
        run = run.parent
    return run.pk == job_of.pk
