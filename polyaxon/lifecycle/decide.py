"""Decides the next step of a workload, from its stored state and what the backend shows."""

from dataclasses import replace
from datetime import timedelta

from polyaxon.lifecycle import completion, diagnosis, pauses, restarts, supervision
from polyaxon.lifecycle.batches import supervision as batches
from polyaxon.lifecycle.batches.views import is_dismissed
from polyaxon.lifecycle.state import Action, JobState, Observation, State, Step
from polyaxon.lifecycle.statuses import DISRUPTIONS, Condition, DesiredState, Reason, Status
from polyaxon.lifecycle.supervision import preemption, requested_end
from polyaxon.spawners.plan import Duty

QUOTA_BACK_OFF = 5
ABANDONED = Condition(
    Status.STOPPED, Reason.STOP_REQUESTED, "stopped by force; whatever still runs is removed once it can be reached"
)


def decide(state: State, observed: Observation) -> Step:
    """Returns a workload's next step. Call it again with the state that it returns, until that stays the same."""
    if state.condition.status.is_final:
        return _clean_up(state, observed)
    if observed.abandoned and state.progress.on_backend:
        return Step(state.with_progress(on_backend=False, verdict=ABANDONED))
    if state.progress.on_backend:
        state = replace(state, jobs=tuple(_refresh(job, state, observed) for job in state.jobs))
        reported = (pause for job in state.jobs for pause in job.report.pauses)
        state = state.with_progress(pauses=pauses.merged([*state.progress.pauses, *reported]))
    if state.progress.verdict and state.has_batches:
        state = batches.count_last_ends(state, state.progress.verdict, observed)
    if state.progress.verdict:
        return tear_down(state, state.progress.verdict, observed)
    if state.progress.on_backend:
        return _supervise(state, observed)
    return _wait_to_start(state, observed)


def decide_external(state: State, observed: Observation) -> State:
    """Returns the next state of a run outside the platform. It cannot be signalled, so a stop only ends its record."""
    end = requested_end(observed)
    return replace(state, condition=end) if end and not state.condition.status.is_final else state


def tear_down(state: State, verdict: Condition, observed: Observation) -> Step:
    """Ends an attempt: signals what still runs, waits, removes everything, and only then shows the outcome."""
    if state.progress.on_backend and (live := state.live_jobs()):
        # A culprit that never started still has a pod, which could take the room that its peers leave.
        jobs = (*live, verdict.culprit) if verdict.culprit else live
        return Step(state.with_condition(Status.STOPPING, verdict.reason, verdict.message), Action.TERMINATE, jobs)

    outcome, never_started = _outcome(state, verdict, observed), state.live_jobs()
    state = replace(state, jobs=tuple(_closed(job, outcome, observed) for job in state.jobs))
    will_restart = restarts.may_restart(state.progress, outcome, observed.rules)
    if will_restart and (requested := requested_end(observed)):
        outcome, will_restart = requested, False

    if will_restart and never_started:  # their ends are stored before the next attempt's jobs take their place
        return Step(state)
    if not state.progress.on_backend:
        state = restarts.add_running_time(state, observed.now)
        return Step(_restarted(state, outcome, observed) if will_restart else _concluded(state, outcome))
    if not will_restart and _keeps_pods(state, outcome, observed):
        kept = _concluded(state, outcome).with_progress(keep_until=observed.now + timedelta(seconds=observed.rules.ttl))
        names = (job.name for job in state.jobs if observed.rules.keeps_stopped or job.status is not Status.STOPPED)
        return Step(kept, Action.KEEP, tuple(names))
    if any(job.report.reason in DISRUPTIONS for job in state.jobs):
        # Such a pod is reported as failed while it is still on its way out, which can take minutes.
        state = state.with_condition(Status.STOPPING, outcome.reason, outcome.message)
    return Step(state, Action.REMOVE)


def _supervise(state: State, observed: Observation) -> Step:
    return (batches.supervise if state.has_batches else supervision.supervise)(state, observed)


def _restarted(state: State, outcome: Condition, observed: Observation) -> State:
    restarted = restarts.restart(state, outcome, observed)
    if outcome.reason is not Reason.WAITING_FOR_QUOTA:
        return restarted
    # Admission may not see that quota, and would let it in again at once.
    delay = min(QUOTA_BACK_OFF * restarts.back_off(state.attempt), restarts.MAX_BACK_OFF)
    return restarted.with_progress(not_before=observed.now + timedelta(seconds=delay))


