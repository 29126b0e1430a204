"""The controller of workloads: it observes the backend, calls `decide`, stores the result, and then acts."""

import contextlib
from dataclasses import fields, replace
from datetime import datetime, timedelta
from functools import cached_property
from typing import Any

from django.db import transaction
from django.utils import timezone
from pydantic import TypeAdapter

from polyaxon.backends.base import Attempt, Backend, Gang, QuotaExceeded, Rejected, Unavailable
from polyaxon.formats.reader import advice_for
from polyaxon.lifecycle.decide import decide
from polyaxon.lifecycle.diagnosis import ON_THIS_MACHINE, with_hint
from polyaxon.lifecycle.state import Action, JobReport, JobState, Observation, State, Step
from polyaxon.lifecycle.statuses import STEADY, Condition, DesiredState, Reason, Status
from polyaxon.server.artifacts.outputs import set_aside
from polyaxon.server.controllers import prerequisites
from polyaxon.server.controllers.base import Controller
from polyaxon.server.controllers.lease import LeaseLost
from polyaxon.server.core.celery import wake_admission
from polyaxon.server.core.prepared import prepared
from polyaxon.server.experiments import builder, unshared_files
from polyaxon.server.experiments.backends import backend_named, remove_orphans
from polyaxon.server.experiments.gangs import gang_of
from polyaxon.server.experiments.models import Experiment, Job
from polyaxon.server.experiments.models.details import QueueEntry
from polyaxon.server.experiments.models.jobs import create_jobs
from polyaxon.server.experiments.queue import request_admission
from polyaxon.server.metrics import job_ends, matching, printed, recording
from polyaxon.server.registry import registrations
from polyaxon.spawners.plan import Duty
from polyaxon.spec.workload import Role

JOBS_AT_ONCE = 32
"""How many jobs are started before the controller looks for a request to stop."""
TEARDOWN_POLL = timedelta(seconds=3)
IDLE_POLL = timedelta(seconds=30)
"""How long a lost wake-up can delay an experiment."""
REPORT = TypeAdapter(JobReport)


