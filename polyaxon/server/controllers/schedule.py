"""The controller of schedules. A firing is stored together with its run, so each happens once."""

from dataclasses import replace
from datetime import datetime, timedelta

from django.utils import timezone

from polyaxon.lifecycle.schedule import Outcome, ScheduleAction, ScheduleDecision, decide
from polyaxon.lifecycle.statuses import Condition, DesiredState, Reason, Status
from polyaxon.lifecycle.supervision import requested_end
from polyaxon.server.controllers.base import Controller
from polyaxon.server.experiments.requests import ACTIVE
from polyaxon.server.experiments.submission.children import REFUSALS, in_one_line
from polyaxon.server.experiments.submission.creation import create
from polyaxon.server.schedules import firings
from polyaxon.server.schedules.models import Firing
from polyaxon.server.schedules.state import observe, operation_of

REFRESH = timedelta(seconds=5)
"""A run wakes its schedule when it comes to rest. This keeps the message fresh, and makes up for a lost wake-up."""


class ScheduleController(Controller):
    def advance(self) -> datetime | None:
        while not self.experiment.is_final:
            observed = observe(self.experiment, requested_end(self.requests()))
            self.save((decision := decide(self.state, observed)).state)
            if not (self._act(decision) or self.experiment.is_final):
                refresh = timezone.now() + REFRESH if observed.unfinished else None
                return min(filter(None, [decision.again_at, refresh]), default=None)
        self._skip_request("the schedule ended first")
        return None

    def _act(self, decision: ScheduleDecision) -> bool:
        """Says whether anything may have changed."""
        schedule = self.experiment
        match decision.action:
            case ScheduleAction.FIRE:
                [due_at] = decision.times
                firing = Firing(schedule=schedule, due_at=due_at, last_due_at=due_at, message=decision.message)
                self._fire(firing)
            case ScheduleAction.FIRE_BY_HAND if decision.message:
                self._skip_request(decision.message)
            case ScheduleAction.FIRE_BY_HAND:
                self._fire(schedule.firings.filter(outcome=Outcome.REQUESTED)[0])
            case ScheduleAction.PASS_OVER:
                with self.lease.writing():
                    firings.pass_over(schedule, decision.times, decision.outcome, decision.message)
            case ScheduleAction.STOP_RUNS:
                reason = Condition(Status.STOPPED, Reason.PARENT_ENDED, decision.message)
                return bool(self.request_of_children(DesiredState.RETIRE, stop_reason=reason))
        return decision.action is not ScheduleAction.NONE

    def _skip_request(self, why: str) -> None:
        with self.lease.writing():
            self.experiment.firings.filter(outcome=Outcome.REQUESTED).update(outcome=Outcome.SKIPPED, message=why)

    def _fire(self, firing: Firing) -> None:
        schedule, draft = self.experiment, None
        try:
            draft, firing.outcome = firings.draft_firing(schedule, firing.due_at), Outcome.STARTED
        except REFUSALS as error:
            firing.outcome, firing.message = Outcome.REFUSED, in_one_line(error)
        with self.making_a_child():
            if schedule.desired_state not in (ACTIVE if firing.by_hand else [DesiredState.RUN]):
                return
            if draft:
                due = "by hand" if firing.by_hand else f"for {operation_of(schedule).timetable.shown(firing.due_at)}"
                draft = replace(draft, archived=schedule.archived)
                firing.experiment = create(draft, f"fired {due} by the schedule #{schedule.pk}", is_project_locked=True)
            firing.save()
