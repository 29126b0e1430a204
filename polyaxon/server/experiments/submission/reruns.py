"""Makes a new experiment from an earlier one."""

from collections.abc import Mapping
from types import MappingProxyType
from typing import Any

from django.core.exceptions import PermissionDenied
from django.db import transaction
from django.db.models import Q

from polyaxon.lifecycle.statuses import FINAL_STATUSES, DesiredState, Status
from polyaxon.server.accounts.models import User
from polyaxon.server.artifacts import outputs
from polyaxon.server.artifacts.outputs import require_outputs
from polyaxon.server.audit.models import Action
from polyaxon.server.core.errors import Conflict, Refused
from polyaxon.server.experiments import completions, given_env
from polyaxon.server.experiments.actions import check_managed, check_overrides
from polyaxon.server.experiments.models import Experiment, Relation
from polyaxon.server.experiments.models.steps import unfinished_pipeline_of, whole_operation
from polyaxon.server.experiments.submission.creation import audit, create
from polyaxon.server.experiments.submission.draft import Draft, copied_from
from polyaxon.server.experiments.submission.resolution import resolve
from polyaxon.server.experiments.submission.validation import validate
from polyaxon.server.experiments.submitter_env import attached
from polyaxon.server.projects.access import require
from polyaxon.server.projects.models import Project, Role
from polyaxon.spec import ranges
from polyaxon.spec.messages import listing, nearest

Variables = Mapping[str, str]
NONE: Variables = MappingProxyType({})


def restart(
    origin: Experiment,
    user: User,
    *,
    copy: bool = False,
    from_step: str = "",
    env: Variables = NONE,
    submitter_env: Variables = NONE,
) -> Experiment:
    if from_step:
        return _restart_from(origin, user, from_step, env, submitter_env, copy=copy)
    if origin.traits.has_firings and not origin.is_final:
        require(user, origin.project, Role.MEMBER, "Starting a run")
        raise Conflict(f"The schedule {origin.pk} has not ended, so both would fire; stop it first, or `fire` it now.")
    if copy and not origin.spec.roles:
        raise Refused(f"A {origin.traits.noun} has no outputs of its own to copy.")
    seed = origin.outputs_seed or origin.outputs  # one that never got its own copy has nothing else
    draft = _repeat(origin, user, env, submitter_env, {}, inherits_outputs=copy, outputs_seed=seed if copy else None)
    with transaction.atomic():
        if copy:
            outputs.store_of(origin.outputs)  # the server makes the copy, so it has to see them
            _lock_outputs(origin, "copied")
        clone = create(draft, f"restarted from experiment {origin.pk}" + (", with a copy of its outputs" * copy))
        audit(user, Action.RESTARTED, clone, f"from #{origin.pk}")
    return clone


def resume(
    origin: Experiment, user: User, *, env: Variables = NONE, submitter_env: Variables = NONE, **overrides: int
) -> Experiment:
    """Runs it again with the same outputs. A sweep may be given another concurrency or max_trials."""
    require(user, origin.project, Role.MEMBER, "Starting a run")
    if origin.traits.has_firings:
        raise Conflict(
            f"A schedule is not resumed: `polyaxon unsuspend {origin.pk}` ends a pause, and `restart` starts it anew."
        )
    if origin.traits.has_steps and origin.status == Status.SUCCEEDED:
        way_on = f"`polyaxon restart {origin.pk} --from STEP` runs a part of it again"
        raise Conflict(f"The pipeline {origin.pk} has succeeded, so no step is left; {way_on}.")
    same_outputs = {"inherits_outputs": True, "outputs_key": origin.outputs_id, "outputs_seed": origin.outputs_seed}
    draft = _repeat(origin, user, env, submitter_env, overrides, **same_outputs)
    progress = completions.left_by(origin)
    if done := sum(ranges.count(tally.succeeded) for tally in progress.tallies.values()):
        draft = draft.with_notes(f"the completions that have succeeded ({done}) are not run again")
    elif origin.traits.has_outputs and _saved_nothing(origin):
        draft = draft.with_notes(
            f"there is nothing to resume from: #{origin.pk} saved no file, so this run starts afresh"
        )
    with transaction.atomic():
        _lock_outputs(origin, "resumed")
        clone = create(draft, f"resumed from experiment {origin.pk}")
        if done:
            clone.progress = progress
            clone.save(update_fields=["progress"])
        audit(user, Action.RESUMED, clone, f"from #{origin.pk}")
    return clone


