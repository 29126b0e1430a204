"""Says whether the batches have failed or succeeded, in which words, and what is started afresh after a failure."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime

from polyaxon.lifecycle import diagnosis, pauses
from polyaxon.lifecycle.batches import counting
from polyaxon.lifecycle.batches.views import View
from polyaxon.lifecycle.state import JobState, Progress
from polyaxon.lifecycle.statuses import DISRUPTIONS, Condition, Reason, Status
from polyaxon.spec import ranges
from polyaxon.spec.batches import Cause, Recovery
from polyaxon.spec.messages import duration, listing
from polyaxon.spec.workload import Termination


@dataclass(frozen=True)
class Failure:
    view: View
    condition: Condition
    cause: Cause | None
    """None if the batch's own limits have no say, as after a disruption or a failure to start."""
    may_be_an_echo: bool = False
    """Whether all who failed have only lost a peer, so that the real cause may yet show."""


def failure(views: list[View]) -> Failure | None:
    """Returns the failure that the counted state shows, if any. Call it after `count_ends`."""
    fatal = {job.name: (job, view) for view in views for job in view.occupied if job.status is Status.FAILED}
    if fatal:
        return _first_of(fatal)
    for view in views:
        if cause := counting.cause_in_indexes(view.rules, view.tally):
            limit = "over maxFailedIndexes" if cause is Cause.MAX_FAILED_INDEXES else "for good"
            message = f"{_failed_indexes(view)} of {view.label} failed ({limit}); last, {view.tally.last_failure}"
            return Failure(view, Condition(Status.FAILED, Reason.ERROR, message), cause)
    return None


def deadlines(views: list[View]) -> Iterator[tuple[datetime, Failure]]:
    for view in views:
        if (seconds := view.rules.deadline) and view.tally.began_at and not view.tally.succeeded_at:
            message = f"{view.label} was active for longer than {duration(seconds)} (activeDeadlineSeconds)"
            condition = Condition(Status.FAILED, Reason.DEADLINE_EXCEEDED, message)
            yield pauses.after(view.tally.began_at, seconds), Failure(view, condition, Cause.DEADLINE)


def recovery(failed: Failure, progress: Progress, rules: Termination) -> Recovery | None:
    """Returns how the run goes on after a batch's failure, or None if the batch's limits had no say in it."""
    if not failed.cause:
        return None
    for rule in (*rules.recoveries, Recovery()):
        if failed.cause in (rule.causes or Cause) and failed.view.role in (rule.roles or [failed.view.role]):
            break
    return Recovery(restarts="nothing") if rule.is_counted and progress.restarts >= rules.max_restarts else rule


def success(views: list[View], rules: Termination) -> Condition | None:
    deciding = [view for view in views if view.rules.decides]
    complete = [view for view in deciding if view.is_complete]
    if len(complete) < (len(deciding) if rules.needs_all_batches else 1):
        return None
    if len(views) > 1:
        message = f"{listing(list(dict.fromkeys(view.role for view in complete)))} succeeded"
        message = message if rules.needs_all_batches else f"{listing([view.label for view in complete])} succeeded"
    elif views[0].rules.size == 1:
        message = f"{views[0].jobs[0].name} succeeded"
    else:
        message = f"{ranges.count(views[0].tally.succeeded)} of {views[0].rules.size} completions succeeded"
    failed = sum(ranges.count(view.tally.failed) for view in views)
    return Condition(Status.SUCCEEDED, Reason.COMPLETED, message + f", though {failed} failed" * bool(failed))


def _first_of(fatal: dict[str, tuple[JobState, View]]) -> Failure:
    job, view = fatal[str(diagnosis.root_cause([job for job, _ in fatal.values()]).culprit)]
    cause = counting.cause_of(view, job)
    if cause is Cause.FAILURES and diagnosis.lost_a_peer(job):  # the peer's own failure was still within the limit
        retried = (other for other in view.jobs if other.name in view.progress.restart_at)
        peers = {other.name: other for other in (job, *retried) if other.status is Status.FAILED}
        job = peers[str(diagnosis.root_cause(list(peers.values())).culprit)]
    message, completion = job.report.message, view.progress.turns[job.name]
    if view.rules.is_indexed and view.rules.size > 1 and completion != job.index:
        message = f"in index {completion}, {message}"
    if cause is Cause.EXIT_RULE:
        message = f"a rule of podFailurePolicy fails {view.label}: {message}"
    elif cause is Cause.FAILURES and (view.tally.failures or job.report.reason in DISRUPTIONS):
        message = f"backoffLimit is reached at failure {view.tally.failures + 1}: {message}"
    return Failure(view, replace(diagnosis.root_cause([job]), message=message), cause, diagnosis.lost_a_peer(job))


def _failed_indexes(view: View) -> str:
    return f"index{'es' * (ranges.count(view.tally.failed) > 1)} {listing(ranges.words(view.tally.failed))}"
