"""Takes an experiment as far as it can go now: observe, decide, store, act."""

import contextlib
import logging
from dataclasses import replace
from datetime import datetime, timedelta
from functools import cached_property

from django.db.models import QuerySet
from django.utils import timezone

from polyaxon.backends.base import Attempt, Backend, Gang, Rejected, Unavailable
from polyaxon.lifecycle.decide import decide
from polyaxon.lifecycle.hints import with_hint
from polyaxon.lifecycle.state import Action, Observation, State, Step
from polyaxon.lifecycle.statuses import Condition, DesiredState, Reason, Status
from polyaxon.lifecycle.supervision import requested_end
from polyaxon.server.controllers import prerequisites, stored_state
from polyaxon.server.controllers.sweep import SweepController
from polyaxon.server.core.errors import what_is_full
from polyaxon.server.core.prepared import prepared, refresh_fields, save_fields
from polyaxon.server.experiments import builder, unshared_files
from polyaxon.server.experiments.backends import backend_named
from polyaxon.server.experiments.deletion import purge_if_settled
from polyaxon.server.experiments.gangs import gang_of
from polyaxon.server.experiments.history import set_condition
from polyaxon.server.experiments.models import Experiment, Stage
from polyaxon.server.scheduler import spools
from polyaxon.server.scheduler.lease import Lease, LeaseLost
from polyaxon.server.scheduler.orphans import remove_if_orphaned
from polyaxon.server.scheduler.resync import STEADY
from polyaxon.spec.kinds import Kind

logger = logging.getLogger(__name__)

JOBS_AT_ONCE = 32
"""A stop is heeded between two such batches."""
SOON = timedelta(seconds=3)
REVISIT = timedelta(seconds=30)
"""How long a lost wake-up can delay an experiment."""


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
    """Gives the time at which to look again."""
    if not (experiment := _whole(lease.experiment).first()):
        raise Experiment.DoesNotExist
    try:
        if experiment.is_external:
            due_at = None
            _close_if_asked(experiment, lease)
        else:
            due_at = (SweepController if experiment.kind == Kind.GROUP else WorkloadController)(
                experiment, lease
            ).advance()
        if experiment.is_deleting:
            purge_if_settled(experiment.pk)
    except LeaseLost:
        raise
    except (Unavailable, Rejected, ConnectionError) as error:  # the last is the storage's
        _explain_delay(lease, Reason.BACKEND_UNAVAILABLE, f"{error}; trying again")
        return timezone.now() + SOON
    except Exception as error:
        if no_room := what_is_full(error):
            _explain_delay(lease, Reason.BACKEND_UNAVAILABLE, f"{no_room}; trying again")
            return timezone.now() + SOON
        logger.exception("Could not reconcile experiment %s", experiment.pk)
        _explain_delay(
            lease, Reason.INTERNAL_ERROR, f"the server met a {type(error).__name__} (see its log); trying again"
        )
        return timezone.now() + REVISIT
    return due_at


@prepared
def _whole(pk: int) -> QuerySet[Experiment]:
    return Experiment.objects.select_related("project__owner").filter(pk=pk)


def _close_if_asked(external: Experiment, lease: Lease) -> None:
    """We cannot signal it, so only its record ends."""
    with lease.writing():
        external.refresh_from_db()
        if not external.is_final and (end := requested_end(stored_state.wishes(external))):
            state = stored_state.load(external)
            stored_state.save(external, state, replace(state, condition=end))


def _explain_delay(lease: Lease, reason: Reason, message: str) -> None:
    with lease.writing():
        experiment = Experiment.objects.get(pk=lease.experiment)
        if not experiment.is_final:
            set_condition(experiment, Condition(Status(experiment.status), reason, message))


