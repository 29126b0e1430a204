"""Lets an earlier run stand for a step: from the cache, or from the pipeline that this one resumes.

The step gets a run of its own that shares the earlier one's outputs, so those stay for as long as either does.
"""

import re
from contextlib import suppress
from dataclasses import replace
from typing import Any

from django.conf import settings
from django.db.models import Q

from polyaxon.backends.base import Rejected
from polyaxon.lifecycle.statuses import FINAL_STATUSES, Condition, DesiredState, Reason, Status
from polyaxon.lifecycle.triggers import StepStatus
from polyaxon.server.experiments import submitter_env
from polyaxon.server.experiments.inheritance import inherit_trials
from polyaxon.server.experiments.models import Experiment, Purpose, Step
from polyaxon.server.experiments.models.steps import Inputs
from polyaxon.server.experiments.submission import builds
from polyaxon.server.experiments.submission.creation import create
from polyaxon.server.experiments.submission.draft import Draft
from polyaxon.server.pipelines.inputs import digest

CANDIDATES = 20
PYTHON_ENVIRONMENT = ("VIRTUAL_ENV", "CONDA_PREFIX", "PYTHONPATH")
"""For a local run, these stand for the image."""
_IRRELEVANT: dict[str, Any] = {
    **dict.fromkeys(("name", "description", "tags", "scheduling", "termination", "template"), True),
    "environment": {"ended_runs"},
}


def fingerprint(draft: Draft, inputs: Inputs, pipeline: Experiment) -> str:
    """Returns a hash of all that decides a validated step's result, as far as the platform can see."""
    text = draft.operation.model_dump_json(exclude=_IRRELEVANT | {"workload": _IRRELEVANT})
    names = dict(inputs.folders[pk] for pk in draft.spec.environment.ended_runs)
    if names:  # a pod finds the same outputs under another path once they have been reused
        text = re.sub(f"({'|'.join(map(re.escape, names))})(?![0-9])", lambda path: names[path[1]], text)
    shell: dict[str, str] = {}
    with suppress(Rejected):  # the run itself says so
        shell = submitter_env.load(pipeline)
    named = {*PYTHON_ENVIRONMENT, *re.findall(r"\$\{?(\w+)", text)}
    ended = set(draft.spec.environment.ended_runs)
    upstream = [need.upstream for need in draft.needs if need.purpose == Purpose.OUTPUTS]
    earlier = [run.pk for run in upstream if isinstance(run, Experiment) and run.pk not in ended]
    base, default_image = builds.find_ref(draft, []), None if draft.spec.build.image else settings.DEFAULT_IMAGE
    return digest(
        [text, draft.code and draft.code.digest, draft.backend, base and base.pk, default_image],
        [draft.attachments.model_dump(mode="json", exclude={"hidden"}), earlier, inputs.lineage],
        {name: value for name, value in shell.items() if name in named},
    )


def cached(step_fingerprint: str, pipeline: Experiment) -> Step | None:
    """Returns the project's newest successful step with this fingerprint whose outputs are as it left them."""
    alike = Step.objects.filter(fingerprint=step_fingerprint, status=StepStatus.SUCCEEDED)
    found = alike.filter(experiment__project=pipeline.project_id).defer("definition").order_by("-pk")[:CANDIDATES]
    return next(filter(is_usable, found), None)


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
    """Says whether a step's outputs are there, with nothing writing to them, and those of a success are untouched."""
    found = Experiment.objects.filter(pk=step.experiment_id or 0).exclude(desired_state=DesiredState.DELETE)
    if not (run := found.only("kind", "backend", "outputs").first()):
        return False
    sharers, trials = (
        Experiment.objects.filter(outputs=run.outputs_id),
        Experiment.objects.filter(proposed_as__group=run),
    )
    is_lost = ~Q(status__in=FINAL_STATUSES) | Q(outputs__expired_at__isnull=False)
    if sharers.filter(is_lost).exists() or (run.traits.has_trials and trials.filter(is_lost).exists()):
        return False
    is_result = step.status == StepStatus.SUCCEEDED and not run.traits.has_steps
    return not (is_result and sharers.filter(pk__gt=step.made_by or 0).exclude(reason=Reason.REUSED).exists())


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
    logged = {name: value for name, value in source.params.items() if run.params.get(name) != value}
    run.logged_outputs = logged | source.metrics | source.logged_outputs
    run.save(update_fields=["logged_outputs"])
    inherit_trials(run)
    return run
