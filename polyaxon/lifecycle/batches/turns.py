"""Hands each free replica the next completion of its batch, once the roles that it waits for allow."""

from collections import defaultdict
from dataclasses import replace
from datetime import datetime, timedelta

from polyaxon.lifecycle.batches.views import View, views_of
from polyaxon.lifecycle.state import JobReport, JobState, State, Tally
from polyaxon.lifecycle.statuses import Reason, Status
from polyaxon.spec import ranges
from polyaxon.spec.messages import listing


def assign(state: State, now: datetime) -> State:
    """Gives out turns. The first job of a replica is then due to start, and any other is due to be replaced."""
    views, progress, by_role = views_of(state), state.progress, defaultdict[str, list[View]](list)
    tallies, turns, restart_at = dict(progress.tallies), dict(progress.turns), dict(progress.restart_at)
    reports: dict[str, JobReport] = {}
    for view in views:
        by_role[view.role].append(view)
    awaited = {role: _awaited(own[0], by_role) for role, own in by_role.items()}
    for view in views:
        unused = [job for job in view.jobs if job.status is Status.CREATED]
        if view.tally.succeeded_at:
            for job in (job for job in view.jobs if job.status is Status.CREATED or job.name in restart_at):
                turns.pop(job.name, None)
                restart_at.pop(job.name, None)
        elif awaited[view.role] and len(unused) == len(view.jobs) and not view.occupied:
            waiting = JobReport(reason=Reason.WAITING_FOR_ROLE, message=f"{view.role} waits for {awaited[view.role]}")
            reports |= {job.name: waiting for job in unused}
            continue
        elif not view.dismissed:
            tallies[view.key] = replace(view.tally, began_at=view.tally.began_at or now)
            for job, completion in _next_turns(view):
                turns[job.name] = completion
                if job.status is Status.CREATED:
                    reports[job.name] = JobReport()
                else:
                    restart_at[job.name] = max(now, view.tally.not_before or now)
        reports |= {job.name: _idle(job, now) for job in unused if job.name not in turns}
    jobs = tuple(replace(job, report=reports[job.name]) if job.name in reports else job for job in state.jobs)
    return replace(state, jobs=jobs).with_progress(tallies=tallies, turns=turns, restart_at=restart_at)


def start_afresh(state: State, view: View, delay: timedelta, now: datetime) -> State:
    """Forgets all that a batch has done. Its jobs are then stopped, and the next turns start from the first."""
    progress, names = state.progress, {job.name for job in view.jobs}
    return state.with_progress(
        tallies=progress.tallies | {view.key: Tally(not_before=now + delay)},
        turns={name: completion for name, completion in progress.turns.items() if name not in names},
        restart_at={name: time for name, time in progress.restart_at.items() if name not in names},
        failing_since=None,
    )


def _next_turns(view: View) -> list[tuple[JobState, int]]:
    turns, tally = view.progress.turns, view.tally
    if not (free := [job for job in view.jobs if job.name not in turns]):
        return []
    held = (turns[job.name] for job in view.jobs if job.name in turns)
    taken = {*ranges.numbers(tally.succeeded), *ranges.numbers(tally.failed), *held}
    left = [completion for completion in range(view.rules.size) if completion not in taken]
    if view.rules.size == view.rules.parallelism:  # peers may look for a completion at its own replica's address
        return [(view.jobs[completion], completion) for completion in left]
    return list(zip(free, left, strict=False))


def _awaited(view: View, by_role: dict[str, list[View]]) -> str:
    """Returns what the batch's role waits for, as the end of a sentence, or nothing."""
    unmet = [
        f"{role} to {'be ready' if need == 'ready' else 'complete'}"
        for role, need in view.rules.after.items()
        if not all(other.is_ready if need == "ready" else other.is_complete for other in by_role.get(role, ()))
    ]
    return listing(unmet)


def _idle(job: JobState, now: datetime) -> JobReport:
    return JobReport(Status.STOPPED, Reason.NO_LONGER_NEEDED, f"{job.name} has nothing left to run", finished_at=now)