def _restart_from(
    origin: Experiment, user: User, step: str, env: Variables, shell: Variables, *, copy: bool
) -> Experiment:
    """Runs a pipeline's step and all after it again. The others keep their results, if they have succeeded."""
    require(user, origin.project, Role.MEMBER, "Starting a run")
    if copy or not origin.traits.has_steps:
        raise Refused("Only a pipeline is restarted from a step, and that takes no copy of outputs.")
    if step not in (names := list(origin.steps.filter(number=0).values_list("name", flat=True))):
        advice = f"did you mean {near}?" if (near := nearest(step, names)) else f"it has {listing(names)}."
        raise Refused(f"The pipeline {origin.pk} has no step {step!r}; {advice}")
    if not origin.is_final:
        raise Conflict(f"The pipeline {origin.pk} is {origin.status}; stop it first.")
    draft = _repeat(origin, user, env, shell, {}, inherits_outputs=True, rerun_from=step)
    with transaction.atomic():
        clone = create(draft, f"restarted from the step {step} of the pipeline #{origin.pk}")
        audit(user, Action.RESTARTED, clone, f"from #{origin.pk}, at {step}")
    return clone


def _repeat(
    origin: Experiment, user: User, env: Variables, shell: Variables, overrides: dict[str, int], **outputs: Any
) -> Draft:
    """Returns a validated draft of the same operation."""
    require(user, origin.project, Role.MEMBER, "Starting a run")
    check_managed(origin, "run")
    if origin.traits.is_personal and origin.user != user:
        raise PermissionDenied(f"The {origin.kind} {origin.pk} is {origin.user}'s, who alone may start it again.")
    check_overrides(origin, overrides)
    inherited = copied_from(origin, "name", "description", "tags", "warnings")
    inherited["operation"] = whole_operation(origin)
    draft = Draft(user=user, origin=origin, overrides=origin.overridden | overrides, **inherited, **outputs)
    draft, left = given_env.carried_over(draft.with_given(submitter_env={}), origin, env)
    draft = attached(validate(resolve(draft)), shell, origin)
    if left:
        names = ", ".join(left)
        draft = draft.with_notes(f"another user's --env values stay behind: {names}; `--env NAME` sends your own")
    if origin.backend != draft.backend:
        draft = draft.with_notes(f"#{origin.pk} ran on the {origin.backend} backend, and this runs on {draft.backend}")
    return draft


def _saved_nothing(origin: Experiment) -> bool:
    folders = filter(None, [origin.outputs, origin.outputs_seed])
    try:
        return not any(next(outputs.store_of(folder).entries(), None) for folder in folders)
    except (outputs.OutOfSight, OSError):  # a resume does not wait for the storage
        return False


def _lock_outputs(origin: Experiment, purpose: str) -> None:
    """Makes sure that the outputs are there, and that nothing writes to them."""
    Project.objects.select_for_update().filter(pk=origin.project_id).first()  # two resumes must take turns
    sharers = Experiment.objects.filter(outputs=origin.outputs_id)
    if not sharers.select_for_update().filter(pk=origin.pk).exclude(desired_state=DesiredState.DELETE).exists():
        raise Conflict(f"Experiment {origin.pk} is being deleted.")
    keys = [origin.outputs_id, origin.outputs_seed_id]
    sources = Experiment.objects.filter(Q(outputs__in=keys) | Q(parent__in=sharers, relation=Relation.TRIAL))
    if expired := sources.exclude(outputs__expired_at=None).order_by("pk").first():
        require_outputs(expired, f", so they cannot be {purpose}; `polyaxon restart {origin.pk}` starts from nothing")
    if writer := sharers.exclude(status__in=FINAL_STATUSES).first():
        raise Conflict(f"The outputs cannot be {purpose} while {writer} is {writer.status}; stop it first.")
    for result in sharers.filter(status=Status.SUCCEEDED) if purpose == "resumed" else ():
        if pipeline := unfinished_pipeline_of(result):
            raise Conflict(f"The outputs cannot be resumed while the pipeline {pipeline.pk} uses them.")
    copiers = Experiment.objects.filter(outputs_seed=origin.outputs_id).exclude(status__in=FINAL_STATUSES)
    if purpose == "resumed" and (copier := copiers.first()):
        raise Conflict(f"The outputs cannot be resumed until {copier} has its copy of them.")
