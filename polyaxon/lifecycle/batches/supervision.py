"""Supervises an attempt whose roles are batches, from its start until it has a verdict."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime, timedelta

from polyaxon.lifecycle import pauses, restarts, supervision
from polyaxon.lifecycle.batches import counting, results, turns
from polyaxon.lifecycle.batches.results import Failure
from polyaxon.lifecycle.batches.views import View, decided_at, is_lockstep, views_of
from polyaxon.lifecycle.state import Action, Observation, State, Step
from polyaxon.lifecycle.statuses import DISRUPTIONS, Condition, Reason, Status
from polyaxon.spec import ranges
from polyaxon.spec.messages import duration, listing

Ending = tuple[datetime, Condition | Failure]


def supervise(state: State, observed: Observation) -> Step:
    now, in_lockstep = observed.now, is_lockstep(state)
    observed = replace(observed, is_elastic=observed.is_elastic or not in_lockstep)
    counted = counting.count_ends(_with_times(state, in_lockstep, now), observed)
    views = views_of(counted)
    failure = results.failure(views)
    counted = counted.with_progress(failing_since=(counted.progress.failing_since or now) if failure else None)
    if not failure and not results.success(views, observed.rules):
        counted = turns.assign(counted, now)
    if counted != state:  # an end and the next turn are stored together, and before that turn's job exists
        return Step(_with_status(counted, now))

    due_at, ending = min(
        _endings(state, views, failure, observed), key=lambda end: max(end[0], now), default=(None, None)
    )
    if due_at and ending and due_at <= now:
        return Step(_failed(state, ending, observed) if isinstance(ending, Failure) else _ended(state, ending))
    times = [due_at, now + supervision.SAVING_POLL_INTERVAL if supervision.saving(state) else None]
    if failure:
        return Step(state, again_at=min(filter(None, times), default=None))
    if restarted := restarts.restart_due(state, now):
        return restarted
    times += state.progress.restart_at.values()
    step = Step(_with_status(state, now), again_at=min(filter(None, times), default=None))
    if missing := tuple(job.name for view in views for job in view.occupied if job.status is Status.CREATED):
        if observed.quota_refusal:
            return supervision.wait_for_quota(state, observed.quota_refusal, observed)
        return replace(step, action=Action.START, jobs=missing)
    if dismissed := tuple(job.name for view in views for job in view.dismissed):
        return replace(step, action=Action.TERMINATE, jobs=dismissed)
    return step


def count_last_ends(state: State, verdict: Condition, observed: Observation) -> State:
    """Counts what ends while the gang is taken down. A success is kept, and a failure from before the success wins."""
    has_succeeded = verdict.status is Status.SUCCEEDED
    state = counting.count_ends(state, observed, with_failures=has_succeeded)
    if not (has_succeeded and (failure := results.failure(views_of(state)))):
        return state
    recovery = results.recovery(failure, state.progress, observed.rules)
    return _ended(state, failure.condition).with_progress(recovery=recovery)


def _with_times(state: State, in_lockstep: bool, now: datetime) -> State:
    """Records since when the gang runs, and since when each job that comes later has been starting."""
    progress, starts = state.progress, [job.report.started_at for job in state.jobs]
    if not progress.running_since and (all if in_lockstep else any)(starts):
        # A gang that is first seen after its end has run all the same.
        began = (
            now if any(job.is_launched for job in state.jobs) else (max if in_lockstep else min)(filter(None, starts))
        )
        state = state.with_progress(running_since=min(began, now))
    state = supervision.with_start_times(state, now)
    # A pod that has started, but for its command, runs an init container. That is work, such as a download.
    starting = [job for job in state.jobs if job.status is Status.STARTING]
    late = [job for job in starting if job.report.reason is not Reason.STARTED]
    if not state.progress.running_since:
        lacks_a_pod = any(job.status is Status.CREATED and not job.is_waiting for job in state.jobs)
        state = state.with_progress(starting_since=None) if starting and not late and not lacks_a_pod else state
        return state if in_lockstep else state.with_progress(partly_placed_since=None)
    late = [job for job in late if job.report.reason is not Reason.GATED]
    return state.with_progress(late_since={job.name: progress.late_since.get(job.name, now) for job in late})


def _endings(state: State, views: list[View], failure: Failure | None, observed: Observation) -> Iterator[Ending]:
    """Yields each end that the attempt is heading for, with its time. Of those that are due, the first wins."""
    now, rules, progress = observed.now, observed.rules, state.progress
    if failure and progress.failing_since:
        # A job reports its end only once its outputs are saved. Until then, that end may be the one that counts.
        if not any(job.report.exit_code for job in supervision.saving(state)) or not failure.may_be_an_echo:
            may_wait = failure.may_be_an_echo and any(job.is_launched for job in state.jobs)
            yield (progress.failing_since + supervision.WAIT_FOR_CULPRIT if may_wait else now), failure
    elif success := results.success(views, rules):
        yield now, success
    if requested := supervision.requested_end(observed):
        yield now, requested
    if decided_at(views, needs_all=rules.needs_all_batches):
        return
    if not all(_is_only_saving(view) for view in views if view.rules.decides):
        yield from supervision.limits(state, observed)
    yield from results.deadlines([view for view in views if not _is_only_saving(view)])
    if progress.late_since:
        name = min(progress.late_since, key=progress.late_since.__getitem__)
        yield pauses.after(progress.late_since[name], rules.start_timeout), _never_started(state, name, observed)


def _is_only_saving(view: View) -> bool:
    """Says whether all the batch's commands have ended well. No limit on the work applies then."""
    saving = sum(job.report.reason is Reason.SAVING_OUTPUTS and not job.report.exit_code for job in view.occupied)
    return bool(view.tally.succeeded_at) or saving + ranges.count(view.tally.succeeded) == view.rules.size


