"""The next step of an experiment, from its stored state and what the backend shows."""

from dataclasses import replace

from polyaxon.lifecycle import attempts, pauses
from polyaxon.lifecycle.ending import wind_down
from polyaxon.lifecycle.state import Action, Facts, JobState, State, Step
from polyaxon.lifecycle.statuses import Condition, Reason, Status, Wish
from polyaxon.lifecycle.supervision import preemption, requested_end, supervise
from polyaxon.spawners.plan import Duty

ABANDONED = Condition(
    Status.STOPPED, Reason.STOP_REQUESTED, "stopped by force; whatever still runs is removed once it can be reached"
)


def decide(state: State, facts: Facts) -> Step:
    """Call it again with the state that it returns, until that stays the same."""
    if state.condition.status.is_final:
        return _tidy_up(state, facts)
    if facts.abandoned and state.progress.on_backend:
        return Step(state.noting(on_backend=False, verdict=ABANDONED))
    if state.progress.on_backend:
        state = replace(state, jobs=tuple(_refresh(job, state, facts) for job in state.jobs))
        reported = (pause for job in state.jobs for pause in job.report.pauses)
        state = state.noting(pauses=pauses.merged([*state.progress.pauses, *reported]))
    if state.progress.verdict:
        return wind_down(state, state.progress.verdict, facts)
    if state.progress.on_backend:
        return supervise(state, facts)
    return _wait_to_start(state, facts)


def _refresh(job: JobState, state: State, facts: Facts) -> JobState:
    if job.status.is_final:
        return job
    verdict = state.progress.verdict
    if verdict and verdict.culprit == job.name:  # it never started
        return job.reporting(
            status=Status.FAILED, reason=verdict.reason, message=verdict.message, finished_at=facts.now
        )
    if job.name in facts.seen:
        seen = facts.seen[job.name]  # a node that is back tells nothing of its silence
        if seen.status is Status.STOPPED and not _was_asked_to_stop(job, state):
            message = f"{job.name} was stopped from outside the platform, as by a shutdown or a logout"
            seen = replace(seen, status=Status.FAILED, reason=Reason.EVICTED, message=message)
        return replace(job, report=replace(seen, pauses=pauses.merged([*job.report.pauses, *seen.pauses])))
    if verdict:
        return job.reporting(status=Status.STOPPED, finished_at=facts.now)
    if job.status is Status.CREATED:
        return job
    message = f"{job.name} was deleted by someone else"
    return job.reporting(status=Status.FAILED, reason=Reason.DELETED, message=message, finished_at=facts.now)


def _was_asked_to_stop(job: JobState, state: State) -> bool:
    """Either ground for a stop is stored before the signal is sent."""
    return bool(state.progress.verdict or (state.progress.draining_since and job.duty is Duty.SERVES))


def _wait_to_start(state: State, facts: Facts) -> Step:
    suspended = state.condition.status is Status.SUSPENDED
    if suspended and facts.wish is Wish.SUSPEND:
        return Step(state)
    if verdict := requested_end(facts) or preemption(facts):
        return Step(state.noting(verdict=verdict))
    if suspended:
        afresh = attempts.next_attempt(state).noting(began_at=None)
        return Step(afresh.showing(Status.QUEUED, Reason.RESTARTING, "unsuspended"))
    if facts.awaited:
        is_hopeless = facts.awaited.status is Status.FAILED
        return Step(state.noting(verdict=facts.awaited) if is_hopeless else replace(state, condition=facts.awaited))
    if state.progress.not_before and facts.now < state.progress.not_before:
        return Step(state, again_at=state.progress.not_before)
    if not state.progress.in_line:
        return Step(
            state.noting(in_line=True).showing(Status.QUEUED, Reason.AWAITING_ADMISSION, "waiting for admission")
        )
    if not facts.admission:
        return Step(state)
    return supervise(state.noting(on_backend=True, began_at=state.progress.began_at or facts.now), facts)


def _tidy_up(state: State, facts: Facts) -> Step:
    if not state.progress.on_backend:
        return Step(state)
    if facts.abandoned:
        return Step(state.noting(on_backend=False))
    keep_until = state.progress.keep_until
    if keep_until and facts.now < keep_until and facts.wish is not Wish.DELETE:
        return Step(state, again_at=keep_until)
    return Step(state, Action.REMOVE)
