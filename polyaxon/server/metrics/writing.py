"""Adds points to their series, and keeps the summaries in step. The caller holds the experiment's row."""

import math
from collections.abc import Mapping, Sequence

from django.db import connection
from django.db.models import Model, QuerySet

from polyaxon.server.core.prepared import prepared
from polyaxon.server.experiments.models import Experiment
from polyaxon.server.metrics import points
from polyaxon.server.metrics.logged_data import Logged
from polyaxon.server.metrics.models import Chunk, Series, Summary
from polyaxon.server.metrics.points import Point

MIN_CHUNK = 256
MAX_CHUNK = 4096
SKETCH_RATIO = 32
SUMMARISED = ["last", "min", "max", "job", "attempt", "step", "time", "furthest", "furthest_step", "furthest_time"]
ROWS_AT_ONCE = 500


def add_points(experiment: Experiment, job: str, attempt: int, metrics: Mapping[str, list[Logged]]) -> None:
    """Stores a job's points. It also changes `experiment.metrics`, for the caller to save."""
    series = _series(experiment, job, attempt, list(metrics))
    summaries = {summary.name: summary for summary in _summaries(experiment.pk, list(metrics))}
    chunks: list[Chunk] = []
    for name, logged in metrics.items():
        added = _with_steps(series[name], logged)
        chunks += _append(series[name], added)
        if name not in summaries:
            summaries[name] = Summary(experiment=experiment, name=name, job=job, attempt=0, time=0)
        _summarise(summaries[name], series[name], added, experiment)
    Chunk.objects.bulk_create(chunks)
    upsert(list(series.values()), ["experiment_id", "name", "job", "attempt"], ["count", "next_step", "tail"])
    upsert(list(summaries.values()), ["experiment_id", "name"], SUMMARISED)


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


def _with_steps(series: Series, logged: list[Logged]) -> list[Point]:
    added, next_step = [], series.next_step
    for step, value, time in logged:
        step = next_step if step is None else step
        added.append((step, value, time))
        next_step = step + 1
    series.next_step = next_step
    return added


def _append(series: Series, added: list[Point]) -> list[Chunk]:
    series.count += len(added)
    series.tail = bytes(series.tail) + points.pack(added)
    if points.count(series.tail) < MIN_CHUNK:
        return []
    whole, series.tail, size = series.tail, b"", MAX_CHUNK * points.PACKED.size
    parts = (whole[start : start + size] for start in range(0, len(whole), size))
    return [_chunk(series, part) for part in parts]


def _chunk(series: Series, packed: bytes) -> Chunk:
    from polyaxon.server.metrics import blocks  # it loads NumPy

    part = list(points.unpack(packed))
    sketch = points.pack(points.downsample(part, 5 + len(part) // SKETCH_RATIO))
    return Chunk(series_id=series.pk, count=len(part), points=packed, sketch=sketch, blocks=blocks.summarise(packed))


def _summarise(summary: Summary, series: Series, added: list[Point], experiment: Experiment) -> None:
    """Updates a summary. The latest value is that of the first replica to log the metric, in the latest attempt."""
    known = [bound for bound in (summary.min, summary.max) if bound is not None]
    if finite := [*known, *filter(math.isfinite, map(points.value_of, added))]:
        summary.min, summary.max = min(finite), max(finite)
    step, value, time = max(reversed(added), key=points.time_of)
    if (series.attempt, series.job) == (summary.attempt, summary.job):
        is_latest = time >= summary.time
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
