"""Decides the next step of a sweep, from its stored state and its trials."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from enum import Enum, auto

from polyaxon.lifecycle.state import State
from polyaxon.lifecycle.statuses import STARTING, Condition, DesiredState, Reason, Status
from polyaxon.lifecycle.sweep_state import SweepState, TrialRow
from polyaxon.search.trials import Outcome
from polyaxon.spec.scalars import rounded

MAX_INITIAL_FAILURES = 5
"""A sweep fails after this many failed trials, or settings with all their seeds, if none has worked."""
MAX_FAILED_SEEDS = 10
"""Of a setting with more seeds, so many stand for all, or a broken script would be run hundreds of times."""
MIN_PLANNED = 10
"""A sweep with no budget takes its share of failures of at least so many trials, or the first would be 100%."""


@dataclass(frozen=True)
class SweepObservation:
    trials: SweepState
    requested: Condition | None = None
    """The end, or the suspension, that has been asked for."""
    awaited: Condition | None = None
    """The condition to show while an upstream run or a build must succeed first, or a failure if that cannot."""
    finding: Condition | None = None
    """A verdict from what the trials have logged, such as a target that is reached."""
    prunable: Mapping[int, str] = field(default_factory=dict)
    """Why a stopping policy ends each of these trials, by their ids."""
    forbidden: str = ""
    """Why the sweep's user may not run another trial, if that is so."""
    has_added: bool | None = None
    """Whether the last ADD_TRIAL of this pass added one. It is False if the search had nothing to propose."""


class SweepAction(Enum):
    NONE = auto()
    ADD_TRIAL = auto()
    STOP_TRIALS = auto()
    SUSPEND_TRIALS = auto()
    UNSUSPEND_TRIALS = auto()


@dataclass(frozen=True)
class SweepStep:
    """The state to store, then what to do. Every action can be repeated without harm."""

    state: State
    action: SweepAction = SweepAction.NONE
    stop_reason: Condition | None = None
    trial: int | None = None
    """The one trial to stop. None stands for all."""


def decide(state: State, observed: SweepObservation) -> SweepStep:
    """Returns the next step. After an action, observe the trials again and call it again."""
    trials, requested, verdict = observed.trials, observed.requested, state.progress.verdict
    pending = trials.having(Outcome.PENDING)
    wanted = {row.desired_state for row in pending}
    if requested and requested.status is Status.SUSPENDED and not verdict:
        is_quiet = all(row.status == Status.SUSPENDED for row in pending)
        state = replace(state, condition=requested if is_quiet else replace(requested, status=Status.STOPPING))
        return SweepStep(state, SweepAction.SUSPEND_TRIALS if DesiredState.RUN in wanted else SweepAction.NONE)
    if verdict := verdict or requested:
        return _tear_down(state, verdict, trials)
    if state.condition.status in (Status.SUSPENDED, Status.STOPPING) and DesiredState.SUSPEND in wanted:
        return SweepStep(state, SweepAction.UNSUSPEND_TRIALS)
    if observed.awaited and observed.awaited.status is not Status.FAILED:
        return SweepStep(replace(state, condition=observed.awaited))
    if verdict := observed.awaited or observed.finding or _too_many_failures(trials):
        return _tear_down(state, verdict, trials)
    return _search(state, observed, pending)


def trials_failure(trials: SweepState, *, is_over: bool) -> Condition | None:
    """Returns the failure of a sweep whose trials do not work. While there is one, no further trial is made."""
    failed = [row for row in trials.rows if row.status == Status.FAILED]
    silent = trials.unreported if trials.search.learns else []
    count = len(failed) + len(silent)
    if trials.search.needs_every_trial:
        has_failed = is_over and bool(failed)
        summary = f"{len(failed)} of {len(trials.rows)} jobs failed (`polyaxon resume {trials.id}` retries);"
    else:
        has_worked = len(trials.having(Outcome.COMPLETED, Outcome.PRUNED)) > len(silent)
        most = 1 if is_over else MAX_INITIAL_FAILURES * min(trials.seed_count, MAX_FAILED_SEEDS)
        has_failed = not has_worked and count >= most and (is_over or not trials.search.max_failed_trials)
        summary = "its trial did not work:" if count == 1 else f"none of its first {count} trials worked:"
    return _failure(summary, trials, failed, silent) if has_failed else None


def final_message(verdict: Condition, trials: SweepState) -> str:
    if verdict.status is Status.FAILED:
        return verdict.message
    return "; ".join(filter(None, [verdict.message, trials.summary]))


