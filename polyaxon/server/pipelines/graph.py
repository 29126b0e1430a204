"""Moves a pipeline's steps along its graph. Call each function in a transaction, under the pipeline's lease."""

from typing import Any

from django.db.models import F
from django.utils import timezone

from polyaxon.lifecycle import triggers
from polyaxon.lifecycle.triggers import ENDED, UNSTARTED, StepStatus, Tally
from polyaxon.server.experiments.models import Experiment, Step, StepCounts
from polyaxon.server.experiments.models.steps import Inputs

LIGHT = ("pipeline", "position", "name", "number", "outline", "dependents", "status", "tally", "has_items")


def start(step: Step, run: Experiment, reused: Step | None) -> None:
    step.status, step.experiment, step.made_by = StepStatus.STARTED, run, reused.made_by if reused else run.pk
    step.files = reused.files if reused else ""  # as they were made, whatever has been added since
    step.save(update_fields=["status", "experiment", "made_by", "basis", "fingerprint", "files"])
    _recount(step.pipeline_id, waiting=-1, started=1)


def end(pk: int, status: StepStatus, message: str, files: str = "") -> None:
    """Stores a step's end, and counts it for the steps that wait for it."""
    step = Step.objects.only(*LIGHT).get(pk=pk)
    if step.status in ENDED:
        return
    Step.objects.filter(pk=pk).update(
        status=status, message=message, files=files or F("files"), ended_at=timezone.now()
    )
    if not step.has_items:
        _recount(step.pipeline_id, **{"waiting" if step.status in UNSTARTED else "started": -1, status.value: 1})
    others = Step.objects.filter(pipeline=step.pipeline_id, number=0).only(*LIGHT)
    if step.number:
        whole = others.get(position=step.position)
        _count_items(whole, whole.tally.after(str(step), status))
        return
    refers = dict(step.dependents)
    for later in others.filter(position__in=refers) if refers else ():
        if later.status in UNSTARTED:  # one with a trigger such as one_done may have started already
            skip = triggers.skip_counts_as(later.outline.on_skip, step.outline.trigger, step.tally)
            counts_as = skip if status is StepStatus.SKIPPED else status
            later.tally = later.tally.after(
                step.name, status, is_referred_to=refers[later.position], counts_as=counts_as
            )
            later.status = StepStatus.READY if triggers.is_ready(later.outline.trigger, later.tally) else later.status
            later.save(update_fields=["tally", "status"])


def fan_out(step: Step, items: list[Any], inputs: Inputs) -> None:
    shared = {name: getattr(step, name) for name in ("pipeline_id", "position", "name", "is_forced")}
    outline = step.outline.model_copy(update={"needs": [], "for_each": None})
    rows = (
        Step(**shared, outline=outline, number=number, item=[item], status=StepStatus.READY)
        for number, item in enumerate(items, start=1)
    )
    Step.objects.bulk_create(rows, batch_size=500)
    if items:
        Step.objects.filter(pk=step.pk).update(status=StepStatus.STARTED, has_items=True, inputs=inputs)
        _recount(step.pipeline_id, waiting=len(items) - 1)
    _count_items(step, Tally(total=len(items)))


def skip_the_rest(pipeline: Experiment, message: str) -> None:
    """Ends all that has not started. A step that is cut short among its items counts as stopped."""
    left, now = pipeline.steps.filter(status__in=UNSTARTED), timezone.now()
    cut_short = list(left.exclude(number=0).values_list("position", flat=True).distinct())
    count = left.update(status=StepStatus.SKIPPED, message=message, ended_at=now)
    _recount(pipeline.pk, waiting=-count, skipped=count)
    wholes = pipeline.steps.filter(number=0, position__in=cut_short)
    wholes.update(status=StepStatus.STOPPED, message=message, ended_at=now)


def _recount(pipeline: int, **changes: int) -> None:
    StepCounts.objects.filter(pk=pipeline).update(**{name: F(name) + change for name, change in changes.items()})


def _count_items(whole: Step, tally: Tally) -> None:
    Step.objects.filter(pk=whole.pk).update(tally=tally)
    if tally.is_complete:
        end(whole.pk, *triggers.outcome_of_items(tally))
