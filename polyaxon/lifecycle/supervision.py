"""Supervises an attempt from its start until it has a verdict: how it will end."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime, timedelta

from polyaxon.lifecycle import completion, diagnosis, pauses, restarts
from polyaxon.lifecycle.state import Action, JobState, Observation, State, Step
from polyaxon.lifecycle.statuses import Condition, DesiredState, Reason, Status
from polyaxon.spawners.plan import Duty
from polyaxon.spec.messages import duration, listing

MAX_PLACEMENTS = 3
WAIT_FOR_CULPRIT = timedelta(seconds=15)
SAVING_POLL_INTERVAL = timedelta(seconds=5)
QUOTA_POLL_INTERVAL = timedelta(seconds=5)
HEALTHY = frozenset({Reason.SUBMITTED, Reason.LAUNCHING, Reason.STARTED, Reason.WAITING_FOR_ROLE})


def supervise(state: State, observed: Observation) -> Step:
    if not state.progress.running_since and all(job.report.started_at for job in state.jobs):
        # A gang that is first seen after its end has run all the same.
        began = observed.now if state.live_jobs() else max(filter(None, (job.report.started_at for job in state.jobs)))
        return Step(_with_status(state.with_progress(running_since=min(began, observed.now))))
    state = with_start_times(state, observed.now)
    scheduled = restarts.schedule_replicas(state, observed)
    if scheduled != state:  # an end is stored before its successor takes its place
        return Step(_with_status(scheduled))
    if completion.failures(state, observed.rules) and not state.progress.failing_since:
        state = state.with_progress(failing_since=observed.now)
    if not state.progress.failing_since and (verdict := restarts.out_of_restarts(state, observed.now)):
        return Step(state.with_progress(verdict=verdict))
    if completion.is_decided(state) and not state.progress.draining_since:
        state = state.with_progress(draining_since=observed.now)

    due_at, verdict = min(
        _endings(state, observed), key=lambda ending: max(ending[0], observed.now), default=(None, None)
    )
    if due_at and due_at <= observed.now:
        return Step(state.with_progress(verdict=verdict))

    # Trouble with saving comes with no event.
    times = [due_at, observed.now + SAVING_POLL_INTERVAL if saving(state) else None]
    if not state.progress.draining_since:
        if restarted := restarts.restart_due(state, observed.now):
            return restarted
        times += state.progress.restart_at.values()
    step = Step(_with_status(state), again_at=min(filter(None, times), default=None))
    if missing := tuple(job.name for job in state.jobs if job.status is Status.CREATED):
        if observed.quota_refusal:
            return wait_for_quota(state, observed.quota_refusal, observed)
        return replace(step, action=Action.START, jobs=missing)
    if state.progress.draining_since and (serving := state.live_jobs(Duty.SERVICE)):
        return replace(step, action=Action.TERMINATE, jobs=serving)
    return step


def requested_end(observed: Observation) -> Condition | None:
    if observed.desired_state is DesiredState.RUN:
        return None
    if observed.desired_state is DesiredState.SUSPEND:
        return Condition(Status.SUSPENDED, Reason.SUSPEND_REQUESTED, "suspended on request")
    return observed.stop_reason or Condition(Status.STOPPED, Reason.STOP_REQUESTED, "stopped on request")


def preemption(observed: Observation) -> Condition | None:
    if not (observed.admission and observed.admission.preempted_by):
        return None
    message = f"preempted by #{observed.admission.preempted_by}, which has a higher priority; it will go on later"
    return Condition(Status.QUEUED, Reason.PREEMPTED, message)


def with_start_times(state: State, now: datetime) -> State:
    """Records since when the gang is starting, and partly placed. A wait at a gate is free while it holds no node."""
    progress, holds_a_node = state.progress, any(job.report.node for job in state.jobs)
    is_gated = any(job.report.reason is Reason.GATED for job in state.jobs)
    if progress.running_since:
        if is_gated:
            return state.with_progress(partly_placed_since=progress.partly_placed_since or now)
        lacks_a_pod = any(map(_lacks_a_pod, state.jobs))  # as while it waits for a quota
        return state if lacks_a_pod else state.with_progress(partly_placed_since=None)
    is_partial = holds_a_node and _unplaced(state)
    return state.with_progress(
        starting_since=None if is_gated and not holds_a_node else progress.starting_since or now,
        partly_placed_since=(progress.partly_placed_since or now) if is_partial else None,
    )


def wait_for_quota(state: State, words: str, observed: Observation) -> Step:
    """Waits for room that admission had counted on, or could not see. Half a gang first gives back what it holds."""
    now, condition = observed.now, Condition(Status.QUEUED, Reason.WAITING_FOR_QUOTA, words)
    if state.progress.running_since:
        since, message = state.progress.partly_placed_since or now, f"a replica cannot start again: {words}"
        needs_it = not (observed.is_elastic or _is_work_over(state))
        if needs_it and pauses.after(since, observed.rules.start_timeout) <= now:
            return Step(state.with_progress(verdict=replace(condition, message=message)))
        waiting = state.with_condition(Status.RUNNING, Reason.WAITING_FOR_QUOTA, message)
        return Step(waiting.with_progress(partly_placed_since=since), again_at=now + QUOTA_POLL_INTERVAL)
    if any(job.status is not Status.CREATED for job in state.jobs):
        return Step(state.with_progress(verdict=condition))
    return Step(
        replace(state, condition=condition).with_progress(starting_since=None), again_at=now + QUOTA_POLL_INTERVAL
    )


def _lacks_a_pod(job: JobState) -> bool:
    return job.status is Status.CREATED and not job.is_waiting


def _unplaced(state: State) -> tuple[str, str] | None:
    """Returns a job that gets no node, or no pod at all (as when a webhook is down), and the reason."""
    for job in state.jobs:
        if job.report.reason in (Reason.UNSCHEDULABLE, Reason.GATED):
            return job.name, job.report.message
        if _lacks_a_pod(job) and state.condition.reason is Reason.BACKEND_UNAVAILABLE:
            return job.name, f"{job.name} could not be created: {state.condition.message}"
    return None


def _endings(state: State, observed: Observation) -> Iterator[tuple[datetime, Condition]]:
    """Yields each verdict that the attempt is heading for, with its time. Of those that are due, the first wins."""
    progress, rules = state.progress, observed.rules

    # A job reports its end only once its outputs are saved. Until then, that end may be the one that counts.
    unsaved = saving(state)

    if progress.failing_since and not any(job.report.exit_code or rules.forgives_stragglers for job in unsaved):
        failed = completion.failures(state, rules)
        # A replica that only lost its connection is rarely the cause: give the cause time to show.
        culprit_may_live = state.live_jobs() and all(map(diagnosis.lost_a_peer, failed))
        if failed:
            due_at = progress.failing_since + WAIT_FOR_CULPRIT if culprit_may_live else observed.now
            yield due_at, completion.failure(state, failed)

    if progress.draining_since:
        success = completion.success(state)
        if unfinished := state.live_jobs(Duty.WORKER):
            cut = f"{listing(unfinished)} had not finished {duration(rules.drain_timeout)} later (drain_timeout)"
            due_at = pauses.after(progress.draining_since, rules.drain_timeout, progress.pauses)
            yield due_at, replace(success, message=f"{success.message}; {cut}")
        else:
            yield observed.now, success

    if requested := requested_end(observed):
        yield observed.now, requested
    if not _is_work_over(state):
        yield from limits(state, observed)


def limits(state: State, observed: Observation) -> Iterator[tuple[datetime, Condition]]:
    """Yields the verdicts that cut the work short, each with its time."""
    progress, rules = state.progress, observed.rules
    if preempted := preemption(observed):
        yield observed.now, preempted

    if rules.deadline and progress.began_at:
        message = f"it was active for longer than {duration(rules.deadline)} (activeDeadlineSeconds)"
        message += f": {stuck.report.message}" if (stuck := troubled(state)) else ""
        yield (
            pauses.after(progress.began_at, rules.deadline),
            Condition(Status.FAILED, Reason.DEADLINE_EXCEEDED, message),
        )
    if progress.running_since:
        yield from _running_limits(state, progress.running_since, observed)
        if progress.partly_placed_since and not observed.is_elastic and (unplaced := _unplaced(state)):
            yield pauses.after(progress.partly_placed_since, rules.start_timeout), rolled_back(state, *unplaced)
    elif progress.starting_since:
        yield pauses.after(progress.starting_since, rules.start_timeout), _never_started(state, rules.start_timeout)
        limit = observed.admission and observed.admission.placement_timeout
        if progress.partly_placed_since and limit and (unplaced := _unplaced(state)):
            yield pauses.after(progress.partly_placed_since, limit), rolled_back(state, *unplaced)


def _running_limits(state: State, since: datetime, observed: Observation) -> Iterator[tuple[datetime, Condition]]:
    if timeout := observed.rules.timeout:
        message = f"it ran for longer than {duration(timeout)} (timeout)"
        due_at = pauses.after(since, timeout - state.progress.seconds_run, state.progress.pauses)
        yield due_at, Condition(Status.FAILED, Reason.DEADLINE_EXCEEDED, message)
    if stall := observed.rules.stall_timeout:
        message = f"no replica wrote a line or a metric for {duration(stall)} (stall_timeout)"
        quiet_since = max(since, observed.last_output or since)
        yield pauses.after(quiet_since, stall, state.progress.pauses), Condition(Status.FAILED, Reason.STALLED, message)


def _never_started(state: State, limit: float) -> Condition:
    late = f"did not start within {duration(limit)} (start_timeout)"
    if stuck := troubled(state):
        return Condition(Status.FAILED, stuck.report.reason, f"the gang {late}: {stuck.report.message}", stuck.name)
    if unplaced := _unplaced(state):
        return Condition(Status.FAILED, Reason.UNSCHEDULABLE, f"the gang {late}: {unplaced[1]}", unplaced[0])
    return Condition(Status.FAILED, Reason.DEADLINE_EXCEEDED, f"{listing(_unstarted(state))} {late}")


def rolled_back(state: State, job: str, why: str) -> Condition:
    count = state.progress.rollbacks + 1
    message = f"the gang was placed only in part (try {count} of {MAX_PLACEMENTS}): {why}"
    if count < MAX_PLACEMENTS:
        return Condition(Status.QUEUED, Reason.UNSCHEDULABLE, message)
    return Condition(Status.FAILED, Reason.UNSCHEDULABLE, message, job)


def _with_status(state: State) -> State:
    status = Status.RUNNING if state.progress.running_since else Status.STARTING
    if stuck := troubled(state):
        return state.with_condition(status, stuck.report.reason, stuck.report.message)
    if not state.progress.draining_since and (message := restarts.restart_message(state)):
        return state.with_condition(status, Reason.RESTARTING, message)
    if status is Status.STARTING:
        return state.with_condition(status, Reason.LAUNCHING, f"starting {listing(_unstarted(state))}")
    if state.progress.draining_since:
        message = f"{completion.success(state).message}; waiting for {listing(state.live_jobs(Duty.WORKER))} to finish"
        return state.with_condition(status, Reason.DRAINING, message)
    return state.with_condition(status, Reason.STARTED, f"running {listing([job.name for job in state.jobs])}")


def troubled(state: State) -> JobState | None:
    """Returns a live job with a problem that may yet pass, such as a failed image pull."""
    return next((job for job in state.jobs if not job.status.is_final and job.report.reason not in HEALTHY), None)


def _is_work_over(state: State) -> bool:
    """Whether only the end of other jobs, or saving, is left. No limit on the work applies then."""
    is_saving_the_end = any(job.duty is Duty.LEADER or job.report.exit_code for job in saving(state))
    return bool(state.progress.draining_since) or is_saving_the_end


def saving(state: State) -> list[JobState]:
    return [job for job in state.jobs if job.report.reason is Reason.SAVING_OUTPUTS]


def _unstarted(state: State) -> list[str]:
    return [job.name for job in state.jobs if not (job.report.started_at or job.is_waiting)]
