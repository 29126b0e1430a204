"""Takes a group as far as it can go now. Only the holder of its lease makes trials, so never too many."""

import contextlib
import logging
from dataclasses import replace
from datetime import datetime, timedelta
from functools import cached_property

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from polyaxon.lifecycle.state import State
from polyaxon.lifecycle.statuses import FINAL_STATUSES, Condition, DesiredState, Reason, Status
from polyaxon.lifecycle.supervision import requested_end
from polyaxon.search import algorithms
from polyaxon.search.trials import Outcome, Proposal
from polyaxon.server.controllers import prerequisites, stored_state, sweep_time
from polyaxon.server.core.errors import Conflict
from polyaxon.server.core.prepared import refresh_fields
from polyaxon.server.experiments import actions
from polyaxon.server.experiments.backends import backend_named
from polyaxon.server.experiments.models import Experiment
from polyaxon.server.experiments.submission.creation import lock_project
from polyaxon.server.experiments.survivors import inherit_trials
from polyaxon.server.projects.access import may
from polyaxon.server.projects.models import Role
from polyaxon.server.scheduler.lease import Lease
from polyaxon.server.sweeps import endings
from polyaxon.server.sweeps.state import SweepState, TrialRow
from polyaxon.server.sweeps.trials import NewTrial
from polyaxon.server.sweeps.unused_axes import unused_axis

logger = logging.getLogger(__name__)

REVISIT = timedelta(seconds=5)
SOON = timedelta(seconds=1)
"""A trial wakes its group when it comes to rest. These only keep the message fresh, the second while trials start."""
STARTING = (Reason.SUBMITTED, Reason.AWAITING_ADMISSION, Reason.LAUNCHING)
UNREMARKABLE = (*STARTING, Reason.EARLY_STOPPED)


class SearchFailed(Exception):
    pass


