"""The second step of a submission: looks up all that a file names, within what its user and its project may use."""

from collections.abc import Iterator
from dataclasses import replace

from django.conf import settings

from polyaxon.backends.registry import capabilities
from polyaxon.lifecycle.statuses import Status
from polyaxon.server.artifacts.outputs import expired_outputs
from polyaxon.server.catalogue.resolution import Resolver
from polyaxon.server.experiments import dependencies
from polyaxon.server.experiments.access import visible_experiments
from polyaxon.server.experiments.models import Dependency, Purpose, Relation
from polyaxon.server.experiments.submission import allowlist, init_sources, shared_volumes
from polyaxon.server.experiments.submission.draft import Draft, Need


def resolve(draft: Draft, *, as_pods: bool = False) -> Draft:
    """Adds the catalogue's attachments and the upstream runs. Raises InvalidSpec.

    With `as_pods` it does so for a dry run, which renders pods whatever the backend is.
    """
    draft = init_sources.with_sources(draft, unknown_runs := list[str]())
    spec, resolver, in_pods = draft.spec, Resolver(draft.project), as_pods or capabilities(draft.backend).pods
    attachments = resolver.attachments(spec.environment, with_storage=in_pods)
    attachments = resolver.with_init(attachments, [step for role in spec.roles for step in role.init])
    if draft.inherits_outputs and draft.origin:
        attachments = attachments.model_copy(update={"outputs": draft.origin.outputs.volume})
    elif spec.kind.traits.makes_image and attachments.outputs and not attachments.outputs.folder:
        attachments = attachments.model_copy(update={"outputs": None})  # the server has to read its result
    if spec.folder:
        links = {f"{spec.folder}/{path}": name for path, name in attachments.links.items()}
        attachments = attachments.model_copy(update={"links": links})
    if in_pods:
        attachments = attachments.model_copy(update={"hidden": shared_volumes.hidden(draft, attachments)})
    refusals = settings.PROFILE.problems(spec) + resolver.refusals + unknown_runs
    draft = replace(
        draft, attachments=attachments, needs=(*_upstream_runs(draft, refusals), *_ended_runs(draft, refusals))
    )
    if refusals and not as_pods and spec.roles:  # so that one round of edits mends the file
        refusals += allowlist.refusals(draft, in_pods=in_pods)
    draft.refuse(refusals)
    return draft


def _ended_runs(draft: Draft, refusals: list[str]) -> Iterator[Need]:
    wanted = draft.spec.environment.ended_runs
    found = visible_experiments(draft.user).select_related("outputs").only("outputs").in_bulk(wanted) if wanted else {}
    for pk in wanted:
        if pk not in found:
            refusals.append(f"#{pk}, whose outputs it needs, is not among the runs that you may read")
        elif expired := expired_outputs(found[pk]):
            refusals.append(expired)
        else:
            yield Need(found[pk], Purpose.OUTPUTS, f"experiments.{pk}")


def _taken_before(draft: Draft, reference: str) -> Dependency | None:
    """Returns what a reference meant in the pipeline or the step that this one goes on from."""
    is_of_pipeline = draft.operation.kind.traits.has_steps or draft.relation == Relation.STEP
    if not (is_of_pipeline and draft.origin and draft.inherits_outputs):
        return None
    return draft.origin.dependencies.filter(reference=reference, met=True).first()


def _upstream_runs(draft: Draft, refusals: list[str]) -> Iterator[Need]:
    references = draft.spec.environment.outputs_refs
    purpose = Purpose.VIEW if draft.spec.kind.traits.views_runs else Purpose.OUTPUTS
    if purpose is Purpose.VIEW and not references:
        refusals.append(
            "a tensorboard needs runs to show: name them in environment.outputs, or use `polyaxon tensorboard ID...`"
        )
    for reference in references:
        name, earlier = reference.partition(".")[2], draft.origin or draft.parent
        if taken := _taken_before(draft, reference):
            upstream = visible_experiments(draft.user).filter(pk=taken.upstream_id or 0).first()
        else:
            upstream = dependencies.named_again(draft.user, draft.project, name, reference, earlier).last()
        if taken and not upstream:
            refusals.append(
                f"{reference}: the run that #{taken.experiment_id} took is deleted, or not yours to read;"
                " `polyaxon restart` starts over, and looks the name up again"
            )
        elif not upstream:
            refusals.append(f"{reference}: there is no such run among those that you may read; `polyaxon ls` has them")
        elif purpose is Purpose.OUTPUTS and upstream.is_final and upstream.status != Status.SUCCEEDED:
            refusals.append(f"{reference}: {upstream} has {upstream.status}, so it has no results to hand on")
        elif expired := expired_outputs(upstream):
            refusals.append(f"{reference}: {expired}")
        else:
            yield Need(upstream, purpose, reference)
