"""Moves the decision function's State between memory and the database."""

from dataclasses import fields
from functools import partial

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone
from pydantic import TypeAdapter

from polyaxon.lifecycle import attempts
from polyaxon.lifecycle.state import JobReport, JobState, Observation, Progress, State
from polyaxon.lifecycle.statuses import FINAL_STATUSES, Condition, DesiredState, Reason, Status
from polyaxon.server.core.celery import wake
from polyaxon.server.core.prepared import prepared, save_fields
from polyaxon.server.experiments import actions
from polyaxon.server.experiments.history import set_condition
from polyaxon.server.experiments.models import Experiment, Job, Stage, role_and_index
from polyaxon.server.scheduler.admission import look_for_room
from polyaxon.spawners.plan import Duty
from polyaxon.spec.kinds import Kind
from polyaxon.spec.workload import Role

PROGRESS = TypeAdapter(Progress)
REPORT = TypeAdapter(JobReport)
REPORTED = [field.name for field in fields(JobReport)]


def load(experiment: Experiment) -> State:
    condition = Condition(
        Status(experiment.status), Reason(experiment.reason), experiment.message, experiment.culprit or None
    )
    rows = [] if experiment.kind == Kind.GROUP else list(_jobs(experiment.pk, experiment.attempt))
    latest = {job.name: job for job in rows}
    jobs = tuple(_job_state(job, experiment.spec.role(job.role)) for job in latest.values())
    return State(condition, experiment.attempt, jobs, PROGRESS.validate_python(experiment.progress))


def wishes(experiment: Experiment) -> Observation:
    """The observed that need no backend."""
    farewell = experiment.farewell
    return Observation(
        now=timezone.now(),
        wish=DesiredState(experiment.wish),
        rules=experiment.spec.termination,
        reports={},
        admission=experiment.granted_admission,
        farewell=Condition(Status.STOPPED, Reason(farewell["reason"]), farewell["message"]) if farewell else None,
        abandoned=experiment.abandoned,
    )


def save(experiment: Experiment, before: State, after: State) -> None:
    _save_jobs(experiment, before, after)
    changed = ["attempt"] if after.attempt != before.attempt else []
    if after.progress != before.progress:
        experiment.progress = PROGRESS.dump_python(after.progress, mode="json")
        changed += ["progress"]
    if after.progress.running_since or before.progress.running_since:
        counted = attempts.running_time(after, timezone.now())
        if counted != (experiment.seconds_run, experiment.counting_since):
            experiment.seconds_run, experiment.counting_since = counted
            changed += ["seconds_run", "counting_since"]
    if (after.attempt, after.progress.in_line) != (before.attempt, before.progress.in_line):
        # Into the line for admission, or out of it with whatever it held.
        experiment.stage, experiment.admission = Stage.WAITING if after.progress.in_line else Stage.OUT, {}
        changed += ["stage", "admission"]
        transaction.on_commit(look_for_room, robust=True)  # its failure must not drop the wake-ups below
    if after.condition == before.condition:
        save_fields(experiment, *changed)
        return
    set_condition(experiment, after.condition, also=changed)
    if experiment.group_id and after.condition.status.is_at_rest:
        transaction.on_commit(partial(wake, experiment.group_id))
    if experiment.is_final:
        _tell_the_others(experiment)


def _save_jobs(experiment: Experiment, before: State, after: State) -> None:
    if after.attempt != before.attempt:
        experiment.attempt = after.attempt
        experiment.create_jobs()
        return
    restarts = after.progress.replica_restarts
    if successors := dict(restarts.items() - before.progress.replica_restarts.items()):
        experiment.create_jobs(successors)
    for job in (new for old, new in zip(before.jobs, after.jobs, strict=True) if new != old):
        row = _job(experiment.pk, after.attempt, *role_and_index(job.name), restarts.get(job.name, 0))
        row.update(**vars(job.report))


def _tell_the_others(ended: Experiment) -> None:
    """Those that wait for it, a build that nothing else waits for, and the runs that it began."""
    for pk in _dependents(ended.pk):
        transaction.on_commit(partial(wake, pk))
    for build in (need.upstream for need in ended.needs):
        if build and build.automatic and not _dependents(build.pk):
            actions.stop(build)
    for child in _children(ended.pk):
        actions.retire(child, Reason.PARENT_ENDED, f"it was still open when #{ended.pk} ended")


def _job_state(job: Job, role: Role) -> JobState:
    report = REPORT.validate_python({name: getattr(job, name) for name in REPORTED})
    return JobState(job.name, Duty(job.duty), report, role.restart, role.completion)


@prepared
def _jobs(pk: int, attempt: int) -> QuerySet[Job]:
    return Job.objects.filter(experiment=pk, attempt=attempt)


@prepared
def _job(pk: int, attempt: int, role: str, index: int, restart: int) -> QuerySet[Job]:
    return Job.objects.filter(experiment=pk, attempt=attempt, role=role, index=index, restart=restart)


@prepared
def _dependents(pk: int) -> QuerySet[Experiment, int]:
    return _unfinished().filter(dependencies__upstream=pk).values_list("pk", flat=True)


@prepared
def _children(pk: int) -> QuerySet[Experiment]:
    return _unfinished().filter(group=pk).only("pk")


def _unfinished() -> QuerySet[Experiment]:
    return Experiment.objects.exclude(status__in=FINAL_STATUSES)
