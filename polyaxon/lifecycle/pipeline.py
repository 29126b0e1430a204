"""Decides the next step of a pipeline, from its stored state and those of its steps that are under way."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto
from typing import NamedTuple

from polyaxon.lifecycle.state import State
from polyaxon.lifecycle.statuses import FINAL_STATUSES, STARTING, Condition, DesiredState, Reason, Status
from polyaxon.lifecycle.triggers import ENDED, StepStatus
from polyaxon.spec.messages import listing


class StepRun(NamedTuple):
    """A step with the state of its run. What is of the run is None if there is none, or it has been deleted."""

    id: int
    label: str
    run: int | None
    status: str | None
    reason: str | None
    message: str | None
    desired_state: str | None

    def __str__(self) -> str:
        return self.label + f" (#{self.run})" * bool(self.run)


@dataclass(frozen=True)
class PipelineObservation:
    started: Sequence[StepRun]
    """The steps that have been given a run, and whose ends are not stored yet."""
    counts: Mapping[str, int]
    """Steps by status. One that is ready counts as waiting, and one that has fanned out as its items."""
    concurrency: int
    ready: int | None = None
    """The first of the steps that are to be started or skipped."""
    culprit: StepRun | None = None
    """The first step that has failed, or else the first that was stopped."""
    requested: Condition | None = None
    """The end, or the suspension, that has been asked for."""
    awaited: Condition | None = None
    """The condition to show while a run that its params name must succeed first, or a failure if that cannot."""


class PipelineAction(Enum):
    NONE = auto()
    START_STEP = auto()
    END_STEP = auto()
    SKIP_THE_REST = auto()
    STOP_STEPS = auto()
    SUSPEND_STEPS = auto()
    UNSUSPEND_STEPS = auto()


@dataclass(frozen=True)
class PipelineDecision:
    """The state to store, then what to do. Every action can be repeated without harm."""

    state: State
    action: PipelineAction = PipelineAction.NONE
    step: int = 0
    status: StepStatus = StepStatus.SKIPPED
    message: str = ""
    """That of the step that ends, or of those that are skipped or stopped."""


def decide(state: State, observed: PipelineObservation) -> PipelineDecision:
    """Returns what to do next. After an action, observe the steps again and call it again."""
    for step in observed.started:
        if step.status is None:
            return PipelineDecision(state, PipelineAction.END_STEP, step.id, StepStatus.STOPPED, "its run was deleted")
        if step.status in FINAL_STATUSES:
            return PipelineDecision(
                state, PipelineAction.END_STEP, step.id, StepStatus(step.status), step.message or ""
            )
    requested, verdict = observed.requested, state.progress.verdict
    wanted = {step.desired_state for step in observed.started}
    if requested and requested.status is Status.SUSPENDED and not verdict:
        is_quiet = all(step.status == Status.SUSPENDED for step in observed.started)
        state = replace(state, condition=requested if is_quiet else replace(requested, status=Status.STOPPING))
        return PipelineDecision(
            state, PipelineAction.SUSPEND_STEPS if DesiredState.RUN in wanted else PipelineAction.NONE
        )
    if observed.awaited and observed.awaited.status is not Status.FAILED and not verdict:
        return PipelineDecision(replace(state, condition=observed.awaited))
    if verdict := verdict or requested or observed.awaited:
        return _tear_down(state, verdict, observed)
    if state.condition.status in (Status.SUSPENDED, Status.STOPPING) and DesiredState.SUSPEND in wanted:
        return PipelineDecision(state, PipelineAction.UNSUSPEND_STEPS)
    if observed.ready and len(observed.started) < observed.concurrency:
        if state.condition.status is not Status.RUNNING:  # any other message is about to be out of date
            state = _running(state, observed)
        return PipelineDecision(state, PipelineAction.START_STEP, observed.ready)
    if observed.started:
        return PipelineDecision(_running(state, observed))
    return PipelineDecision(replace(state, condition=_outcome(observed)))


def _tear_down(state: State, verdict: Condition, observed: PipelineObservation) -> PipelineDecision:
    stopping = state.with_progress(verdict=verdict).with_condition(Status.STOPPING, verdict.reason, verdict.message)
    if observed.counts.get(StepStatus.WAITING):
        return PipelineDecision(
            stopping, PipelineAction.SKIP_THE_REST, message=f"the pipeline {StepStatus(verdict.status).in_words}"
        )
    if any(step.desired_state in (DesiredState.RUN, DesiredState.SUSPEND) for step in observed.started):
        return PipelineDecision(stopping, PipelineAction.STOP_STEPS, message="stopped with its pipeline")
    if observed.started:
        return PipelineDecision(stopping)
    return PipelineDecision(
        stopping.with_condition(verdict.status, verdict.reason, f"{verdict.message}; {_summary(observed.counts)}")
    )


def _running(state: State, observed: PipelineObservation) -> State:
    done, total = sum(observed.counts.get(status, 0) for status in ENDED), sum(observed.counts.values())
    parts = [f"{done:,} of {total:,} steps done"]
    if observed.started:
        parts.append(f"now {listing(list(map(str, observed.started)))}")
    if not any(step.status == Status.RUNNING for step in observed.started):
        parts += [f"#{step.run}: {step.message}" for step in observed.started if step.reason not in STARTING][:1]
    if culprit := observed.culprit:
        parts.append(f"{culprit} {StepStatus(culprit.status or '').in_words}")
    return state.with_condition(Status.RUNNING, Reason.RUNNING_STEPS, "; ".join(parts))


def _outcome(observed: PipelineObservation) -> Condition:
    """A pipeline succeeds only if no step has failed, even one whose failure another step has dealt with."""
    if not (culprit := observed.culprit):
        return Condition(Status.SUCCEEDED, Reason.COMPLETED, _summary(observed.counts))
    if culprit.status != StepStatus.FAILED:
        return Condition(Status.STOPPED, Reason.STOP_REQUESTED, f"the step {culprit} was stopped: {culprit.message}")
    count = observed.counts.get(StepStatus.FAILED, 1)
    subject = f"{count:,} steps failed, first {culprit}" if count > 1 else f"the step {culprit} failed"
    return Condition(Status.FAILED, Reason.STEP_FAILED, f"{subject}: {culprit.message}")


def _summary(counts: Mapping[str, int]) -> str:
    total = sum(counts.values())
    by_status = ", ".join(f"{counts[status]:,} {status}" for status in ENDED if counts.get(status))
    return f"{total:,} step{'s' * (total != 1)}: {by_status}"
