"""Finds an earlier step that did what a step is about to do."""

from datetime import timedelta
from typing import Any

from django.conf import settings
from django.db.models import F
from django.utils import timezone

from polyaxon.lifecycle.triggers import StepStatus
from polyaxon.server.experiments import run_facts, submitter_env
from polyaxon.server.experiments.models import Experiment, Purpose, Step
from polyaxon.server.experiments.models.steps import Inputs
from polyaxon.server.experiments.submission import builds
from polyaxon.server.experiments.submission.draft import Draft
from polyaxon.server.pipelines.inputs import digest, with_lasting_paths
from polyaxon.server.pipelines.shells import shell_differs
from polyaxon.server.pipelines.staleness import resumes_of, why_stale
from polyaxon.server.pipelines.unseen import may_change_unseen
from polyaxon.spec.operation import CachePolicy
from polyaxon.spec.placeholders import Placeholder, used_in

CANDIDATES = 20
_IRRELEVANT: dict[str, Any] = {
    **dict.fromkeys(("name", "description", "tags", "scheduling", "termination", "template"), True),
    "environment": {"ended_runs"},
}


def fingerprint(draft: Draft, inputs: Inputs) -> str:
    """Returns a hash of what decides a validated step's result, but for the variables of its submitter's shell."""
    text = draft.operation.model_dump_json(exclude=_IRRELEVANT | {"workload": _IRRELEVANT})
    text = with_lasting_paths(text, inputs, ended := set(draft.spec.environment.ended_runs))
    upstream = [need.upstream for need in draft.needs if need.purpose == Purpose.OUTPUTS]
    read = [run.pk for run in upstream if isinstance(run, Experiment)]
    earlier = [*(pk for pk in read if pk not in ended), *(f"{pk} {until}" for pk, until in resumes_of(read))]
    base, default_image = builds.find_ref(draft, []), None if draft.spec.build.image else settings.DEFAULT_IMAGE
    return digest(
        [text, draft.code and draft.code.digest, draft.backend, base and base.pk, default_image],
        [draft.attachments.model_dump(mode="json", exclude={"hidden"}), earlier, inputs.lineage, *_facts(draft, text)],
    )


def find(step: Step, draft: Draft, pipeline: Experiment, policy: CachePolicy) -> Step | None:
    """Returns the project's newest successful step that is like this one, and whose outputs are as it left them."""
    if may_change_unseen(step, draft, is_implied=policy.is_implied):
        return None
    alike = Step.objects.filter(fingerprint=step.fingerprint, status=StepStatus.SUCCEEDED)
    alike = alike.filter(experiment__project=pipeline.project_id).select_related("experiment").defer("definition")
    if policy.is_implied:  # two steps that are alike may be meant as repeats
        alike = alike.filter(name=step.name).exclude(pipeline=pipeline)
    if policy.ttl is not None:  # a reuse does not make a result younger
        alike = alike.filter(made_by=F("experiment"), ended_at__gte=timezone.now() - timedelta(seconds=policy.ttl))
    for earlier in alike.order_by("-pk")[:CANDIDATES]:
        if not _had_another_shell(earlier, draft, pipeline) and not why_stale(earlier, for_cache=True):
            return earlier
    return None


def inherited_fingerprint(earlier: Step, draft: Draft, pipeline: Experiment) -> str:
    """Returns that of a step that a resume reuses. Its run has the resume's shell, which may not have made it."""
    is_foreign = _had_another_shell(earlier, draft, pipeline)
    return digest(earlier.fingerprint, earlier.made_by) if is_foreign else earlier.fingerprint


def _facts(draft: Draft, text: str) -> list[str]:
    """Returns the values of its placeholders. Its own uuid only names its own folder, so that does not count."""
    used = [one for one in used_in(text) if one not in (Placeholder.UUID, Placeholder.ITERATION)]
    if not (used and draft.spec.context):
        return []
    row = draft.as_row()
    row.created_at = timezone.now()
    return [run_facts.FACTS[one](row) for one in used]


def _had_another_shell(earlier: Step, draft: Draft, pipeline: Experiment) -> bool:
    assert earlier.experiment
    return shell_differs(draft, submitter_env.differences(earlier.experiment, pipeline))
