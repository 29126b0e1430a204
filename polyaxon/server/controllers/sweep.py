"""The controller of sweeps. Only the holder of a sweep's lease makes its trials, so there are never too many."""

import logging
from dataclasses import replace
from datetime import datetime, timedelta

from django.utils import timezone

from polyaxon.lifecycle import sweep
from polyaxon.lifecycle.statuses import STARTING, DesiredState, Reason, Status
from polyaxon.lifecycle.supervision import requested_end
from polyaxon.lifecycle.sweep import SweepAction, SweepObservation, SweepStep
from polyaxon.lifecycle.sweep_state import SweepState
from polyaxon.search.trials import Outcome, Proposal
from polyaxon.server.controllers import prerequisites, sweep_time
from polyaxon.server.controllers.base import Controller
from polyaxon.server.experiments.backends import backend_named
from polyaxon.server.experiments.inheritance import inherit_trials
from polyaxon.server.experiments.requests import request_state
from polyaxon.server.experiments.submission.creation import create
from polyaxon.server.projects.access import may
from polyaxon.server.projects.models import Role
from polyaxon.server.sweeps import findings, trials
from polyaxon.server.sweeps.state import load_state

logger = logging.getLogger(__name__)

MESSAGE_REFRESH = timedelta(seconds=5)
STARTING_REFRESH = timedelta(seconds=1)
"""A trial wakes its sweep when it comes to rest. These timers only keep its message fresh."""


class SearchFailed(Exception):
    pass


class SweepController(Controller):
    def advance(self) -> datetime | None:
        if self.experiment.is_final:
            self._refresh_message()
            return None
        if self.state.condition.status is Status.CREATED:
            with self.lease.writing():
                inherit_trials(self.experiment)
        sweep_time.count(self.experiment, self.lease)
        try:
            pending = self._take_steps().having(Outcome.PENDING)
        except SearchFailed as error:
            self.save(self.state.with_condition(Status.RUNNING, Reason.INTERNAL_ERROR, f"{error}; trying again"))
            pending = []
        pause = STARTING_REFRESH if any(row.reason in STARTING for row in pending) else MESSAGE_REFRESH
        return None if self.state.condition.status.is_at_rest else timezone.now() + pause

    def _take_steps(self) -> SweepState:
        """Decides and acts until nothing is left to do. Quick trials can keep it going, so each round looks anew."""
        observed = self._observe()
        while True:
            self.save((step := sweep.decide(self.state, observed)).state)
            if step.action is SweepAction.ADD_TRIAL:
                has_added = self._add_trial(observed.trials)
                observed = replace(self._observe() if has_added else observed, has_added=has_added)
            elif step.action is not SweepAction.NONE and self._pass_on(step):
                observed = self._observe()
            else:
                return observed.trials

    def _observe(self) -> SweepObservation:
        group, requested = self.experiment, requested_end(self.requests())
        if requested or self.state.progress.verdict:
            return SweepObservation(load_state(group), requested)
        if awaited := prerequisites.awaited(group, self.lease, lambda: backend_named(group.backend)):
            return SweepObservation(load_state(group), awaited=awaited)
        found = load_state(group)
        finding = findings.unused_axis(found, group) or findings.target_reached(found)
        why = f"{group.user} may no longer run anything in the project; a member can resume the group"
        forbidden = why if found.has_room and not may(group.user, group.project, Role.MEMBER) else ""
        return SweepObservation(found, finding=finding, prunable=findings.prunable(found), forbidden=forbidden)

    def _pass_on(self, step: SweepStep) -> int:
        """Asks the trials for what the step says. Returns how many took the request."""
        if step.trial:
            with self.lease.writing():
                return request_state(step.trial, DesiredState.RETIRE, stop_reason=step.stop_reason)
        if step.action is SweepAction.STOP_TRIALS:
            return self.request_of_children(DesiredState.RETIRE, stop_reason=step.stop_reason)
        if step.action is SweepAction.SUSPEND_TRIALS:
            return self.request_of_children(DesiredState.SUSPEND, after=[DesiredState.RUN])
        return self.request_of_children(DesiredState.RUN, after=[DesiredState.SUSPEND])

    def _add_trial(self, found: SweepState) -> bool:
        """Stores the next trial, unless the sweep has been changed meanwhile. Says whether there was one to make."""
        group = self.experiment
        origin_status = group.origin.status if group.origin else None
        inherited = (row for row in found.rows if row.run < group.pk)
        if again := next((row for row in inherited if row.is_run_again_after(origin_status)), None):
            number, proposal, resumed = again.number, again.as_trial().proposal, again.run
        elif not sweep.trials_failure(found, is_over=False) and (new := self._propose(found)):
            number, proposal = len(found.rows), new
            resumed = found.rows[new.parent].run if found.search.resumes and new.parent is not None else 0
        else:
            return False
        draft, start = trials.draft_trial(group, number, proposal, resumed)
        with self.making_a_child():
            if group.desired_state == DesiredState.RUN and group.overridden == found.overrides:
                trial = create(replace(draft, archived=group.archived), start, is_project_locked=True)
                trials.record(trial, number, proposal)
        return True

    def _propose(self, found: SweepState) -> Proposal | None:
        try:
            # A sweep that is resumed keeps its outputs, and with their key its seed.
            return found.propose(found.search.seed or int(self.experiment.outputs_id[:8], 16))
        except Exception as error:
            logger.exception("The search of group %s failed", found.id)
            cause = f"{type(error).__name__}: {error}"
            raise SearchFailed(f"{found.search.algorithm} could not choose a trial: {cause}") from error

    def _refresh_message(self) -> None:
        """Rewrites an ended sweep's message, which may count or name a trial that has since been deleted."""
        group, verdict = self.experiment, self.state.progress.verdict
        if verdict and verdict.status == group.status and not group.is_deleting:
            group.message = sweep.final_message(verdict, load_state(group))
            with self.lease.writing():
                group.save(update_fields=["message"])
