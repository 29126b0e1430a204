"""When a sweep, or one of its trials, ends before its time."""

from collections.abc import Iterator

from polyaxon.lifecycle.statuses import Condition, DesiredState, Reason, Status
from polyaxon.lifecycle.wording import listing
from polyaxon.search.stopping import to_prune
from polyaxon.search.trials import Outcome
from polyaxon.server.metrics.models import Summary
from polyaxon.server.metrics.reading import curves
from polyaxon.server.sweeps.state import SweepState, TrialRow
from polyaxon.spec.scalars import rounded

GIVE_UP_AFTER = 5
"""So many failures, with no trial that has worked."""


def target_reached(standings: SweepState) -> Condition | None:
    for rule in (rule for rule in standings.sweep.early_stopping if rule.value is not None):
        reaching = {"last__gte" if rule.optimization == "maximize" else "last__lte": rule.value}
        summaries = Summary.objects.filter(experiment__group=standings.group, name=rule.metric, **reaching)
        if found := summaries.exclude(experiment__status=Status.FAILED).first():
            assert found.last is not None
            assert rule.value is not None
            reached = f"#{found.experiment_id} reached {rule.metric} {rounded(found.last)}"
            message = f"{reached}, and the target is {rounded(rule.value)}"
            return Condition(Status.SUCCEEDED, Reason.TARGET_REACHED, message)
    return None


def laggards(standings: SweepState) -> Iterator[tuple[int, str]]:
    """The experiments that a policy stops, and why. Only trials with the same resource are compared."""
    for rule in (rule for rule in standings.sweep.early_stopping if rule.policy):
        running = [row for row in standings.rows if row.status == Status.RUNNING]
        for level in {(row.bracket, row.rung) for row in running}:
            peers = [r for r in standings.rows if (r.bracket, r.rung) == level and r.status != Status.FAILED]
            found = curves([row.run for row in peers], rule.metric)
            stopped = {row.run for row in peers if row.wish == DesiredState.RETIRE and row.status != Status.SUCCEEDED}
            yield from to_prune(rule, found, {row.run for row in running}, stopped).items()


def hopeless(standings: SweepState, *, is_over: bool) -> Condition | None:
    """While there is one, no further trial is made."""
    if standings.group.spec.caliban:
        return _failed_jobs(standings) if is_over else None
    ended = standings.having(Outcome.COMPLETED, Outcome.PRUNED, Outcome.FAILED)
    silent = standings.unreported if standings.sweep.learns else []
    failed = [row for row in ended if row.status == Status.FAILED]
    has_worked = len(standings.having(Outcome.COMPLETED, Outcome.PRUNED)) > len(silent)
    if has_worked or len(failed) + len(silent) < (1 if is_over else GIVE_UP_AFTER):
        return None
    count = len(failed) + len(silent)
    summary = "its trial did not work" if count == 1 else f"none of its first {count} trials worked"
    return Condition(Status.FAILED, Reason.TRIALS_FAILED, f"{summary}: {_why(standings, [*failed, *silent][0])}")


def completion(standings: SweepState) -> Condition:
    if not standings.having(Outcome.COMPLETED, Outcome.PRUNED):
        return Condition(Status.STOPPED, Reason.STOP_REQUESTED, "its trials were stopped or deleted")
    is_idle_resume = all(0 < row.run < standings.group.pk for row in standings.rows)
    return Condition(Status.SUCCEEDED, Reason.COMPLETED, "nothing was left to try" if is_idle_resume else "")


def _failed_jobs(standings: SweepState) -> Condition | None:
    """A config is no search: its jobs are independent, and each of them is wanted."""
    if not (failed := [row for row in standings.rows if row.status == Status.FAILED]):
        return None
    summary = f"{len(failed)} of {len(standings.rows)} jobs failed (`polyaxon resume {standings.group.pk}` retries)"
    return Condition(Status.FAILED, Reason.TRIALS_FAILED, f"{summary}; {_why(standings, failed[0])}")


def _why(standings: SweepState, row: TrialRow) -> str:
    if row.status == Status.FAILED:
        return f"#{row.run} failed: {row.message}"
    missing = f"{standings.lack_of([row])}, which {standings.sweep.algorithm} needs"
    if row.step is not None:
        return missing
    if standings.group.spec.nni:
        return f"{missing}; call nni.report_final_result() with a number, or a map that has `default`"
    logged = list(Summary.objects.filter(experiment=row.run).order_by("name").values_list("name", flat=True))
    return f"{missing}; it reported {listing(logged)}" if logged else f"{missing}; log it with polyaxon.tracking"