class SweepController:
    def __init__(self, group: Experiment, lease: Lease) -> None:
        self._group, self._lease = group, lease
        self._state = stored_state.load(group)
        self._pause = REVISIT

    def advance(self) -> datetime | None:
        if self._group.is_final:
            self._restate()
            return None
        if self._state.condition.status is Status.CREATED:
            with self._lease.writing():
                inherit_trials(self._group)
        sweep_time.count(self._group, self._lease)
        asked = requested_end(stored_state.wishes(self._group))
        if asked and asked.status is Status.SUSPENDED and not self._state.progress.verdict:
            self._suspend(asked)
        elif verdict := self._state.progress.verdict or asked or self._search():
            self._wind_down(verdict)
        return None if self._state.condition.status.is_at_rest else timezone.now() + self._pause

    def _search(self) -> Condition | None:
        """Gives the verdict, once there is one."""
        if self._state.condition.status in (Status.SUSPENDED, Status.STOPPING):
            with self._lease.writing():
                self._unfinished.filter(wish=DesiredState.SUSPEND).update(wish=DesiredState.RUN, due_at=timezone.now())
        if awaited := prerequisites.awaited(self._group, self._lease, lambda: backend_named(self._group.backend)):
            if awaited.status is Status.FAILED:
                return awaited
            self._show(awaited)
            return None
        try:
            return self._fill_slots()
        except SearchFailed as error:
            self._show(Condition(Status.RUNNING, Reason.INTERNAL_ERROR, f"{error}; trying again"))
            return None

    def _fill_slots(self) -> Condition | None:
        """Quick trials can keep this going for long, so each round looks at everything anew."""
        standings, may_add = SweepState.of(self._group), True
        while not (verdict := unused_axis(standings) or endings.target_reached(standings)):
            for pk, why in endings.laggards(standings):
                with self._lease.writing():
                    actions.retire(self._group.trials.get(pk=pk), Reason.EARLY_STOPPED, why)
            may_add = standings.has_room and may(self._group.user, self._group.project, Role.MEMBER)
            if not (may_add and self._add_trial(standings)):
                break
            self._report(standings := SweepState.of(self._group))
        if verdict:
            return verdict
        self._report(standings)
        if standings.having(Outcome.PENDING):
            return None
        if not may_add:
            why = f"{self._group.user} may no longer run anything in the project; a member can resume the group"
            return Condition(Status.STOPPED, Reason.STOP_REQUESTED, why)
        if self._group.wish != DesiredState.RUN:
            return None
        return endings.hopeless(standings, is_over=True) or endings.completion(standings)

    def _report(self, standings: SweepState) -> None:
        if pending := standings.having(Outcome.PENDING):
            self._show(Condition(Status.RUNNING, Reason.SEARCHING, standings.in_words + _hold_up(pending)))
        self._pause = SOON if any(row.reason in STARTING for row in pending) else REVISIT

    def _add_trial(self, standings: SweepState) -> bool:
        if standings.is_out_of_time:
            return False
        if interrupted := next(filter(self._was_interrupted, standings.rows), None):
            number, proposal, resumed = interrupted.number, interrupted.for_the_search.proposal, interrupted.run
        elif not endings.hopeless(standings, is_over=False) and (found := self._proposal(standings)):
            number, proposal = len(standings.rows), found
            resumed = standings.rows[found.parent].run if standings.sweep.resumes and found.parent is not None else 0
        else:
            return False
        origin = Experiment.objects.filter(pk=resumed).first() if resumed else None
        trial = NewTrial(self._group, number, proposal, origin)
        steering = self._group.steering
        with transaction.atomic():
            lock_project(self._group.project)  # first, as a project's deletion does
            self._lease.renew()
            refresh_fields(self._group, "wish", "steering", "archived")
            if self._group.wish != DesiredState.RUN:
                return False
            if self._group.steering == steering:  # or else the next round decides anew
                trial.store()
        return True

    def _proposal(self, standings: SweepState) -> Proposal | None:
        # A group that is resumed keeps its outputs key, and with it the seed.
        seed = standings.sweep.seed or int(self._group.outputs_key[:8], 16)
        trials = [row.for_the_search for row in standings.rows]
        try:
            with self._lease.kept_alive():
                return algorithms.propose(
                    standings.sweep, trials, seed=seed, max_trials=self._group.steering.get("max_trials")
                )
        except Exception as error:
            logger.exception("The search of group %s failed", self._group.pk)
            raise SearchFailed(
                f"{standings.sweep.algorithm} could not choose a trial: {type(error).__name__}: {error}"
            ) from error

    def _was_interrupted(self, row: TrialRow) -> bool:
        """In the group that this one resumes."""
        return row.run < self._group.pk and (row.is_run_again_after(self._group.origin) or self._is_to_retry(row))

    def _is_to_retry(self, row: TrialRow) -> bool:
        """Answers for an origin that has been deleted."""
        return row.status == Status.FAILED and row.number in self._retries

    @cached_property
    def _retries(self) -> set[int]:
        return set(self._group.proposals.filter(retry=True).values_list("number", flat=True))

    def _suspend(self, suspended: Condition) -> None:
        for trial in self._unfinished.filter(wish=DesiredState.RUN):
            with contextlib.suppress(Conflict), self._lease.writing():  # the first if it has just ended
                actions.suspend(trial)
        is_quiet = not self._unfinished.exclude(status=Status.SUSPENDED).exists()
        self._show(suspended if is_quiet else replace(suspended, status=Status.STOPPING))

    def _wind_down(self, verdict: Condition) -> None:
        self._save(self._state.noting(verdict=verdict))
        reason = Reason.EARLY_STOPPED if verdict.reason is Reason.TARGET_REACHED else Reason.PARENT_ENDED
        unfinished = list(self._unfinished)
        for trial in unfinished:
            actions.retire(trial, reason, f"stopped with its group: {verdict.message}")
        status = Status.STOPPING if unfinished else verdict.status
        self._show(Condition(status, verdict.reason, self._last_message(verdict)))

    def _restate(self) -> None:
        """Rewrites an ended group's message, which may count or name a trial that has since been deleted."""
        verdict = self._state.progress.verdict
        if verdict and verdict.status == self._group.status and not self._group.is_deleting:
            message = self._last_message(verdict)
            with self._lease.writing():
                Experiment.objects.filter(pk=self._group.pk).update(message=message)

    def _last_message(self, verdict: Condition) -> str:
        if verdict.status is Status.FAILED:
            return verdict.message
        return "; ".join(filter(None, [verdict.message, SweepState.of(self._group).in_words]))

    def _show(self, condition: Condition) -> None:
        self._save(replace(self._state, condition=condition))

    def _save(self, state: State) -> None:
        if state != self._state:
            with self._lease.writing():
                stored_state.save(self._group, self._state, state)
            self._state = state

    @property
    def _unfinished(self) -> QuerySet[Experiment]:
        return self._group.trials.exclude(status__in=FINAL_STATUSES)


def _hold_up(pending: list[TrialRow]) -> str:
    """Why nothing runs."""
    waiting = next((row for row in pending if row.reason not in UNREMARKABLE), None)
    if not waiting or any(row.status == Status.RUNNING for row in pending):
        return ""
    return f"; #{waiting.run}: {waiting.message}"
