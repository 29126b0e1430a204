"""Lets an earlier run stand for a step: from the cache, or from the pipeline that this one resumes.

The step gets a run of its own that shares the earlier one's outputs, so those stay for as long as either does.
"""

import json
from dataclasses import replace
from typing import Any

from polyaxon.lifecycle.statuses import Condition, DesiredState, Reason, Status
from polyaxon.server.experiments.inheritance import inherit_trials
from polyaxon.server.experiments.models import Experiment, Step
from polyaxon.server.experiments.output_values import values_of
from polyaxon.server.experiments.submission.creation import create
from polyaxon.server.experiments.submission.draft import Draft
from polyaxon.server.pipelines.staleness import why_stale


def earlier_step(pipeline: Experiment, step: Step) -> tuple[Step | None, str]:
    """Returns what this step was in the pipeline that this one resumes, or in one that that resumed.

    If it had a run there that is of no use now, it returns the reason instead.
    """
    is_forced = step.is_forced
    while not is_forced and pipeline.inherits_outputs and pipeline.origin:
        pipeline = pipeline.origin
        rows = pipeline.steps.filter(position=step.position, number__in={0, step.number}).defer("definition")
        if not (found := rows.last()):
            break
        if found.number == step.number and found.made_by:
            if found.basis != step.basis:
                return None, "a step that it needs has run again" + (", or its item is another" if step.number else "")
            return (None, why) if (why := why_stale(found, for_cache=False)) else (found, "")
        is_forced = found.is_forced
    return None, ""


def earlier_items(pipeline: Experiment, step: Step, basis: str, items: list[Any]) -> list[Any]:
    """Returns a step's items without those that are new since the pipeline that this one resumes had the same input.

    Such items are files that a local job has put beside its own, such as an index.
    """
    while pipeline.inherits_outputs and pipeline.origin:
        pipeline = pipeline.origin
        rows = pipeline.steps.filter(position=step.position)
        if (whole := rows.filter(has_items=True).only("pipeline", "inputs").first()) and whole.inputs.basis == basis:
            earlier = [item for (item,) in rows.exclude(number=0).values_list("item", flat=True)]
            return earlier if set(map(json.dumps, earlier)) < set(map(json.dumps, items)) else items
    return items


def continuing(draft: Draft, run: Experiment) -> Draft:
    return replace(draft, origin=run, inherits_outputs=True, outputs_key=run.outputs_id)


def create_reuse(draft: Draft, step: Step, why: str) -> Experiment:
    """Stores a run that has succeeded with an earlier step's results. Call it with the project locked."""
    source = step.experiment
    assert source
    maker = Experiment.objects.filter(pk=step.made_by or 0).exclude(desired_state=DesiredState.DELETE).first() or source
    draft = replace(continuing(draft, maker), needs=(), image=source.image, desired_state=DesiredState.RUN)
    run = create(
        draft, Condition(Status.SUCCEEDED, Reason.REUSED, f"reused #{maker.pk}, {why}"), is_project_locked=True
    )
    # As outputs and not as metrics, so that no ranking and no mean counts one result twice.
    own = {name for name in run.params if name not in source.metrics and name not in source.logged_outputs}
    values = values_of(source).items()
    run.logged_outputs = {name: value for name, value in values if name not in own or name in source.param_conflicts}
    run.save(update_fields=["logged_outputs"])
    inherit_trials(run)
    return run