def _never_started(state: State, name: str, observed: Observation) -> Condition:
    report = next(job.report for job in state.jobs if job.name == name)
    if report.reason is Reason.UNSCHEDULABLE:
        return supervision.rolled_back(state, name, report.message)
    message = f"{name} did not start within {duration(observed.rules.start_timeout)} (start_timeout)"
    if report.reason in supervision.HEALTHY:
        return Condition(Status.FAILED, Reason.DEADLINE_EXCEEDED, message, name)
    return Condition(Status.FAILED, report.reason, f"{message}: {report.message}", name)


def _failed(state: State, failure: Failure, observed: Observation) -> State:
    progress, recovery = state.progress, results.recovery(failure, state.progress, observed.rules)
    if not recovery and failure.condition.reason in DISRUPTIONS:
        state = counting.count_disruptions(state)
    if not recovery or recovery.restarts != "batch":
        return _ended(state, failure.condition).with_progress(recovery=recovery)
    state, count, budget = restarts.spend(state, recovery.is_counted, observed.rules)
    state = turns.start_afresh(state, failure.view, timedelta(seconds=restarts.back_off(count)), observed.now)
    status = Status.RUNNING if progress.running_since else Status.STARTING
    message = f"starting {failure.view.label} again ({budget}): {failure.condition.message}"
    return state.with_condition(status, Reason.RESTARTING, message)


def _ended(state: State, verdict: Condition) -> State:
    return state.with_progress(verdict=verdict)


def _with_status(state: State, now: datetime) -> State:
    status, views = Status.RUNNING if state.progress.running_since else Status.STARTING, views_of(state)
    if troubled := supervision.troubled(state):
        return state.with_condition(status, troubled.report.reason, troubled.report.message)
    if any(view.tally.not_before and (view.dismissed or view.tally.not_before > now) for view in views):
        return state.with_condition(status, Reason.RESTARTING, state.condition.message)
    if message := next(_retries(views), None):
        return state.with_condition(status, Reason.RESTARTING, message)
    busy = [job.name for job in state.jobs if job.name in state.progress.turns]
    waits = list(dict.fromkeys(job.report.message for job in state.jobs if job.is_waiting))
    parts = [f"{status} {listing(busy)}"] * bool(busy) + waits[:2]
    if any(view.rules.size > view.rules.parallelism for view in views):
        done, size = sum(ranges.count(view.tally.succeeded) for view in views), sum(view.rules.size for view in views)
        parts.append(f"{done} of {size} completions have succeeded")
    usual = Reason.STARTED if status is Status.RUNNING else Reason.LAUNCHING
    reason = Reason.WAITING_FOR_ROLE if waits and status is Status.RUNNING else usual
    return state.with_condition(status, reason, "; ".join(parts) or state.condition.message)


def _retries(views: list[View]) -> Iterator[str]:
    for view in views:
        for job in (job for job in view.jobs if job.name in view.progress.restart_at):
            if failed := view.tally.tries_of(view.progress.turns[job.name]).failed:
                delay = duration(restarts.back_off(failed))
                yield f"starting {job.name} again in {delay} (its failure {failed}): {job.report.message}"
