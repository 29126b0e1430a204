"""Makes a schedule's firings: drafts their runs, records those passed over, and takes requests to fire now."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime

from django.db import transaction
from django.db.models import F, Q
from django.utils import timezone

from polyaxon.formats.reader import instantiate_firing
from polyaxon.lifecycle.schedule import Outcome, why_not_now
from polyaxon.server.accounts.models import User
from polyaxon.server.audit.models import Action
from polyaxon.server.core.errors import Conflict, Refused
from polyaxon.server.experiments.models import Experiment, Relation
from polyaxon.server.experiments.requests import ACTIVE, request_reconcile
from polyaxon.server.experiments.submission.children import draft_child, require_rights
from polyaxon.server.experiments.submission.creation import audit, lock_project
from polyaxon.server.experiments.submission.draft import Draft
from polyaxon.server.experiments.submission.rate_limit import count_submission
from polyaxon.server.experiments.submission.resolution import resolve
from polyaxon.server.experiments.submission.validation import validate
from polyaxon.server.projects.access import require
from polyaxon.server.projects.models import Role
from polyaxon.server.schedules.models import Firing
from polyaxon.server.schedules.state import operation_of


def draft_firing(schedule: Experiment, due_at: datetime) -> Draft:
    """Returns the validated run for a due time, as its user could submit it now. It may call the backend."""
    require_rights(schedule)
    number = schedule.firings.filter(outcome=Outcome.STARTED).count() + 1
    draft = draft_child(schedule, instantiate_firing(operation_of(schedule), due_at, number))
    return validate(resolve(replace(draft, parent=schedule, relation=Relation.FIRING)))


def pass_over(schedule: Experiment, times: Sequence[datetime], outcome: Outcome, message: str) -> None:
    """Records due times that get no run. They join the row before them if that has the same reason."""
    last = schedule.firings.filter(by_hand=False).order_by("due_at").last()
    if last and (last.outcome, last.message) == (outcome, message):
        Firing.objects.filter(pk=last.pk).update(last_due_at=times[-1], count=F("count") + len(times))
    else:
        schedule.firings.create(
            due_at=times[0], last_due_at=times[-1], count=len(times), outcome=outcome, message=message
        )


@transaction.atomic
def fire_now(schedule: Experiment, user: User) -> Firing:
    """Asks for a run at once, even of a schedule that is suspended. It changes neither the due times nor the count."""
    require(user, schedule.project, Role.MEMBER, "Firing a schedule")
    if not schedule.traits.has_firings:
        raise Refused(f"Only a schedule can be fired, and {schedule} is of the kind {schedule.kind}.")
    lock_project(schedule.project)
    if not request_reconcile(schedule.pk, Q(desired_state__in=ACTIVE, finished_at=None)):
        raise Conflict(f"The schedule {schedule.pk} has ended or is being stopped; `polyaxon restart` starts it anew.")
    if waiting := schedule.firings.filter(outcome=Outcome.REQUESTED).first():
        return waiting
    unfinished = list(schedule.children.filter(finished_at=None).values_list("pk", flat=True))
    if why_not_now(operation_of(schedule).timetable, unfinished):
        raise Conflict(f"Its run #{unfinished[-1]} has not ended; wait for it, or stop it first.")
    count_submission(user)
    audit(user, Action.FIRED, schedule)
    now = timezone.now()
    return schedule.firings.create(
        due_at=now, last_due_at=now, by_hand=True, outcome=Outcome.REQUESTED, message=f"fired by {user}"
    )
