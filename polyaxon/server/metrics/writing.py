"""Adds points to their series, and keeps the summaries in step. The caller holds the experiment's row."""

import math
from collections.abc import Collection, Mapping, Sequence

from django.db import connection
from django.db.models import Model, QuerySet

from polyaxon.server.core.prepared import prepared
from polyaxon.server.experiments.models import Experiment
from polyaxon.server.metrics import chunks, merging, points, sources
from polyaxon.server.metrics.logged_data import Logged
from polyaxon.server.metrics.models import Chunk, Series, Summary
from polyaxon.server.metrics.points import Point

GROWING = ["count", "next_step", "tail", "sources", "tail_sources"]
SUMMARISED = ["last", "min", "max", "job", "attempt", "step", "time", "furthest", "furthest_step", "furthest_time"]
ROWS_AT_ONCE = 500


def add_points(
    experiment: Experiment,
    job: str,
    attempt: int,
    metrics: Mapping[str, list[Logged]],
    source: int = sources.TRACKING,
    counted: Collection[str] = (),
) -> list[Series]:
    """Stores a job's points, and returns the series whose sources differ. The caller saves `experiment.metrics`.

    `counted` names the metrics whose steps are their logger's own count.
    """
    all_series = _series(experiment, job, attempt, list(metrics))
    summaries = {summary.name: summary for summary in _summaries(experiment.pk, list(metrics))}
    made: list[Chunk] = []
    differing = []
    for name, logged in metrics.items():
        series = all_series[name]
        added, lacks_steps = _with_steps(series, logged, source)
        bits = source | sources.COUNTED * (lacks_steps or name in counted)
        summary = summaries[name] = summaries.get(name) or _new_summary(series)
        if source == sources.MLFLOW:
            added = merging.as_logged(added)
        if series.sources & ~sources.COUNTED in (0, source):
            if source == sources.MLFLOW and series.count and _may_be_late(added[0], series, summary):
                merging.insert_late(series, added)
            else:
                series.tail = bytes(series.tail) + points.pack(added)
            series.count, series.sources = series.count + len(added), series.sources | bits
        else:
            overlap = merging.Overlap(series, [(point, bits) for point in added])
            differing += [series] * overlap.has_conflict
            added = merging.merge(series, overlap)
        made += chunks.cut_tail(series)
        _summarise(summary, series, added, experiment)
    _save(made, list(all_series.values()), list(summaries.values()))
    return differing


def add_sourced(experiment: Experiment, series: Series, sourced: Sequence[chunks.Sourced]) -> None:
    """Merges another series' points into this one."""
    summary = next(iter(_summaries(experiment.pk, [series.name])), None) or _new_summary(series)
    _summarise(summary, series, merging.merge(series, merging.Overlap(series, sourced)), experiment)
    _save(chunks.cut_tail(series), [series], [summary])


def set_latest(experiment: Experiment, job: str, attempt: int, latest: Mapping[str, Point], source: int) -> None:
    """Sets metrics' latest values, as W&B's summary does, and leaves their histories. A new metric gets the point."""
    known = {series.name: series for series in _stored_series(experiment.pk, job, attempt, list(latest))}
    if new := {name: list[Logged]([point]) for name, point in latest.items() if name not in known}:
        add_points(experiment, job, attempt, new, source)
    summaries = list(_summaries(experiment.pk, list(known))) if known else []
    for summary in summaries:
        step, value, time = latest[summary.name]
        point = max(step, summary.step), value, max(time, summary.time)
        _summarise(summary, known[summary.name], [point], experiment)
    _save([], [], summaries)


def upsert(rows: Sequence[Model], key: Sequence[str], changing: Sequence[str]) -> None:
    """Inserts or updates rows of plain values by `key`, like `bulk_create` but without an expression a value."""
    names = [*key, *changing]
    changes = ", ".join(f'"{name}" = EXCLUDED."{name}"' for name in changing)
    marks = f"({', '.join(['%s'] * len(names))})"
    with connection.cursor() as cursor:
        for start in range(0, len(rows), ROWS_AT_ONCE):
            part = rows[start : start + ROWS_AT_ONCE]
            cursor.execute(
                f"INSERT INTO {rows[0]._meta.db_table} ({_quoted(names)}) VALUES {', '.join([marks] * len(part))}"
                f" ON CONFLICT ({_quoted(key)}) DO UPDATE SET {changes}",
                [getattr(row, name) for row in part for name in names],
            )