def _too_many_failures(trials: SweepState) -> Condition | None:
    """Returns the failure of a sweep that has reached its own limit on failures. A resumed sweep counts anew."""
    count, percent = trials.search.max_failed_trials, trials.search.max_failed_percent
    if not (count or percent) or trials.goal_reached:
        return None
    failed = [row for row in trials.rows if row.status == Status.FAILED and row.run > trials.id]
    silent = [row for row in trials.unreported if row.run > trials.id]
    planned = max(trials.budget or MIN_PLANNED, len(trials.rows))
    if count and (found := len(failed) + len(silent)) >= count:
        summary = f"{found} trial{'s' * (found > 1)} did not work, and the limit is {count}:"
    elif percent and 100 * len(failed) >= percent * planned:
        summary = f"{len(failed)} of {planned} trials failed, and the limit is {percent:g}%:"
    else:
        return None
    return _failure(summary, trials, failed, silent)


def _failure(summary: str, trials: SweepState, failed: list[TrialRow], silent: list[TrialRow]) -> Condition:
    if failed:
        why = f"#{failed[0].run} failed: {failed[0].message}"
    else:
        needed = f", which {trials.search.algorithm} needs" * trials.search.learns
        why = f"{trials.describe_unreported(silent[:1])}{needed}{trials.unreported_advice}"
    return Condition(Status.FAILED, Reason.TRIALS_FAILED, f"{summary} {why}")


def _search(state: State, observed: SweepObservation, pending: list[TrialRow]) -> SweepStep:
    trials = observed.trials
    for row in pending:
        if row.run in observed.prunable and row.desired_state in (DesiredState.RUN, DesiredState.SUSPEND):
            reason = Condition(Status.STOPPED, Reason.EARLY_STOPPED, observed.prunable[row.run])
            return SweepStep(state, SweepAction.STOP_TRIALS, reason, row.run)
    reached = trials.goal_reached
    is_closed = reached or observed.forbidden or trials.is_out_of_time or observed.has_added is False
    may_add = trials.has_room and not is_closed
    if pending and (observed.has_added or not may_add):  # a slot that is about to be filled is not worth a write
        ending = f"{reached}, so no more trials start; " if reached else ""
        message = ending + trials.summary + _why_nothing_runs(pending)
        state = state.with_condition(Status.RUNNING, Reason.SEARCHING, message)
    if may_add or pending:
        return SweepStep(state, SweepAction.ADD_TRIAL if may_add else SweepAction.NONE)
    if reached:
        return _tear_down(state, Condition(Status.SUCCEEDED, Reason.TARGET_REACHED, reached), trials)
    if observed.forbidden:
        return _tear_down(state, Condition(Status.STOPPED, Reason.STOP_REQUESTED, observed.forbidden), trials)
    return _tear_down(state, trials_failure(trials, is_over=True) or _completion(trials), trials)


def _tear_down(state: State, verdict: Condition, trials: SweepState) -> SweepStep:
    pending = trials.having(Outcome.PENDING)
    status = Status.STOPPING if pending else verdict.status
    state = state.with_progress(verdict=verdict).with_condition(status, verdict.reason, final_message(verdict, trials))
    if not any(row.desired_state in (DesiredState.RUN, DesiredState.SUSPEND) for row in pending):
        return SweepStep(state)
    reason = Reason.EARLY_STOPPED if verdict.reason is Reason.TARGET_REACHED else Reason.PARENT_ENDED
    message = f"stopped with its group: {verdict.message}"
    return SweepStep(state, SweepAction.STOP_TRIALS, Condition(Status.STOPPED, reason, message))


def _completion(trials: SweepState) -> Condition:
    if not trials.having(Outcome.COMPLETED, Outcome.PRUNED):
        return Condition(Status.STOPPED, Reason.STOP_REQUESTED, "its trials were stopped or deleted")
    is_idle_resume = all(0 < row.run < trials.id for row in trials.rows)
    if is_idle_resume or (goal := trials.search.goal) is None:
        return Condition(Status.SUCCEEDED, Reason.COMPLETED, "nothing was left to try" if is_idle_resume else "")
    since = " since the resume" * any(0 < row.run < trials.id for row in trials.rows)
    return Condition(Status.SUCCEEDED, Reason.COMPLETED, f"the goal of {rounded(goal)} was not reached{since}")


def _why_nothing_runs(pending: list[TrialRow]) -> str:
    waiting = next((row for row in pending if row.reason not in (*STARTING, Reason.EARLY_STOPPED)), None)
    if not waiting or any(row.status == Status.RUNNING for row in pending):
        return ""
    return f"; #{waiting.run}: {waiting.message}"
