"""Starts single replicas again, while their peers run on."""

from dataclasses import replace
from datetime import datetime, timedelta

from polyaxon.lifecycle import completion
from polyaxon.lifecycle.attempts import back_off
from polyaxon.lifecycle.state import Action, JobReport, Observation, State, Step
from polyaxon.lifecycle.statuses import Condition, Reason, Status
from polyaxon.lifecycle.wording import duration


def schedule(state: State, observed: Observation) -> State:
    """Gives a time to each ended job that is to run again."""
    counts, times = state.progress.replica_restarts, dict(state.progress.restart_at)
    budget, spent = observed.rules.max_replica_restarts, sum(counts.values())
    for job in state.jobs:
        if job.name not in times and job.wants_restart and (budget is None or spent + len(times) < budget):
            times[job.name] = observed.now + timedelta(seconds=back_off(counts.get(job.name, 0) + 1))
    return state.with_progress(restart_at=times)


def restart_due(state: State, now: datetime) -> Step | None:
    """It starts them in the same step, since what was seen of them is their predecessors'."""
    counts, times = state.progress.replica_restarts, state.progress.restart_at
    if not (due := tuple(name for name, time in times.items() if time <= now)):
        return None
    jobs = tuple(replace(job, report=JobReport()) if job.name in due else job for job in state.jobs)
    restarted = replace(state, jobs=jobs).with_progress(
        replica_restarts=counts | {name: counts.get(name, 0) + 1 for name in due},
        restart_at={name: time for name, time in times.items() if name not in due},
    )
    return Step(restarted, Action.START, due)


def out_of_restarts(state: State, now: datetime) -> Condition | None:
    """For a job that the budget denies a restart, and whose end alone would not fail the gang."""
    denied = [job for job in state.jobs if job.wants_restart and job.name not in state.progress.restart_at]
    if not denied or completion.is_decided(state.with_progress(restart_at={job.name: now for job in denied})):
        return None
    return Condition(Status.FAILED, Reason.ERROR, completion.failure_message(state, denied[0]))


def restart_message(state: State) -> str | None:
    job = next((job for job in state.jobs if job.name in state.progress.restart_at), None)
    if not job:
        return None
    count = state.progress.replica_restarts.get(job.name, 0) + 1
    return f"starting {job.name} again in {duration(back_off(count))} (its restart {count}): {job.report.message}"
