"""Counts the end of each completion once, and decides what a failed one leads to."""

from dataclasses import replace
from datetime import datetime, timedelta

from polyaxon.lifecycle.batches.views import View, decided_at, views_of
from polyaxon.lifecycle.restarts import back_off
from polyaxon.lifecycle.state import JobReport, JobState, Observation, State, Tally
from polyaxon.lifecycle.statuses import CRASHES, DISRUPTIONS, Reason, Status
from polyaxon.spec import ranges
from polyaxon.spec.batches import Batch, Cause, ExitAction

RETRIED = CRASHES | {Reason.DEADLINE_EXCEEDED}
"""The failures after which a completion may run again in the same attempt. The deadline is its pod's own."""


def count_ends(state: State, observed: Observation, *, with_failures: bool = True) -> State:
    """Counts the jobs that have ended, in that order. One whose failure ends the attempt keeps its turn."""
    views, progress = views_of(state), state.progress
    ended = [(job, view) for view in views for job in view.occupied if job.status.is_final]
    if not ended:
        return state
    progress = replace(
        progress, tallies=dict(progress.tallies), turns=dict(progress.turns), restart_at=dict(progress.restart_at)
    )
    views = [replace(view, progress=progress) for view in views]  # so they follow the changes below
    by_key = {view.key: view for view in views}
    # Of two ends in one second, the failure counts.
    for job, before in sorted(ended, key=lambda end: (_end(end[0], observed), end[0].status is not Status.FAILED)):
        view, end = by_key[before.key], _end(job, observed)
        if job.status is Status.SUCCEEDED:
            progress.tallies[view.key] = _with_success(view.rules, view.tally, progress.turns.pop(job.name))
        elif _comes_too_late(job, view, views, observed):
            del progress.turns[job.name]
        elif with_failures and _may_retry(job.report) and not cause_of(view, job):
            _count_failure(view, job, observed.now)
        if view.rules.completions is None and view.tally.succeeded and not view.rules.forgets_failures:
            _give_up_retries(view)
        if not view.tally.succeeded_at and _has_succeeded(view.rules, view.tally):
            progress.tallies[view.key] = replace(view.tally, succeeded_at=end)
    return replace(state, progress=progress)


def count_disruptions(state: State) -> State:
    """Counts those that a rule says to. Call it once, as they end the attempt."""
    tallies = dict(state.progress.tallies)
    for view in views_of(state):
        for job in (job for job in view.occupied if job.status is Status.FAILED and job.report.reason in DISRUPTIONS):
            tally = tallies.get(view.key) or Tally()
            tallies[view.key] = _with_failure(view.rules, tally, state.progress.turns[job.name], job.report)
    return state.with_progress(tallies=tallies)


def cause_of(view: View, job: JobState) -> Cause | None:
    """Returns why this failure, which is not counted yet, fails its batch, if it does."""
    if not (_may_retry(job.report) or job.report.reason in DISRUPTIONS):
        return None
    action, limit = action_on(view.rules, job.report), view.rules.max_failures
    if action is ExitAction.FAIL_BATCH:
        return Cause.EXIT_RULE
    is_over_the_limit = action is not ExitAction.IGNORE and limit is not None and view.tally.failures >= limit
    return Cause.FAILURES if is_over_the_limit else None


def cause_in_indexes(rules: Batch, tally: Tally) -> Cause | None:
    """Returns why the indexes that have failed for good fail their batch, if they do."""
    if rules.completions is None or not (failed := ranges.count(tally.failed)):
        return None
    if rules.max_failed_indexes is not None and failed > rules.max_failed_indexes:
        return Cause.MAX_FAILED_INDEXES
    is_over = failed + ranges.count(tally.succeeded) == rules.size and not tally.succeeded_at
    return Cause.FAILED_INDEXES if is_over else None


def action_on(rules: Batch, report: JobReport) -> ExitAction:
    is_disruption = report.reason in DISRUPTIONS
    for rule in rules.exit_rules:
        is_of_another = rule.is_for_main and _failed_in_init(report)
        has_code = bool(report.exit_code and rule.exit_codes and not is_disruption and not is_of_another)
        if (rule.on_disruption and is_disruption) or (
            has_code and (report.exit_code in rule.exit_codes) != rule.is_negated
        ):
            return rule.action
    return ExitAction.IGNORE if is_disruption else ExitAction.COUNT


def _may_retry(report: JobReport) -> bool:
    return report.reason in RETRIED or _failed_in_init(report)


def _failed_in_init(report: JobReport) -> bool:
    """Of the pods that could not start, only one whose init container has failed has an exit code."""
    return report.reason is Reason.CONFIG_ERROR and bool(report.exit_code)


def _count_failure(view: View, job: JobState, now: datetime) -> None:
    progress, completion = view.progress, view.progress.turns[job.name]
    tally = progress.tallies[view.key] = _with_failure(view.rules, view.tally, completion, job.report)
    if tally.succeeded_at or completion not in tally.tries:
        del progress.turns[job.name]
    else:
        progress.restart_at[job.name] = now + timedelta(seconds=back_off(tally.tries[completion].failed))


def _give_up_retries(view: View) -> None:
    """Replaces no failed replica of a work queue that one has found empty."""
    progress = view.progress
    for job in (job for job in view.jobs if job.name in progress.restart_at and job.status is Status.FAILED):
        del progress.restart_at[job.name]
        failed = ranges.with_number(view.tally.failed, progress.turns.pop(job.name))
        progress.tallies[view.key] = replace(view.tally, failed=failed)


def _with_success(rules: Batch, tally: Tally, completion: int) -> Tally:
    return replace(
        tally.without_tries(completion),
        succeeded=ranges.with_number(tally.succeeded, completion),
        failures=tally.failures - tally.tries_of(completion).counted * rules.forgets_failures,
    )


def _with_failure(rules: Batch, tally: Tally, completion: int, report: JobReport) -> Tally:
    action, past = action_on(rules, report), tally.tries_of(completion)
    counts, limit = action is not ExitAction.IGNORE, rules.max_failures_per_index
    tries = replace(past, failed=past.failed + 1, counted=past.counted + counts)
    tally = replace(tally, failures=tally.failures + counts, tries=tally.tries | {completion: tries})
    if action is ExitAction.FAIL_INDEX or (limit is not None and tries.counted > limit):
        failed = ranges.with_number(tally.failed, completion)
        return replace(tally.without_tries(completion), failed=failed, last_failure=report.message)
    return tally


def _has_succeeded(rules: Batch, tally: Tally) -> bool:
    succeeded = ranges.count(tally.succeeded)
    if rules.completions is None:
        return succeeded > 0 and succeeded + ranges.count(tally.failed) == rules.size
    if cause_in_indexes(rules, tally):
        return False
    done = set(ranges.numbers(tally.succeeded)) if rules.success_rules else set()
    return succeeded == rules.size or any(
        (len(done.intersection(ranges.numbers(rule.indexes))) if rule.indexes else succeeded) >= rule.count
        for rule in rules.success_rules
    )


def _comes_too_late(job: JobState, view: View, views: list[View], observed: Observation) -> bool:
    """Says whether a job ended badly only after its batch, or the experiment, had succeeded. Lost files count."""
    times = (view.tally.succeeded_at, decided_at(views, needs_all=observed.rules.needs_all_batches))
    if not (success := min(filter(None, times), default=None)) or job.report.reason is Reason.OUTPUTS_LOST:
        return False
    return job.status is Status.STOPPED or _end(job, observed) > success


def _end(job: JobState, observed: Observation) -> datetime:
    return job.report.finished_at or observed.now
