"""Gives a first run's metrics to the child that it becomes, and a child's to the trial that began it."""

from collections import defaultdict
from collections.abc import Mapping

from django.db.models import QuerySet

from polyaxon.backends.base import Attempt
from polyaxon.server.core.prepared import prepared, save_fields
from polyaxon.server.experiments.models import Experiment, Relation
from polyaxon.server.integrations.mlflow import contributions
from polyaxon.server.integrations.mlflow.callers import Run
from polyaxon.server.integrations.mlflow.contributions import Part
from polyaxon.server.integrations.mlflow.models import Contribution, FirstRun, Tag
from polyaxon.server.integrations.mlflow.runs import PARENT_TAG
from polyaxon.server.metrics import reading, recording
from polyaxon.server.metrics.logged_data import Logged, LoggedData
from polyaxon.server.metrics.models import Chunk, Summary

NAMES_AT_ONCE = 500


def move(first: FirstRun, job: Experiment, child: Experiment, *, keep: bool) -> None:
    """Moves the run's points, or with `keep` copies them. Those that the job had before under the same names stay."""
    before = contributions.of(first, Part.METRIC)
    older = job.series.exclude(attempt=first.attempt, logged_by=None).values_list("name", flat=True)
    shared = {name for name, counts in before.items() if counts} | before.keys() & set(older)
    whole = sorted(before.keys() & job.metrics.keys() - shared)
    for start in range(0, len(whole), NAMES_AT_ONCE):
        _move_rows(job, child, whole[start : start + NAMES_AT_ONCE], keep)
    child.metrics = {name: value for name, value in job.metrics.items() if name in before and name not in shared}
    save_fields(child, "metrics")
    if not keep:
        job.metrics = {name: value for name, value in job.metrics.items() if name not in before}
        save_fields(job, "metrics")
    for name in sorted(shared):
        _divide(first, job, child, name, before[name], keep)


def copy_to_trial(run: Run, job: str, metrics: Mapping[str, list[Logged]]) -> None:
    """Gives a trial each metric of the first of its runs that has it, such as a score that is logged after training."""
    row, taken = run.row, set[str]()
    if not (row.relation == Relation.NESTED and row.parent_id and _trial(row.parent_id)):
        return
    if not run.first:
        if Tag.objects.filter(experiment=row.pk, key=PARENT_TAG).exists():
            return
        earlier = Summary.objects.filter(experiment__parent=row.parent_id, experiment__lt=row.pk, name__in=metrics)
        earlier = earlier.exclude(experiment__mlflow_tags__key=PARENT_TAG)
        firsts = Contribution.objects.filter(first_run__experiment=row.parent_id, kind=Part.METRIC, key__in=metrics)
        taken = {*earlier.values_list("name", flat=True).distinct(), *firsts.values_list("key", flat=True)}
    own = {name: logged for name, logged in metrics.items() if name not in taken}
    if own and (trial := recording.locked(row.parent_id).first()):
        recording.record(trial, Attempt(trial.pk, trial.attempt), job, LoggedData(metrics=defaultdict(list, own)))


@prepared
def _trial(pk: int) -> QuerySet[Experiment, int]:
    return Experiment.objects.filter(pk=pk, relation=Relation.TRIAL).values_list("pk", flat=True)


def _move_rows(job: Experiment, child: Experiment, names: list[str], keep: bool) -> None:
    """Reads no point, since the job's row is locked meanwhile, and on SQLite everything."""
    series, summaries = job.series.filter(name__in=names), job.summaries.filter(name__in=names)
    if not keep:
        series.update(experiment=child, attempt=child.attempt)
        summaries.update(experiment=child, attempt=child.attempt)
        return
    for summary in summaries:
        summary.pk, summary.experiment, summary.attempt = None, child, child.attempt
        summary.save()
    for one in series:
        chunks = Chunk.objects.filter(series=one.pk).order_by("pk")
        one.pk, one.experiment, one.attempt = None, child, child.attempt
        one.save()
        for chunk in chunks.iterator(100):
            chunk.pk, chunk.series = None, one
            chunk.save()


def _divide(first: FirstRun, job: Experiment, child: Experiment, name: str, counts: dict[str, int], keep: bool) -> None:
    """Logs a metric's points again, each to its owner. `counts` has how many each replica had before the run."""
    series = job.series.filter(name=name, logged_by=None)
    parts = defaultdict[tuple[Experiment, int, str], list[Logged]](list)
    for history in reading.histories(series.order_by("attempt", "pk")):
        one, found = history.series, list(history.points)
        cut = counts.get(one.job, 0) if one.attempt == first.attempt else len(found)
        parts[job, one.attempt, one.job] += [] if keep else found[:cut]
        parts[child, child.attempt, one.job] += found[cut:]
    if not keep:
        series.delete()
        job.summaries.filter(name=name).delete()
    for (owner, attempt, replica), logged in parts.items():
        if logged:
            data = LoggedData(metrics=defaultdict(list, {name: logged}))
            recording.record(owner, Attempt(owner.pk, attempt), replica, data)
