"""Asks for experiments to be reconciled, or to change state."""

from collections.abc import Collection
from functools import partial
from typing import Any

from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils import timezone

from polyaxon.lifecycle.statuses import Condition, DesiredState, Reason, Status
from polyaxon.server.core.celery import wake
from polyaxon.server.experiments.models import Experiment

Which = int | QuerySet[Experiment]
ACTIVE = (DesiredState.RUN, DesiredState.SUSPEND)
"""The desired states that may still change into any other."""


def request_reconcile(which: Which, condition: Q | None = None, **changes: Any) -> int:
    """Makes experiments due, and stores the changes in the same statement. Returns how many met the condition.

    One that is given by its id is also sent to a worker at once. The monitor sends the others within a second.
    """
    conditions = filter(None, [condition])
    rows = Experiment.objects.filter(*conditions, pk=which) if isinstance(which, int) else which.filter(*conditions)
    count = rows.update(due_at=timezone.now(), **changes)
    if count and isinstance(which, int):
        transaction.on_commit(partial(wake, which))
    return count


def request_state(which: Which, state: DesiredState, after: Collection[DesiredState] = ACTIVE, **changes: Any) -> int:
    """Sets the desired state of those whose present one is among `after`. Returns how many there were."""
    return request_reconcile(which, Q(desired_state__in=after), desired_state=state, **changes)


def retire(which: Which, reason: Reason, message: str) -> None:
    """Stops experiments on the platform's own behalf."""
    request_state(which, DesiredState.RETIRE, stop_reason=Condition(Status.STOPPED, reason, message))