def _series(experiment: Experiment, job: str, attempt: int, names: list[str]) -> dict[str, Series]:
    found = {series.name: series for series in _stored_series(experiment.pk, job, attempt, names)}
    if new := [name for name in names if name not in found]:
        # Steps that are left to us go on from the attempt or the run before.
        earlier = Series.objects.filter(experiment__outputs=experiment.outputs_id, name__in=new, job=job)
        steps = dict(earlier.order_by("pk").values_list("name", "next_step"))
        made = [Series(experiment=experiment, name=n, job=job, attempt=attempt, next_step=steps.get(n, 0)) for n in new]
        found |= {series.name: series for series in Series.objects.bulk_create(made)}
    return found


@prepared
def _stored_series(experiment: int, job: str, attempt: int, names: list[str]) -> QuerySet[Series]:
    return Series.objects.filter(experiment=experiment, job=job, attempt=attempt, name__in=names)


@prepared
def _summaries(experiment: int, names: list[str]) -> QuerySet[Summary]:
    return Summary.objects.filter(experiment=experiment, name__in=names)


def _new_summary(series: Series) -> Summary:
    return Summary(experiment_id=series.experiment_id, name=series.name, job=series.job, attempt=0, time=0)


def _may_be_late(point: Point, series: Series, summary: Summary) -> bool:
    if tail := bytes(series.tail[-points.PACKED.size :]):
        step, _, time = points.PACKED.unpack(tail)
    elif (series.attempt, series.job) == (summary.attempt, summary.job):
        step, time = summary.step, summary.time
    else:
        return True
    return bool(point[0] < step and point[2] <= time)


def _with_steps(series: Series, logged: list[Logged], source: int) -> tuple[list[Point], bool]:
    """Returns the points, and whether any had no step. Another logger's steps do not move the script's own count."""
    added, next_step, lacks_steps = [], series.next_step, False
    for step, value, time in logged:
        if step is None:
            step, lacks_steps = next_step, True
        added.append((step, value, time))
        next_step = step + 1
    if source & sources.NAMED:
        series.next_step = next_step
    return added, lacks_steps


def _save(made: list[Chunk], series: list[Series], summaries: list[Summary]) -> None:
    Chunk.objects.bulk_create(made)
    upsert(series, ["experiment_id", "name", "job", "attempt"], GROWING)
    upsert(summaries, ["experiment_id", "name"], SUMMARISED)


def _summarise(summary: Summary, series: Series, added: list[Point], experiment: Experiment) -> None:
    """Updates a summary. The latest value is that of the first replica to log the metric, in the latest attempt."""
    known = [bound for bound in (summary.min, summary.max) if bound is not None]
    if finite := [*known, *filter(math.isfinite, map(points.value_of, added))]:
        summary.min, summary.max = min(finite), max(finite)
    # A CSV row's time is that of its file, so it cannot be compared with another source's.
    by_step = series.sources & sources.CSV and series.sources & ~sources.COUNTED != sources.CSV
    step, value, time = max(reversed(added), key=points.step_of if by_step else points.time_of)
    if (series.attempt, series.job) == (summary.attempt, summary.job):
        is_overtaken = series.sources & sources.MLFLOW and time == summary.time and step < summary.step
        is_latest = step >= summary.step if by_step else time >= summary.time and not is_overtaken
    elif series.attempt == summary.attempt:
        ranks = {replica.name: rank for rank, replica in enumerate(experiment.plan.replicas)}
        is_latest = ranks.get(series.job, 0) <= ranks.get(summary.job, 0)
    else:
        is_latest = series.attempt > summary.attempt
    if is_latest or (series.attempt, series.job) == (summary.attempt, summary.job):
        _keep_furthest(summary, series, added)
    if is_latest:
        summary.job, summary.attempt, summary.step, summary.time = series.job, series.attempt, step, time
        summary.last = value if math.isfinite(value) else None
        experiment.metrics[series.name] = points.as_json(value)


def _keep_furthest(summary: Summary, series: Series, added: list[Point]) -> None:
    """Keeps the leading series' highest point by step, then time, then value, where NaN counts as 0."""
    step = max(added)[0]
    rivals = [point for point in added if point[0] == step]
    if (series.attempt, series.job) == (summary.attempt, summary.job) and summary.furthest_step is not None:
        kept = math.nan if summary.furthest is None else summary.furthest
        rivals.insert(0, (summary.furthest_step, kept, summary.furthest_time or 0))
    step, value, time = max(rivals, key=lambda point: (point[0], point[2], 0 if math.isnan(point[1]) else point[1]))
    summary.furthest, summary.furthest_step, summary.furthest_time = None if math.isnan(value) else value, step, time


def _quoted(names: Sequence[str]) -> str:
    return ", ".join(f'"{name}"' for name in names)