class WorkloadController(Controller):
    def advance(self) -> datetime | None:
        if self.experiment.abandoned and self.state.progress.on_backend:
            with contextlib.suppress(Unavailable, Rejected):  # in case it does answer
                self._backend.remove(self._attempt)
        observed = self._observe()
        while True:
            before = self.state
            step = decide(before, self._with_news(observed))
            if step.action in (Action.REMOVE, Action.KEEP):
                step = replace(step, state=unshared_files.with_hint_about_peers(self.experiment, step.state))
            if step.state.condition.status.is_final and not before.condition.status.is_final:
                step = self._with_its_metrics(self._with_its_models(step))
            self.save(self._while_acting(step))
            if step.action is Action.START:
                try:
                    refusal = self._start(step)
                except LeaseLost:  # the attempt may be over by now, and what we have made must not run
                    with contextlib.suppress(Unavailable, Rejected):
                        remove_orphans(self._backend, {self._attempt})
                    raise
                observed = replace(self._observe(), quota_refusal=refusal)
            elif step.action is Action.TERMINATE:
                self._backend.terminate(gang_of(self.experiment), step.jobs)
                break
            elif step.action is Action.KEEP:
                self._backend.keep(gang_of(self.experiment), step.jobs)
                break
            elif step.action is Action.REMOVE:
                if not self.experiment.abandoned:
                    recording.drain(self._backend, self._attempt)  # what a job without a supervisor has logged since
                    printed.drain(self.experiment)
                # A job on a lost node, or one that was stopped by force, reports no end.
                if unheard := [job.name for job in self.state.jobs if job.report.exit_code is None]:
                    job_ends.settle(self._attempt, dict.fromkeys(unheard, Status.STOPPED))
                if not self._remove(observed):
                    break
                registrations.advance(self.experiment.pk, is_final=True)  # what waits for the run may need its models
                with contextlib.suppress(OSError):  # which is no reason to hold up the end
                    set_aside(self.experiment.pk).clear()
                self.save(step.state.with_progress(on_backend=False))
            elif step.state == before:
                return _earliest(step.again_at, observed.now + IDLE_POLL) if self._needs_revisits else step.again_at
        self.save(step.state)
        return _earliest(step.again_at, timezone.now() + TEARDOWN_POLL)

    def load_jobs(self) -> tuple[JobState, ...]:
        latest = {(row["role"], row["index"]): row for row in _jobs(self.experiment.pk, self.experiment.attempt)}
        return tuple(_job_state(row, self.experiment.spec.role(row["role"])) for row in latest.values())

    def store_details(self, state: State) -> None:
        if (state.attempt, state.is_queued) != (self.state.attempt, self.state.is_queued):
            self._requeue(state.is_queued)
        if state.attempt != self.state.attempt:
            create_jobs(self.experiment)
            return
        restarts = state.progress.replica_restarts
        if successors := dict(restarts.items() - self.state.progress.replica_restarts.items()):
            create_jobs(self.experiment, successors)
        for job in (new for old, new in zip(self.state.jobs, state.jobs, strict=True) if new != old):
            (role, _, index), restart = job.name.rpartition("-"), restarts.get(job.name, 0)
            _job(self.experiment.pk, state.attempt, role, int(index), restart).update(**vars(job.report))
        for name, completion in state.progress.turns.items() - self.state.progress.turns.items():
            if name not in state.progress.restart_at:  # a successor gets its completion when it is created
                (role, _, index), restart = name.rpartition("-"), restarts.get(name, 0)
                _job(self.experiment.pk, state.attempt, role, int(index), restart).update(completion=completion)

    def save(self, state: State) -> None:
        if self.experiment.traits.makes_image and state != self.state and state.condition.status is Status.SUCCEEDED:
            self.experiment.image = builder.image_if_any(self.experiment)
            with self.lease.writing():
                self.experiment.save(update_fields=["image"])
        super().save(state)

    def _requeue(self, joins: bool) -> None:
        """Gives up its place in the queue with all that it held, and may take a new one."""
        if self.state.is_queued:
            self.experiment.queue_entry.delete()
            Experiment.queue_entry.related.set_cached_value(self.experiment, None)
        if joins:
            QueueEntry.objects.create(experiment=self.experiment)
        transaction.on_commit(wake_admission if joins else request_admission, robust=True)  # later wake-ups go on

    def _observe(self) -> Observation:
        observed, progress = self.requests(), self.state.progress
        if self.state.condition.status.is_final or not progress.on_backend or self.experiment.abandoned:
            return observed
        gang = gang_of(self.experiment)
        try:
            seen = self._backend.observe(gang)
        except Rejected:
            if any(job.status is not Status.CREATED for job in self.state.jobs):
                raise  # a right that is taken away may be given back, and the pods run on
            seen = {}
        # No end is stored before the job's metrics are: a sweep ranks a trial as soon as it has ended.
        if ended := {job: report.status for job, report in seen.items() if report.status.is_final}:
            recording.drain(self._backend, self._attempt, ended)
            printed.drain(self.experiment, ended)
            job_ends.settle(self._attempt, ended)
        last_output = self._last_output(gang) if observed.rules.stall_timeout and progress.running_since else None
        left_out = self.experiment.given.left_out
        remedies = advice_for(self.experiment.spec).remedies if self.experiment.capabilities.pods else ON_THIS_MACHINE
        seen = {job: with_hint(report, left_out, remedies, is_resumed=gang.has_outputs) for job, report in seen.items()}
        return replace(observed, now=timezone.now(), reports=seen, last_output=last_output)

    def _last_output(self, gang: Gang) -> datetime | None:
        return max(filter(None, [self._backend.last_output(gang), self.experiment.tracked_at]), default=None)

    def _with_news(self, observed: Observation) -> Observation:
        news, progress = self.requests(), self.state.progress
        options = self.experiment.spec.runtime_options
        observed = replace(
            news,
            now=observed.now,
            reports=observed.reports,
            last_output=observed.last_output,
            quota_refusal=observed.quota_refusal,
            is_elastic=bool(options.elastic or options.has_dynamic_workers),
        )
        is_yet_to_start = not (self.state.condition.status.is_at_rest or progress.on_backend or progress.verdict)
        if not is_yet_to_start or observed.desired_state is not DesiredState.RUN:
            return observed
        return replace(observed, awaited=prerequisites.awaited(self.experiment, self.lease, lambda: self._backend))

    def _start(self, step: Step) -> str | None:
        """Starts the step's first jobs. Returns the backend's words if a quota has no room for them."""
        jobs = step.jobs[:JOBS_AT_ONCE]
        try:
            self._backend.start(replace(gang_of(self.experiment), confirm_lease=self.lease.guard()), jobs)
        except QuotaExceeded as error:
            return str(error)
        except Rejected as error:
            self.save(step.state.with_progress(verdict=Condition(Status.FAILED, Reason.CONFIG_ERROR, str(error))))
        else:
            self.save(step.state.launched(jobs))
        return None

    def _remove(self, observed: Observation) -> bool:
        try:
            return self._backend.remove(self._attempt)
        except Rejected:
            # A server that may not start anything must still be able to say so. The rest goes as an orphan's would.
            verdict = self.state.progress.verdict
            was_refused = verdict and verdict.reason is Reason.CONFIG_ERROR and not verdict.culprit
            if was_refused and not observed.reports and not any(job.report.node for job in self.state.jobs):
                return True
            raise

    def _with_its_models(self, step: Step) -> Step:
        """Lets the run succeed only with its models, or else what waits for it would load older versions."""
        if step.action is Action.KEEP:
            registrations.advance(self.experiment.pk, is_final=True)
        if step.state.condition.status is Status.SUCCEEDED and (loss := registrations.loss(self._attempt)):
            return replace(step, state=step.state.with_condition(Status.FAILED, Reason.OUTPUTS_LOST, loss))
        return step

    def _with_its_metrics(self, step: Step) -> Step:
        is_collected = self.experiment.spec.metric_source and step.state.condition.status is Status.SUCCEEDED
        if is_collected and (loss := matching.loss(self._attempt)):
            return replace(step, state=step.state.with_condition(Status.FAILED, Reason.OUTPUTS_LOST, loss))
        return step

    def _while_acting(self, step: Step) -> State:
        """Returns the state to store before an action. A message about the backend stays until that has worked."""
        if step.action is Action.KEEP:  # once the end is stored, nothing would try it again
            return replace(self.state, jobs=step.state.jobs)
        shown = self.state.condition
        retrying = shown.reason is Reason.BACKEND_UNAVAILABLE and shown.status is step.state.condition.status
        is_refused = shown.reason is Reason.WAITING_FOR_QUOTA and self.state.progress.on_backend
        retrying = retrying or (is_refused and step.action is Action.START)
        return replace(step.state, condition=shown) if retrying and step.action is not Action.NONE else step.state

    @property
    def _needs_revisits(self) -> bool:
        """Whether it needs a timer. Admission makes a waiting workload due, and the resync one that simply runs."""
        shown = self.state.condition
        is_watched = (self.state.is_queued and not self.experiment.admission) or (shown.status, shown.reason) == STEADY
        return not (shown.status.is_at_rest or is_watched)

    @property
    def _attempt(self) -> Attempt:
        return Attempt(self.experiment.pk, self.experiment.attempt)

    @cached_property
    def _backend_now(self) -> Backend:
        return backend_named(self.experiment.backend)

    @property
    def _backend(self) -> Backend:
        backend, admission = self._backend_now, self.experiment.admission
        if admission and admission.location != backend.location:
            raise Unavailable(f"it runs in {admission.location}, but the server now uses {backend.location}")
        return backend


@prepared
def _job(pk: int, attempt: int, role: str, index: int, restart: int) -> Any:
    return Job.objects.filter(experiment=pk, attempt=attempt, role=role, index=index, restart=restart)


@prepared
def _jobs(pk: int, attempt: int) -> Any:
    reported = (field.name for field in fields(JobReport))
    return Job.objects.filter(experiment=pk, attempt=attempt).values("role", "index", "duty", *reported)


def _job_state(row: dict[str, Any], role: Role) -> JobState:
    name, report = f"{row['role']}-{row['index']}", REPORT.validate_python(row)
    return JobState(name, Duty(row["duty"]), report, role.restart, role.completion, role.batch)


def _earliest(*times: datetime | None) -> datetime:
    return min(filter(None, times))
