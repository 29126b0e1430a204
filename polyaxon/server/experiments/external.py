"""Records the runs that were started outside the platform. They only report here, and say how they ended."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

from django.db import IntegrityError, transaction
from django.utils import timezone

from polyaxon.lifecycle.statuses import Condition, DesiredState, Reason, Status
from polyaxon.server.accounts.models import User
from polyaxon.server.audit.models import Action
from polyaxon.server.core.errors import Conflict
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
    """Stores a new run, or returns the earlier one if the idempotency key was seen before."""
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
    """Stores a heartbeat, and the script's own count as the running time. Call it with the row locked."""
    running = Experiment.objects.filter(pk=pk, status=Status.RUNNING)
    if running.update(seconds_run=seconds_run, counting_since=None):
        Heartbeat.objects.update_or_create(experiment_id=pk, defaults={"heard_at": timezone.now()})
    if silent := running.filter(reason=Reason.SILENT).first():
        set_condition(silent, RUNNING)


def finish(run: Experiment, status: Status, message: str = "") -> None:
    """Stores the end that the run has reported, unless it has ended already. Call it with the row locked."""
    if not run.is_final:
        set_condition(run, Condition(status, REASONS[status], message or f"the run reported that it has {status}"))


def reopen(run: Experiment) -> None:
    """Lets a run that has ended go on, since its script has come back to it. Call it with the row locked."""
    if run.is_final:
        if run.is_deleting:
            raise Conflict(f"Experiment {run.pk} is being deleted.")
        run.status, run.finished_at, run.tracked_at = Status.RUNNING, None, timezone.now()
        run.desired_state, run.stop_reason = DesiredState.RUN, None
        reopened = Condition(Status.RUNNING, Reason.STARTED, "reopened by its script")
        set_condition(run, reopened, also=["tracked_at", "desired_state", "stop_reason"])


def set_times(run: Experiment, *, started_at: datetime | None = None, finished_at: datetime | None = None) -> None:
    """Stores the times that the run's own client gives, and the running time that follows from them."""
    run.started_at, run.finished_at = started_at or run.started_at, finished_at or run.finished_at
    start = run.started_at or run.created_at
    if run.finished_at:
        run.seconds_run, run.counting_since = max(0, (run.finished_at - start).total_seconds()), None
    else:
        run.seconds_run, run.counting_since = 0, start.timestamp()
    run.save(update_fields=["started_at", "finished_at", "seconds_run", "counting_since"])


def is_within(run: Experiment, job_of: Experiment) -> bool:
    """Says whether the jobs of `job_of` may write to the run, which is then their own or one that they began."""
    while run.pk != job_of.pk and run.relation == Relation.NESTED and run.parent:
        run = run.parent
    return run.pk == job_of.pk