def _refresh(job: JobState, state: State, observed: Observation) -> JobState:
    if job.status.is_final:
        return job
    verdict = state.progress.verdict
    if verdict and verdict.culprit == job.name:  # it never started
        return job.with_report(
            status=Status.FAILED, reason=verdict.reason, message=verdict.message, finished_at=observed.now
        )
    if job.name in observed.reports:
        seen = observed.reports[job.name]  # a node that is back tells nothing of its silence
        if seen.status is Status.STOPPED and not _was_asked_to_stop(job, state):
            message = f"{job.name} was stopped from outside the platform, as by a shutdown or a logout"
            seen = replace(seen, status=Status.FAILED, reason=Reason.EVICTED, message=message)
        if seen.status is Status.STOPPED and not verdict and is_dismissed(job, state.progress):
            seen = replace(seen, reason=Reason.NO_LONGER_NEEDED)
        if seen.status.is_final and not seen.started_at:  # kubelet forgets when an evicted container started
            seen = replace(seen, started_at=job.report.started_at)
        return replace(job, report=replace(seen, pauses=pauses.merged([*job.report.pauses, *seen.pauses])))
    if verdict:
        return job.with_report(status=Status.STOPPED, finished_at=observed.now)
    if job.status is Status.CREATED:
        return job
    if is_dismissed(job, state.progress):
        return job.with_report(status=Status.STOPPED, reason=Reason.NO_LONGER_NEEDED, finished_at=observed.now)
    message = f"{job.name} was deleted by someone else"
    return job.with_report(status=Status.FAILED, reason=Reason.DELETED, message=message, finished_at=observed.now)


def _was_asked_to_stop(job: JobState, state: State) -> bool:
    """Says whether the platform stopped the job. Each ground for a stop is stored before the signal is sent."""
    progress = state.progress
    return bool(
        progress.verdict or (progress.draining_since and job.duty is Duty.SERVICE) or is_dismissed(job, progress)
    )


def _wait_to_start(state: State, observed: Observation) -> Step:
    suspended = state.condition.status is Status.SUSPENDED
    if suspended and observed.desired_state is DesiredState.SUSPEND:
        return Step(state)
    if verdict := requested_end(observed) or preemption(observed):
        return Step(state.with_progress(verdict=verdict))
    if suspended:
        afresh = restarts.after_suspension(state)
        return Step(afresh.with_condition(Status.QUEUED, Reason.RESTARTING, "unsuspended"))
    if observed.awaited and observed.awaited.status is Status.FAILED:
        return Step(state.with_progress(verdict=observed.awaited))
    if observed.awaited:
        return Step(replace(state, condition=observed.awaited))
    if state.progress.not_before and observed.now < state.progress.not_before:
        return Step(state, again_at=state.progress.not_before)
    if not state.is_queued:
        queued = replace(state, is_queued=True)
        return Step(queued.with_condition(Status.QUEUED, Reason.AWAITING_ADMISSION, "waiting for admission"))
    if not observed.admission:
        return Step(state)
    return _supervise(state.with_progress(on_backend=True, began_at=state.progress.began_at or observed.now), observed)


def _clean_up(state: State, observed: Observation) -> Step:
    if not state.progress.on_backend:
        return Step(state)
    if observed.abandoned:
        return Step(state.with_progress(on_backend=False))
    keep_until = state.progress.keep_until
    if keep_until and observed.now < keep_until and observed.desired_state is not DesiredState.DELETE:
        return Step(state, again_at=keep_until)
    return Step(state, Action.REMOVE)


def _outcome(state: State, verdict: Condition, observed: Observation) -> Condition:
    """Returns the verdict, corrected by the exits that were reported while the gang was torn down."""
    failed = [] if state.has_batches else completion.failures(state, observed.rules)
    if failed and (verdict.status is Status.SUCCEEDED or any(job.name == verdict.culprit for job in failed)):
        return completion.failure(state, failed)
    if verdict.status is Status.SUSPENDED:
        return requested_end(observed) or verdict
    return verdict


def _closed(job: JobState, outcome: Condition, observed: Observation) -> JobState:
    if not job.status.is_final:
        job = job.with_report(status=Status.STOPPED, finished_at=observed.now)
    if outcome.culprit:
        return diagnosis.mark_peer_failure(job, outcome.culprit)
    if job.status is not Status.STOPPED:
        return job
    reason = Reason.NO_LONGER_NEEDED if outcome.status is Status.SUCCEEDED else outcome.reason
    return job.with_report(reason=reason, message=f"{job.name} was stopped: {outcome.message}")


def _keeps_pods(state: State, outcome: Condition, observed: Observation) -> bool:
    return (
        observed.rules.ttl > 0
        and observed.desired_state is DesiredState.RUN
        and outcome.status in (Status.SUCCEEDED, Status.FAILED)
        and all(job.report.exit_code is not None and job.report.reason not in DISRUPTIONS for job in state.jobs)
    )


def _concluded(state: State, outcome: Condition) -> State:
    return replace(state, condition=outcome, is_queued=False).with_progress(verdict=None)
