"""Takes an attempt down: signal what still runs, wait, remove everything, and only then show the outcome."""

from dataclasses import replace
from datetime import timedelta

from polyaxon.lifecycle import attempts, completion, diagnosis
from polyaxon.lifecycle.state import Action, JobState, Observation, State, Step
from polyaxon.lifecycle.statuses import DISRUPTIONS, Condition, DesiredState, Reason, Status
from polyaxon.lifecycle.supervision import requested_end


def tear_down(state: State, verdict: Condition, observed: Observation) -> Step:
    if state.progress.on_backend and (live := state.live_jobs()):
        # A culprit that never started still has a pod, which could take the room that its peers leave.
        jobs = (*live, verdict.culprit) if verdict.culprit else live
        return Step(state.with_condition(Status.STOPPING, verdict.reason, verdict.message), Action.TERMINATE, jobs)

    outcome, never_started = _outcome(state, verdict, observed), state.live_jobs()
    state = replace(state, jobs=tuple(_closed(job, outcome, observed) for job in state.jobs))
    restarts = attempts.may_restart(state.progress, outcome, observed.rules)
    if restarts and (requested := requested_end(observed)):
        outcome, restarts = requested, False

    if restarts and never_started:  # their ends are stored before the next attempt's jobs take their place
        return Step(state)
    if not state.progress.on_backend:
        state = attempts.add_running_time(state, observed.now)
        return Step(attempts.restart(state, outcome, observed) if restarts else _concluded(state, outcome))
    if not restarts and _keeps_pods(state, outcome, observed):
        kept = _concluded(state, outcome).with_progress(keep_until=observed.now + timedelta(seconds=observed.rules.ttl))
        names = (job.name for job in state.jobs if observed.rules.keeps_stopped or job.status is not Status.STOPPED)
        return Step(kept, Action.KEEP, tuple(names))
    if any(job.report.reason in DISRUPTIONS for job in state.jobs):
        # Such a pod is reported as failed while it is still on its way out, which can take minutes.
        state = state.with_condition(Status.STOPPING, outcome.reason, outcome.message)
    return Step(state, Action.REMOVE)


def _outcome(state: State, verdict: Condition, observed: Observation) -> Condition:
    """The verdict, in the light of the ends that were reported while the gang was taken down."""
    failed = completion.failures(state, observed.rules)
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
