"""Loads a pipeline's state from its rows, and shows it in the API's shape."""

from collections import defaultdict
from typing import Any

from django.db.models import QuerySet
from django.utils import timezone

from polyaxon.lifecycle.pipeline import PipelineObservation, StepRun
from polyaxon.lifecycle.statuses import Condition, Reason
from polyaxon.lifecycle.triggers import ENDED, StepStatus
from polyaxon.server.experiments.models import Experiment, Step, StepCounts
from polyaxon.server.experiments.models.steps import label
from polyaxon.spec.messages import listing
from polyaxon.spec.operation import Pipeline

_SHOWN = ("position", "name", "number", "outline", "status", "message", "tally", "has_items", "item", "experiment")
_OF_THE_RUN = ("status", "reason", "message", "origin", "seconds_run", "counting_since", "started_at", "finished_at")


def observe(pipeline: Experiment, requested: Condition | None) -> PipelineObservation:
    """Loads only the steps that are under way, so that a look costs the same however many have ended or wait."""
    counts = _counts(pipeline.pk)
    started = [StepRun(pk, label(name, number), *run) for pk, name, number, *run in _started(pipeline.pk)]
    ready = _with_status(pipeline.pk, StepStatus.READY).values_list("pk", flat=True).first()
    return PipelineObservation(started, counts, concurrency_of(pipeline), ready, _culprit(pipeline, counts), requested)


def operation_of(pipeline: Experiment) -> Pipeline:
    assert isinstance(pipeline.operation, Pipeline)
    return pipeline.operation


def concurrency_of(pipeline: Experiment) -> int:
    return pipeline.overridden.get("concurrency", operation_of(pipeline).concurrency)


def as_json(pipeline: Experiment) -> dict[str, Any]:
    counts = _counts(pipeline.pk)
    culprit = _culprit(pipeline, counts)
    return {
        "concurrency": concurrency_of(pipeline),
        "counts": counts,
        "culprit": culprit and {"step": culprit.label, "experiment": culprit.run},
    }


def steps_as_json(pipeline: Experiment) -> list[dict[str, Any]]:
    """Returns every step in order, each that has fanned out with its items."""
    rows = list(
        pipeline.steps.select_related("experiment").only(
            "pipeline", *_SHOWN, *(f"experiment__{name}" for name in _OF_THE_RUN)
        )
    )
    unended = {row.name for row in rows if not row.number and row.status not in ENDED}
    items = defaultdict(list)
    for row in rows:
        if row.number:
            items[row.position].append({"name": str(row), "item": row.item[0], **_state(row, pipeline, unended)})
    return [
        {
            "name": row.name,
            **row.outline.model_dump(mode="json"),
            **_state(row, pipeline, unended),
            **(_over_items(row, items[row.position]) if row.has_items else {}),
            "items": items[row.position] if row.outline.for_each else None,
        }
        for row in rows
        if not row.number
    ]


def _state(step: Step, pipeline: Experiment, unended: set[str]) -> dict[str, Any]:
    shown = {"status": step.status, "message": step.message, "experiment": step.experiment_id, "reused": None}
    shown |= dict.fromkeys(("started_at", "finished_at", "duration"))
    if run := step.experiment:
        shown |= {name: getattr(run, name) for name in ("status", "message", "started_at", "finished_at", "duration")}
        return shown | {"reused": (run.origin_id or run.pk) if run.reason == Reason.REUSED else None}
    if step.status in ENDED:
        return shown
    if pipeline.is_final:  # as in a store that was restored
        return shown | {"status": StepStatus.SKIPPED.value, "message": "the pipeline was stopped"}
    if step.status == StepStatus.STARTED:
        return shown | {"status": "running"}
    awaited = listing([name for name in step.outline.needs if name in unended])
    why = f"waiting for {awaited}" if step.status == StepStatus.WAITING else "waiting for its turn"
    return shown | {"status": StepStatus.WAITING.value, "message": why}


def _over_items(step: Step, items: list[dict[str, Any]]) -> dict[str, Any]:
    """Returns the times of a step that has fanned out, from its first item's start to its last one's end."""
    starts, ends = ([item[name] for item in items if item[name]] for name in ("started_at", "finished_at"))
    start, end = min(starts, default=None), max(ends, default=None) if step.status in ENDED else None
    done = sum(item["status"] in ENDED for item in items)
    return {
        "started_at": start,
        "finished_at": end,
        "duration": start and ((end or timezone.now()) - start).total_seconds(),
        "message": step.message or f"{done:,} of {len(items):,} items done",
    }


def _culprit(pipeline: Experiment, counts: dict[str, int]) -> StepRun | None:
    if not (status := next((one for one in (StepStatus.FAILED, StepStatus.STOPPED) if counts.get(one)), None)):
        return None
    first = _with_status(pipeline.pk, status).only("name", "number", "experiment", "message")[0]
    return StepRun(first.pk, str(first), first.experiment_id, status, None, first.message, None)


def _with_status(pipeline: int, status: StepStatus) -> QuerySet[Step]:
    return Step.objects.filter(pipeline=pipeline, status=status, has_items__in=[False])


def _counts(pipeline: int) -> dict[str, int]:
    row = (
        StepCounts.objects.filter(pk=pipeline)
        .values(*map(str, (StepStatus.WAITING, StepStatus.STARTED, *ENDED)))
        .first()
    )
    return {status: count for status, count in (row or {}).items() if count}


def _started(pipeline: int) -> QuerySet[Step, tuple[Any, ...]]:
    of_the_run = (f"experiment__{name}" for name in ("status", "reason", "message", "desired_state"))
    return _with_status(pipeline, StepStatus.STARTED).values_list("pk", "name", "number", "experiment", *of_the_run)
