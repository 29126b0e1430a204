"""Loads a schedule's state from its rows, and shows it in the API's shape."""

from dataclasses import replace
from typing import Any

from django.conf import settings
from django.db.models import QuerySet, Sum
from django.utils import timezone

from polyaxon.lifecycle.schedule import FiredRun, Outcome, ScheduleObservation
from polyaxon.lifecycle.statuses import Condition, DesiredState, Status
from polyaxon.server.experiments.models import Experiment
from polyaxon.server.experiments.submission.previews import EMBEDDED_SCHEDULE
from polyaxon.spec.operation import Schedule


def operation_of(schedule: Experiment) -> Schedule:
    assert isinstance(schedule.operation, Schedule)
    return schedule.operation


def observe(schedule: Experiment, requested: Condition | None = None) -> ScheduleObservation:
    due, runs = schedule.firings.filter(by_hand=False), schedule.children.order_by("pk")
    tried = schedule.firings.filter(outcome__in=[Outcome.STARTED, Outcome.REFUSED]).order_by("pk").last()
    unfinished = _runs(runs.filter(finished_at=None))  # first, so that one that ends meanwhile is in what follows
    observed = ScheduleObservation(
        now=timezone.now(),
        timetable=operation_of(schedule).timetable,
        submitted_at=schedule.created_at,
        last_due=due.order_by("due_at").values_list("last_due_at", flat=True).last(),
        counts={outcome: int(count) for outcome, count in due.values_list("outcome").annotate(Sum("count"))},
        unfinished=unfinished,
        latest=next(iter(_runs(runs.reverse()[:1])), None),
        refusal=tried.message if tried and tried.outcome == Outcome.REFUSED else "",
        is_fired_by_hand=schedule.firings.filter(outcome=Outcome.REQUESTED).exists(),
        requested=requested,
    )
    if next(observed.upcoming, None):
        return observed
    failures = (_runs(runs.filter(status=status).reverse()[:1]) for status in (Status.FAILED, Status.STOPPED))
    return replace(observed, latest_failure=next((found[0] for found in failures if found), None))


def as_json(schedule: Experiment) -> dict[str, Any]:
    observed, operation = observe(schedule), operation_of(schedule)
    is_active = schedule.desired_state == DesiredState.RUN and not schedule.is_final
    return {
        **operation.timetable.model_dump(),
        "summary": operation.timetable.summary,
        "kind": operation.child.kind.value,
        "next_at": next(observed.upcoming, None) if is_active else None,
        "counts": observed.counts,
        "note": EMBEDDED_SCHEDULE if settings.EMBEDDED and not schedule.is_final else None,
    }


def _runs(rows: QuerySet[Experiment]) -> list[FiredRun]:
    return list(map(FiredRun._make, rows.values_list(*FiredRun._fields)))
