"""Lets an earlier run stand for a step: from the cache, or from the pipeline that this one resumes.

The step gets a run of its own that shares the earlier one's outputs, so those stay for as long as either does.
"""

import re
from dataclasses import replace

from django.db.models import Q

from polyaxon.lifecycle.statuses import FINAL_STATUSES, Condition, DesiredState, Reason, Status
from polyaxon.lifecycle.triggers import StepStatus
from polyaxon.server.artifacts import outputs
from polyaxon.server.experiments.inheritance import inherit_trials
from polyaxon.server.experiments.models import Experiment, Step
from polyaxon.server.experiments.output_values import values_of
from polyaxon.server.experiments.submission.creation import create
from polyaxon.server.experiments.submission.draft import Draft
from polyaxon.server.pipelines.inputs import digest
from polyaxon.server.sweeps.state import load_state

_LEFT_BY_READERS = re.compile(r"(^|/)(\.|__pycache__/)|\.lock$")


def earlier_step(pipeline: Experiment, step: Step) -> Step | None:
    """Returns what this step was in the pipeline that this one resumes, or in one that that resumed.

    There is none if any step that it needs has run again since.
    """
    is_forced = step.is_forced
    while not is_forced and pipeline.inherits_outputs and pipeline.origin:
        pipeline = pipeline.origin
        rows = pipeline.steps.filter(position=step.position, number__in={0, step.number}).defer("definition")
        if not (found := rows.last()):
            return None
        if found.number == step.number and found.made_by:
            return found if found.basis == step.basis and is_usable(found) else None
        is_forced = found.is_forced
    return None


def is_usable(step: Step) -> bool:
    """Says whether a step's outputs are there, with nothing writing to them.

    Those of a success must be as it left them. Those of a failure, which are to be written to, must hold no success.
    """
    found = Experiment.objects.filter(pk=step.experiment_id or 0).exclude(desired_state=DesiredState.DELETE)
    if not (run := found.first()):
        return False
    sharers = Experiment.objects.filter(outputs=run.outputs_id)
    trials = Experiment.objects.filter(proposed_as__group=run)
    is_lost = ~Q(status__in=FINAL_STATUSES) | Q(outputs__expired_at__isnull=False)
    if sharers.filter(is_lost).exists() or (run.traits.has_trials and trials.filter(is_lost).exists()):
        return False
    if run.traits.has_steps:  # each of which is asked in its turn
        return True
    if step.status != StepStatus.SUCCEEDED:
        return not sharers.filter(status=Status.SUCCEEDED).exists()
    is_resumed = sharers.filter(pk__gt=step.made_by or 0).exclude(reason=Reason.REUSED).exists()
    return not is_resumed and (not step.files or step.files == files_of(run))


def files_of(run: Experiment) -> str:
    """Returns a hash of the names, sizes and times of a local run's files, to which a later job can write."""
    if run.traits.has_trials and (best := load_state(run).best_with_outputs):
        run = Experiment.objects.get(pk=best.run)
    if not (run.traits.has_jobs and run.capabilities.same_machine and outputs.is_in_sight(run.outputs)):
        return ""
    entries = outputs.store_of(run.outputs).entries()
    return digest([entry[:3] for entry in entries if not _LEFT_BY_READERS.search(entry.path)])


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
