"""Decides when a gang, or one of its replicas, is started again, and counts the time that it has run."""

from dataclasses import replace
from datetime import datetime, timedelta

from polyaxon.lifecycle import completion, pauses
from polyaxon.lifecycle.state import Action, JobReport, Observation, Progress, State, Step
from polyaxon.lifecycle.statuses import CRASHES, DISRUPTIONS, Condition, Reason, Status
from polyaxon.spec.messages import duration
from polyaxon.spec.workload import Termination

MAX_BACK_OFF = 300
MAX_BACK_OFF_IN_QUEUE = 10
"""The longest back-off, in seconds, over which a gang keeps its place in the queue."""
CARRIED_OVER = ("began_at", "seconds_run", "restarts", "disruptions", "rollbacks", "free_restarts")


def may_restart(progress: Progress, outcome: Condition, rules: Termination) -> bool:
    if outcome.status is not Status.FAILED:
        return outcome.status is Status.QUEUED
    if progress.recovery:
        return progress.recovery.restarts != "nothing"
    if outcome.reason in DISRUPTIONS:
        return progress.disruptions < rules.max_disruptions
    return outcome.reason in CRASHES and progress.restarts < rules.max_restarts


def restart(state: State, outcome: Condition, observed: Observation) -> State:
    if outcome.status is Status.QUEUED:  # our own doing, which spends no budget
        rollbacks = state.progress.rollbacks + (outcome.reason is Reason.UNSCHEDULABLE)
        return replace(next_attempt(state), condition=outcome).with_progress(rollbacks=rollbacks)
    recovery = state.progress.recovery
    if outcome.reason in DISRUPTIONS and not recovery:
        count = state.progress.disruptions + 1
        state, budget = (
            state.with_progress(disruptions=count),
            f"disruption {count} of {observed.rules.max_disruptions}",
        )
    else:
        state, count, budget = spend(state, not recovery or recovery.is_counted, observed.rules)
    delay = back_off(count)
    message = f"starting again in {duration(delay)} ({budget}): {outcome.message}"
    state = next_attempt(state).with_progress(not_before=observed.now + timedelta(seconds=delay))
    is_queued = delay <= MAX_BACK_OFF_IN_QUEUE
    return replace(state, is_queued=is_queued).with_condition(Status.QUEUED, Reason.RESTARTING, message)


def spend(state: State, is_counted: bool, rules: Termination) -> tuple[State, int, str]:
    """Notes one more restart. Returns its number too, and the words for it."""
    if is_counted:
        count = state.progress.restarts + 1
        return state.with_progress(restarts=count), count, f"restart {count} of {rules.max_restarts}"
    count = state.progress.free_restarts + 1
    return state.with_progress(free_restarts=count), count, f"uncounted restart {count}"


def back_off(count: int) -> int:
    """Returns the seconds to wait before the restart with that number."""
    return min(1 << min(count - 1, 16), MAX_BACK_OFF)


def next_attempt(state: State) -> State:
    past = state.progress
    tallies = {} if past.recovery else past.tallies  # only a batch's failure has finished completions run again
    is_resumed = any(tally.succeeded or tally.failed for tally in tallies.values())
    return replace(
        state,
        attempt=state.attempt + 1,
        jobs=tuple(replace(job, report=JobReport()) for job in state.jobs),
        progress=Progress(
            **{name: getattr(past, name) for name in CARRIED_OVER}, tallies=tallies, is_resumed=is_resumed
        ),
        is_queued=False,
    )


def after_suspension(state: State) -> State:
    """Returns the next attempt, whose deadlines count anew."""
    state = next_attempt(state)
    tallies = {key: replace(tally, began_at=None) for key, tally in state.progress.tallies.items()}
    return state.with_progress(began_at=None, tallies=tallies)


def add_running_time(state: State, now: datetime) -> State:
    """Adds the attempt's running time to what `timeout` counts."""
    if not state.progress.running_since:
        return state
    return state.with_progress(running_since=None, seconds_run=_seconds_run(state, state.progress.running_since, now))


def running_time(state: State, now: datetime) -> tuple[float, float | None]:
    """Returns the seconds that it has run, and the Unix time from which to count on for as long as it runs."""
    progress = state.progress
    if not (since := progress.running_since):
        return progress.seconds_run, None
    if not state.live_jobs():
        return _seconds_run(state, since, now), None
    woken = max([since.timestamp(), *(end for _, end in progress.pauses)])
    return progress.seconds_run + pauses.length(pauses.awake(since.timestamp(), woken, progress.pauses)), woken


def schedule_replicas(state: State, observed: Observation) -> State:
    """Sets a restart time for each ended job that its role's policy and the budget allow to run again."""
    counts, times = state.progress.replica_restarts, dict(state.progress.restart_at)
    budget, spent = observed.rules.max_replica_restarts, sum(counts.values())
    for job in state.jobs:
        if job.name not in times and job.wants_restart and (budget is None or spent + len(times) < budget):
            times[job.name] = observed.now + timedelta(seconds=back_off(counts.get(job.name, 0) + 1))
    return state.with_progress(restart_at=times)


def restart_due(state: State, now: datetime) -> Step | None:
    """Returns the step that resets and starts the due replicas at once, as the reports are of their last runs."""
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
    """Returns a failure if the budget denies a job its restart, even though its end alone would not fail the gang."""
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


def _seconds_run(state: State, since: datetime, now: datetime) -> float:
    """Returns the running time up to the last job's end, of which the server may hear much later."""
    end = min(max(job.report.finished_at or now for job in state.jobs), now)
    awake = pauses.awake(since.timestamp(), end.timestamp(), state.progress.pauses)
    return state.progress.seconds_run + pauses.length(awake)