class WorkloadController:
    def __init__(self, experiment: Experiment, lease: Lease) -> None:
        self._experiment, self._lease = experiment, lease
        self._state = stored_state.load(experiment)

    def advance(self) -> datetime | None:
        if self._experiment.abandoned and self._state.progress.on_backend:
            with contextlib.suppress(Unavailable, Rejected):  # in case it does answer
                self._backend.remove(self._attempt)
        observed = self._observe()
        while True:
            before = self._state
            step = decide(before, self._with_news(observed))
            if step.action in (Action.REMOVE, Action.KEEP):
                step = replace(step, state=unshared_files.with_remedy(self._experiment, step.state))
            self._save(self._while_acting(step))
            if step.action is Action.START:
                try:
                    self._start(step)
                except LeaseLost:  # the attempt may be over by now, and what we have made must not run
                    with contextlib.suppress(Unavailable, Rejected):
                        remove_if_orphaned(self._backend, {self._attempt})
                    raise
                observed = self._observe()
            elif step.action is Action.TERMINATE:
                self._backend.terminate(gang_of(self._experiment), step.jobs)
                break
            elif step.action is Action.KEEP:
                self._backend.keep(gang_of(self._experiment), step.jobs)
                break
            elif step.action is Action.REMOVE:
                if not self._experiment.abandoned:
                    spools.drain(self._backend, self._attempt)  # what a job without a supervisor has logged since
                if not self._backend.remove(self._attempt):
                    break
                self._save(step.state.noting(on_backend=False))
            elif step.state == before:
                return _earliest(step.again_at, observed.now + REVISIT) if self._needs_revisits else step.again_at
        self._save(step.state)
        return _earliest(step.again_at, timezone.now() + SOON)

    def _observe(self) -> Observation:
        observed, progress = stored_state.wishes(self._experiment), self._state.progress
        if self._state.condition.status.is_final or not progress.on_backend or self._experiment.abandoned:
            return observed
        gang = gang_of(self._experiment)
        try:
            seen = self._backend.observe(gang)
        except Rejected:
            if any(job.status is not Status.CREATED for job in self._state.jobs):
                raise  # a right that is taken away may be given back, and the pods run on
            seen = {}
        # No end is stored before the job's metrics are: a sweep ranks a trial as soon as it has ended.
        if ended := {job for job, report in seen.items() if report.status.is_final}:
            spools.drain(self._backend, self._attempt, ended)
        last_output = self._last_output(gang) if observed.rules.stall_timeout and progress.running_since else None
        left_out = self._experiment.given.get("left_out", {})
        seen = {job: with_hint(report, left_out, goes_on=gang.has_outputs) for job, report in seen.items()}
        return replace(observed, now=timezone.now(), reports=seen, last_output=last_output)

    def _last_output(self, gang: Gang) -> datetime | None:
        return max(filter(None, [self._backend.last_output(gang), self._experiment.tracked_at]), default=None)

    def _with_news(self, observed: Observation) -> Observation:
        experiment, progress = self._experiment, self._state.progress
        observed = replace(
            stored_state.wishes(experiment),
            now=observed.now,
            reports=observed.reports,
            last_output=observed.last_output,
        )
        is_yet_to_start = not (self._state.condition.status.is_at_rest or progress.on_backend or progress.verdict)
        if not is_yet_to_start or observed.wish is not DesiredState.RUN:
            return observed
        return replace(observed, awaited=prerequisites.awaited(experiment, self._lease, lambda: self._backend))

    def _start(self, step: Step) -> None:
        jobs = step.jobs[:JOBS_AT_ONCE]
        try:
            self._backend.start(replace(gang_of(self._experiment), confirm_lease=self._lease.guard()), jobs)
        except Rejected as error:
            self._save(step.state.noting(verdict=Condition(Status.FAILED, Reason.CONFIG_ERROR, str(error))))
        else:
            self._save(step.state.launched(jobs))

    def _while_acting(self, step: Step) -> State:
        """A message about the backend stays until the action has gone through, so that it does not flicker."""
        if step.action is Action.KEEP:  # once the end is stored, nothing would try it again
            return replace(self._state, jobs=step.state.jobs)
        shown = self._state.condition
        retrying = shown.reason is Reason.BACKEND_UNAVAILABLE and shown.status is step.state.condition.status
        return replace(step.state, condition=shown) if retrying and step.action is not Action.NONE else step.state

    def _save(self, state: State) -> None:
        if state != self._state:
            if self._experiment.kind == Kind.BUILD and state.condition.status is Status.SUCCEEDED:
                self._experiment.image = builder.image_to_record(self._experiment)
                with self._lease.writing():
                    save_fields(self._experiment, "image")
            with self._lease.writing() as has_news:
                stored_state.save(self._experiment, self._state, state)
                if has_news:
                    refresh_fields(self._experiment, "wish", "farewell", "abandoned", "stage", "admission")
            self._state = state

    @property
    def _needs_revisits(self) -> bool:
        """Admission makes a waiting one due, and the roll call one that simply runs, so neither costs anything."""
        shown = self._state.condition
        is_watched = self._experiment.stage == Stage.WAITING or (shown.status, shown.reason) == STEADY
        return not (shown.status.is_at_rest or is_watched)

    @property
    def _attempt(self) -> Attempt:
        return Attempt(self._experiment.pk, self._experiment.attempt)

    @cached_property
    def _backend_now(self) -> Backend:
        return backend_named(self._experiment.backend)

    @property
    def _backend(self) -> Backend:
        backend, admission = self._backend_now, self._experiment.granted_admission
        if admission and admission.location != backend.location:
            raise Unavailable(f"it runs in {admission.location}, but the server now uses {backend.location}")
        return backend


def _earliest(*times: datetime | None) -> datetime:
    return min(filter(None, times))
