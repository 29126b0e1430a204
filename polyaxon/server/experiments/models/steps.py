"""The steps of pipelines."""

from collections import defaultdict
from typing import TYPE_CHECKING, Any

from django.db import models

from polyaxon.lifecycle.triggers import StepStatus, Tally
from polyaxon.server.core.json_fields import TypedJSONField
from polyaxon.server.experiments.models.experiment import Experiment, Relation
from polyaxon.spec import operation
from polyaxon.spec.fields import Frozen
from polyaxon.spec.operation import OnSkip, Operation, Pipeline, Trigger
from polyaxon.spec.workload import Scope

if TYPE_CHECKING:
    from polyaxon.server.core.json_fields import Json

ALL_STEPS = "*"


class Outline(Frozen):
    """What the graph shows of a step's definition, which is too large to load for every step."""

    kind: str
    needs: list[str] = []
    trigger: Trigger = Trigger.ALL_SUCCEEDED
    on_skip: OnSkip = OnSkip.COUNT
    when: str | None = None
    for_each: str | None = None
    cache: bool = False


class Inputs(Frozen):
    """What a step takes from those before it. It is stored for the items of a step that fans out."""

    values: Scope = Scope()
    folders: dict[int, tuple[str, str]] = {}
    """For each run whose files those may name: the path of its outputs, and a name for them that a reuse keeps."""
    basis: str = ""
    """A hash of which runs did the work of the steps that it needs."""
    lineage: str = ""
    """A hash of the fingerprints of the steps before it."""
    are_items_data: bool = False


class Step(models.Model):
    """A step of a pipeline, or one item of a step that fans out. Only the holder of the pipeline's lease writes it."""

    pipeline = models.ForeignKey(Experiment, models.CASCADE, related_name="steps", db_index=False)
    position = models.PositiveIntegerField(help_text="Each step comes after those that it needs.")
    name = models.CharField(max_length=64)
    number = models.PositiveIntegerField(default=0, help_text="0 for the step itself; its items count from 1.")
    outline: "Json[Outline]" = TypedJSONField(Outline, sparse=True)
    dependents: "Json[list[tuple[int, bool]]]" = models.JSONField(
        default=list, help_text="The position of each step that needs it, and whether that refers to it."
    )
    is_forced = models.BooleanField(default=False, help_text="It runs, whatever has run before.")

    status = models.CharField(max_length=16)
    tally: "Json[Tally]" = TypedJSONField(Tally, default=dict, help_text="Of its needs, and later of its items.")
    has_items = models.BooleanField(default=False)
    experiment = models.ForeignKey(Experiment, models.SET_NULL, null=True, related_name="as_step")
    made_by = models.BigIntegerField(null=True, help_text="The run that did its work. That may have been deleted.")
    basis = models.CharField(max_length=64, blank=True)
    fingerprint = models.CharField(max_length=64, blank=True, db_index=True, help_text="What the cache compares.")
    files = models.CharField(max_length=100, blank=True, help_text="What its outputs held at its end, as a hash.")
    ended_at = models.DateTimeField(null=True)
    message = models.TextField(blank=True)

    # Last, since SQLite reads a row up to the column that is asked for.
    item: "Json[Any]" = models.JSONField(default=list, help_text="A list that holds it, since it may be null.")
    inputs: "Json[Inputs]" = TypedJSONField(Inputs, sparse=True, default=dict)
    definition: "Json[operation.Step | None]" = TypedJSONField(operation.Step | None, null=True)

    class Meta:
        ordering = ["position", "number"]
        constraints = [models.UniqueConstraint(fields=["pipeline", "position", "number"], name="one_step_a_place")]
        indexes = [
            models.Index(fields=["pipeline", "status", "has_items", "position", "number"], name="steps_by_status"),
            models.Index(fields=["pipeline", "name", "number"], name="steps_by_name"),
        ]

    def __str__(self) -> str:
        return label(self.name, self.number)


class StepCounts(models.Model):
    """How many of a pipeline's steps have each status, since counting them would cost more with every step.

    A step that is ready counts as waiting, and one that has fanned out as its items.
    """

    pipeline = models.OneToOneField(Experiment, models.CASCADE, primary_key=True, related_name="+")
    waiting = models.PositiveIntegerField(default=0)
    started = models.PositiveIntegerField(default=0)
    succeeded = models.PositiveIntegerField(default=0)
    failed = models.PositiveIntegerField(default=0)
    stopped = models.PositiveIntegerField(default=0)
    skipped = models.PositiveIntegerField(default=0)

    def __str__(self) -> str:
        return f"the counts of pipeline {self.pk}"


def label(name: str, number: int) -> str:
    return f"{name}[{number - 1}]" if number else name


def unfinished_pipeline_of(run: Experiment) -> Experiment | None:
    """Returns a pipeline that has not ended and has this run as a step, or within one."""
    while run.relation in (Relation.STEP, Relation.TRIAL) and run.parent:
        if (run := run.parent).traits.has_steps and not run.is_final:
            return run
    return None


def without_steps(whole: Operation) -> Operation:
    """Returns an operation as its experiment's own row holds it."""
    return whole.model_copy(update={"steps": []}) if isinstance(whole, Pipeline) else whole


def whole_operation(experiment: Experiment) -> Operation:
    if not experiment.traits.has_steps:
        return experiment.operation
    rows = experiment.steps.filter(number=0).only("pipeline", "definition")
    return experiment.operation.model_copy(update={"steps": [row.definition for row in rows]})


def redefine_steps(experiment: Experiment, steps: list[operation.Step]) -> None:
    """Gives steps that have not started the definitions that a later reading of the same file has made."""
    for position, step in enumerate(steps):
        experiment.steps.filter(position=position, number=0).update(definition=step)


def create_steps(experiment: Experiment, whole: Operation, rerun_from: str) -> None:
    """Stores a pipeline's steps. The one named `rerun_from`, and all after it, are to run whatever has run before."""
    steps = whole.steps if isinstance(whole, Pipeline) else []
    rows, dependents, forced = [], defaultdict[str, list[tuple[int, bool]]](list), {rerun_from}
    for position, step in enumerate(steps):
        referred_to = {reference.step for reference in step.references.values()}
        for name in step.needs:
            dependents[name].append((position, name in referred_to))
        forced |= {step.name} if rerun_from == ALL_STEPS or forced.intersection(step.needs) else set()
        texts = {key: expression.text for key in ("when", "for_each") if (expression := getattr(step, key))}
        rows.append(
            Step(
                pipeline=experiment,
                position=position,
                name=step.name,
                outline=Outline(
                    kind=step.child.kind,
                    needs=step.needs,
                    trigger=step.trigger,
                    on_skip=step.on_skip,
                    cache=step.cache,
                    **texts,
                ),
                dependents=dependents[step.name],
                is_forced=step.name in forced,
                status=StepStatus.WAITING if step.needs else StepStatus.READY,
                tally=Tally(total=len(step.needs), awaited=len(referred_to)),
                definition=step,
            )
        )
    Step.objects.bulk_create(rows, batch_size=200)
    StepCounts.objects.create(pipeline=experiment, waiting=len(rows))
