"""Starts a step that is ready: skips it, fans it out, reuses an earlier run for it, or gives it a run of its own."""

import json
import posixpath
import re
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace

from django.conf import settings

from polyaxon.formats import reader
from polyaxon.lifecycle import triggers
from polyaxon.lifecycle.triggers import StepStatus
from polyaxon.server.experiments.backends import backend_named
from polyaxon.server.experiments.models import Experiment, Relation, Step
from polyaxon.server.experiments.models.steps import ALL_STEPS, Inputs
from polyaxon.server.experiments.submission.children import REFUSALS, draft_child, in_one_line, require_rights
from polyaxon.server.experiments.submission.creation import create
from polyaxon.server.experiments.submission.draft import Draft
from polyaxon.server.experiments.submission.resolution import resolve
from polyaxon.server.experiments.submission.validation import validate
from polyaxon.server.pipelines import cache, graph, reuse
from polyaxon.server.pipelines.inputs import InputReader, digest, with_lasting_paths
from polyaxon.server.pipelines.staleness import why_stale
from polyaxon.server.pipelines.state import operation_of
from polyaxon.spec import operation
from polyaxon.spec.workload import Scope


@dataclass(frozen=True)
class StepStarter:
    pipeline: Experiment
    writing: Callable[[], AbstractContextManager[bool]]
    """Opens a transaction with the project locked and the lease held, and yields whether the pipeline is to go on."""

    def start(self, pk: int) -> None:
        """Stores all that it does in one transaction, so a step starts once whatever is killed."""
        step = Step.objects.get(pk=pk)
        whole = self.pipeline.steps.get(position=step.position, number=0) if step.number else step
        assert whole.definition
        try:
            if (
                why := ""
                if step.number
                else triggers.why_skipped(step.outline.trigger, step.tally, step.outline.on_skip)
            ):
                self._end(step, StepStatus.SKIPPED, why)
            elif step.number:
                values = reader.with_item(whole.inputs.values, step.item[0], is_data=whole.inputs.are_items_data)
                self._run(step, whole.definition, whole.inputs.model_copy(update={"values": values}))
            else:
                self._reach(step, whole.definition)
        except REFUSALS as error:
            self._end(step, StepStatus.FAILED, reader.as_written(in_one_line(error), whole.definition))

    def _reach(self, step: Step, definition: operation.Step) -> None:
        source = InputReader(self.pipeline, definition, backend_named(settings.BACKEND))
        if not definition.for_each:
            self._run(step, definition, source.inputs())
        elif reader.is_for_each_item(definition.when) or self._meets_condition(step, definition, source.values):
            items, are_data = source.items(definition.for_each)
            inputs = source.inputs().model_copy(update={"are_items_data": are_data})
            items = reuse.earlier_items(self.pipeline, step, inputs.basis, items)
            with self.writing() as goes_on:
                if goes_on:
                    graph.fan_out(step, items, inputs)

    def _meets_condition(self, step: Step, definition: operation.Step, values: Scope) -> bool:
        """Skips the step if it does not."""
        if definition.when and not reader.holds(definition.when, values):
            self._end(step, StepStatus.SKIPPED, f"its condition is false: {definition.when.text}")
            return False
        return True

    def _run(self, step: Step, definition: operation.Step, inputs: Inputs) -> None:
        if not self._meets_condition(step, definition, inputs.values):
            return
        require_rights(self.pipeline)
        is_cached = (definition.cache or operation_of(self.pipeline).cache) and not step.is_forced
        draft = self._draft(step, definition, inputs, is_cached=is_cached)
        item = json.dumps(step.item, ensure_ascii=False, sort_keys=True)
        step.basis = digest(inputs.basis, with_lasting_paths(item, inputs, draft.spec.environment.ended_runs))
        is_whole = not draft.operation.kind.traits.has_steps  # an inner pipeline reuses its steps one by one
        earlier, why_afresh = reuse.earlier_step(self.pipeline, step)
        if earlier and earlier.status == StepStatus.SUCCEEDED and is_whole:
            step.fingerprint = cache.inherited_fingerprint(earlier, draft, self.pipeline)
            self._reuse(step, draft, earlier, for_cache=False)
            return
        if earlier and earlier.experiment:  # a script finds its checkpoints, and a sweep goes on with its search
            draft = reuse.continuing(draft, earlier.experiment)
        draft = validate(resolve(draft))
        step.fingerprint = cache.fingerprint(draft, inputs)
        if is_cached and is_whole and (found := cache.find(step, draft, self.pipeline, definition.cache_policy)):
            self._reuse(step, draft, found, for_cache=True)
            return
        with self.writing() as goes_on:
            if goes_on and (not earlier or _is_still_usable(earlier, for_cache=False)):
                draft = replace(draft, archived=self.pipeline.archived)
                afresh = why_afresh and f", afresh since {why_afresh}"
                run = create(
                    draft, f"the step {step} of the pipeline #{self.pipeline.pk}{afresh}", is_project_locked=True
                )
                graph.start(step, run, None)

    def _draft(self, step: Step, definition: operation.Step, inputs: Inputs, *, is_cached: bool) -> Draft:
        child = reader.instantiate_step(definition, inputs.values)
        if child.kind.traits.has_steps:
            inner = child.operation.model_copy(update={"cache": is_cached, "lineage": inputs.lineage})
            child = child.model_copy(update={"operation": inner})
        folder = posixpath.normpath(posixpath.join(self.pipeline.spec.folder, definition.folder))
        folder = "" if folder.partition("/")[0] in (".", "..") else folder
        draft = draft_child(self.pipeline, child, folder, _read_runs(child, definition, inputs))
        name = f"{step.name}-{step.number - 1}" if step.number else step.name
        return replace(
            draft, name=name, parent=self.pipeline, relation=Relation.STEP, rerun_from=ALL_STEPS * step.is_forced
        )

    def _reuse(self, step: Step, draft: Draft, earlier: Step, *, for_cache: bool) -> None:
        why = "which has the same command, params, code, image and inputs"
        why = why if for_cache else f"which had succeeded in the pipeline #{earlier.pipeline_id}"
        with self.writing() as goes_on:
            if goes_on and _is_still_usable(earlier, for_cache=for_cache):
                run = reuse.create_reuse(replace(draft, archived=self.pipeline.archived), earlier, why)
                graph.start(step, run, earlier)

    def _end(self, step: Step, status: StepStatus, message: str) -> None:
        with self.writing() as goes_on:
            if goes_on:
                graph.end(step.pk, status, message)


def _is_still_usable(earlier: Step, *, for_cache: bool) -> bool:
    """Checks again with the earlier run locked, since a deletion or retention may be about to take it."""
    list(Experiment.objects.select_for_update(no_key=True).filter(pk=earlier.experiment_id or 0).values("pk"))
    return not why_stale(earlier, for_cache=for_cache)


def _read_runs(child: operation.Child, definition: operation.Step, inputs: Inputs) -> list[int]:
    """Returns the runs whose paths the step has been given. A pod has to fetch the outputs of each."""
    if not inputs.folders:
        return []
    scope = definition.child.template.scope if definition.child.template else Scope()
    used = [value for name, value in inputs.values.values.items() if name in scope.values]
    text = json.dumps([child.model_dump(mode="json", exclude={"sources"}), used, inputs.values.inherited])
    return [
        pk
        for pk, (path, _) in inputs.folders.items()
        if re.search(rf"{re.escape(json.dumps(path)[1:-1])}(?![0-9])", text)
    ]
