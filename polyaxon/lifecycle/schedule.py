"""Decides the next step of a schedule, from its stored state, its firings and the time."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from enum import Enum, StrEnum, auto
from itertools import islice, takewhile
from typing import NamedTuple

from polyaxon.lifecycle.due_times import due_times
from polyaxon.lifecycle.state import State
from polyaxon.lifecycle.statuses import Condition, DesiredState, Reason, Status
from polyaxon.spec.timetable import Timetable

LATE = timedelta(seconds=5)
GRACE = timedelta(minutes=1)
"""How late a firing may be and still count as not missed, where missed ones are not made up."""
MAX_UNFINISHED = 100
AT_ONCE = 10_000


class Outcome(StrEnum):
    """What has become of a firing."""

    REQUESTED = "requested"
    STARTED = "started"
    REFUSED = "refused"
    SKIPPED = "skipped"
    MISSED = "missed"


class FiredRun(NamedTuple):
    id: int
    status: str
    message: str
    desired_state: str
    finished_at: datetime | None


@dataclass(frozen=True)
class ScheduleObservation:
    now: datetime
    timetable: Timetable
    submitted_at: datetime
    last_due: datetime | None = None
    """The latest due time that has been dealt with, in whatever way."""
    counts: Mapping[str, int] = field(default_factory=dict)
    """Due times by their outcomes. A firing by hand is not among them."""
    unfinished: Sequence[FiredRun] = ()
    latest: FiredRun | None = None
    latest_failure: FiredRun | None = None
    """Once no time is left: its latest run that has failed, or else that was stopped."""
    refusal: str = ""
    """Why the latest firing was refused, if it was."""
    is_fired_by_hand: bool = False
    requested: Condition | None = None
    """The end, or the suspension, that has been asked for."""

    @property
    def upcoming(self) -> Iterator[datetime]:
        if self.timetable.count and self.counts.get(Outcome.STARTED, 0) >= self.timetable.count:
            return iter(())
        return due_times(self.timetable, self.submitted_at, self.last_due)


class ScheduleAction(Enum):
    NONE = auto()
    FIRE = auto()
    FIRE_BY_HAND = auto()
    PASS_OVER = auto()
    STOP_RUNS = auto()


@dataclass(frozen=True)
class ScheduleDecision:
    """The state to store, then what to do. Every action can be repeated without harm."""

    state: State
    action: ScheduleAction = ScheduleAction.NONE
    times: Sequence[datetime] = ()
    """The due time to fire for, or those to pass over."""
    outcome: Outcome = Outcome.STARTED
    message: str = ""
    again_at: datetime | None = None


def decide(state: State, observed: ScheduleObservation) -> ScheduleDecision:
    """Returns what to do next. After an action, observe the firings again and call it again."""
    requested, timetable = observed.requested, observed.timetable
    if verdict := state.progress.verdict or (requested if requested and requested.status.is_final else None):
        return _tear_down(state, verdict, observed)
    if observed.is_fired_by_hand:
        why = why_not_now(observed.timetable, [run.id for run in observed.unfinished])
        return ScheduleDecision(state, ScheduleAction.FIRE_BY_HAND, message=why)
    if requested:
        return ScheduleDecision(state.with_condition(requested.status, requested.reason, _news("paused", observed)))
    backlog = list(islice(takewhile(lambda time: time <= observed.now, observed.upcoming), AT_ONCE))
    if backlog and state.condition.status is Status.SUSPENDED and not timetable.at:
        return ScheduleDecision(state, ScheduleAction.PASS_OVER, backlog, Outcome.SKIPPED, "the schedule was suspended")
    if backlog:
        return _catch_up(state, observed, backlog)
    state = state.with_progress(not_before=None, making_up_until=None)
    if next_at := next(observed.upcoming, None):
        return ScheduleDecision(
            _waiting(state, f"next firing at {timetable.shown(next_at)}", observed), again_at=next_at
        )
    if observed.unfinished:
        return ScheduleDecision(_waiting(state, "no further firing is due", observed))
    return ScheduleDecision(replace(state, condition=_outcome(observed)))


def why_not_now(timetable: Timetable, unfinished: Sequence[int]) -> str:
    """Returns why no run may start beside these, or nothing if one may."""
    if timetable.overlap == "allow":
        return f"{MAX_UNFINISHED} of its runs were unfinished" * (len(unfinished) >= MAX_UNFINISHED)
    return f"#{unfinished[-1]} still ran" if unfinished else ""


def _catch_up(state: State, observed: ScheduleObservation, backlog: list[datetime]) -> ScheduleDecision:
    timetable, due = observed.timetable, backlog[0]
    before, lateness = next(reversed(observed.unfinished), None), observed.now - due
    waits = timetable.overlap == "wait"
    why, latest = "the server was down or busy", before or observed.latest
    if waits and latest and due < (latest.finished_at or observed.now):
        why = f"#{latest.id} still ran"
    if timetable.catch_up != "all" and backlog[1:]:
        return ScheduleDecision(state, ScheduleAction.PASS_OVER, backlog[:-1], Outcome.MISSED, why)
    if timetable.catch_up == "none" and lateness > GRACE and not waits:
        return ScheduleDecision(state, ScheduleAction.PASS_OVER, [due], Outcome.MISSED, why)
    until = state.progress.making_up_until
    if until and due > until:  # or runs that take longer than the interval would never catch up
        why = "missed firings were being made up"
        return ScheduleDecision(state, ScheduleAction.PASS_OVER, backlog, Outcome.SKIPPED, why)
    if timetable.catch_up == "all" and timetable.overlap == "skip" and (backlog[1:] or lateness > LATE):
        state = state.with_progress(making_up_until=(until := until or observed.now))
    if not before or not (why := why_not_now(timetable, [run.id for run in observed.unfinished])):
        return ScheduleDecision(state, ScheduleAction.FIRE, [due], message="made up late" * (lateness > LATE))
    waiting = _waiting(state, f"the firing of {timetable.shown(due)} waits for #{before.id}", observed)
    if waits or until:
        return ScheduleDecision(waiting)
    # After downtime, the run before may have ended long ago without anyone's having looked.
    held_until = state.progress.not_before or (observed.now + LATE if lateness > LATE else observed.now)
    if observed.now < held_until:
        return ScheduleDecision(waiting.with_progress(not_before=held_until), again_at=held_until)
    return ScheduleDecision(state, ScheduleAction.PASS_OVER, [due], Outcome.SKIPPED, why)


def _tear_down(state: State, verdict: Condition, observed: ScheduleObservation) -> ScheduleDecision:
    status = Status.STOPPING if observed.unfinished else verdict.status
    state = state.with_progress(verdict=verdict).with_condition(
        status, verdict.reason, _news(verdict.message, observed)
    )
    if any(run.desired_state in (DesiredState.RUN, DesiredState.SUSPEND) for run in observed.unfinished):
        return ScheduleDecision(state, ScheduleAction.STOP_RUNS, message="stopped with its schedule")
    return ScheduleDecision(state)


def _waiting(state: State, what: str, observed: ScheduleObservation) -> State:
    return state.with_condition(Status.RUNNING, Reason.SCHEDULED, _news(what, observed))


def _news(first: str, observed: ScheduleObservation) -> str:
    latest = observed.latest and f"#{observed.latest.id} {observed.latest.status}"
    last = f"refused: {observed.refusal}" if observed.refusal else latest
    counts = ", ".join(f"{observed.counts[one]:,} {one}" for one in Outcome if observed.counts.get(one))
    return "; ".join(filter(None, [first, counts, last and f"last: {last}"]))


def _outcome(observed: ScheduleObservation) -> Condition:
    """A schedule succeeds only if it has started runs, and all of those have succeeded."""
    if (failure := observed.latest_failure) and failure.status == Status.FAILED:
        return Condition(Status.FAILED, Reason.FIRING_FAILED, f"its run #{failure.id} failed: {failure.message}")
    if observed.counts.get(Outcome.REFUSED):
        return Condition(Status.FAILED, Reason.FIRING_FAILED, _news("not every firing could start", observed))
    if failure or not observed.counts.get(Outcome.STARTED):
        why = f"its run #{failure.id} was stopped" if failure else "it ended without a run at a due time"
        return Condition(Status.STOPPED, Reason.STOP_REQUESTED, _news(why, observed))
    return Condition(Status.SUCCEEDED, Reason.COMPLETED, _news("no further firing is due", observed))
