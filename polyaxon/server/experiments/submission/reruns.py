"""Makes a new experiment from an earlier one."""

from collections.abc import Mapping
from types import MappingProxyType
from typing import Any

from django.conf import settings
from django.core.exceptions import PermissionDenied
from django.db import transaction
from django.db.models import Q

from polyaxon.lifecycle.statuses import FINAL_STATUSES, DesiredState
from polyaxon.server.accounts.models import User
from polyaxon.server.artifacts import outputs
from polyaxon.server.audit.models import Action
from polyaxon.server.core.errors import Conflict
from polyaxon.server.experiments import given_env
from polyaxon.server.experiments.actions import check_managed, steered
from polyaxon.server.experiments.expiry import require_outputs
from polyaxon.server.experiments.models import Experiment
from polyaxon.server.experiments.submission.creation import audit, enter
from polyaxon.server.experiments.submission.validation import vet
from polyaxon.server.experiments.submitter_env import attach
from polyaxon.server.projects.access import require
from polyaxon.server.projects.models import Project, Role
from polyaxon.spec.kinds import Kind

INHERITED = (
    *("name", "description", "tags", "priority", "sources", "given", "resolved_spec", "warnings"),
    *("code_id", "commit", "dirty", "code_folder", "steering"),
)
Variables = Mapping[str, str]
NONE: Variables = MappingProxyType({})


def restart(
    origin: Experiment, user: User, *, copy: bool = False, env: Variables = NONE, submitter_env: Variables = NONE
) -> Experiment:
    seed = origin.outputs_seed or origin.outputs_key  # one that never got its own copy has nothing else
    clone = _clone(origin, user, inherits_outputs=copy, outputs_seed=seed if copy else "")
    _vet(clone, origin, env, submitter_env)
    with transaction.atomic():
        if copy:
            outputs.store_of(origin.outputs)  # the server makes the copy, so it has to see them
            _lock_outputs(origin, "copied")
        enter(clone, f"restarted from experiment {origin.pk}" + (", with a copy of its outputs" if copy else ""))
        audit(user, Action.RESTARTED, clone, f"from #{origin.pk}")
    return clone


def resume(
    origin: Experiment, user: User, *, env: Variables = NONE, submitter_env: Variables = NONE, **steering: int
) -> Experiment:
    """A group may be given another concurrency or max_trials."""
    clone = _clone(
        origin, user, inherits_outputs=True, outputs_key=origin.outputs_key, outputs_seed=origin.outputs_seed
    )
    clone.steering = steered(origin, steering)
    _vet(clone, origin, env, submitter_env)
    if _saved_nothing(origin):
        clone.notes.append(f"there is nothing to resume from: #{origin.pk} saved no file, so this run starts afresh")
    with transaction.atomic():
        _lock_outputs(origin, "resumed")
        enter(clone, f"resumed from experiment {origin.pk}")
        audit(user, Action.RESUMED, clone, f"from #{origin.pk}")
    return clone


def _clone(origin: Experiment, user: User, **own: Any) -> Experiment:
    require(user, origin.project, Role.MEMBER, "Starting a run")
    check_managed(origin, "run")
    if origin.kind == Kind.NOTEBOOK and origin.user != user:
        raise PermissionDenied(f"The notebook {origin.pk} is {origin.user}'s, who alone may start it again.")
    inherited = {name: getattr(origin, name) for name in INHERITED}
    return Experiment(project=origin.project, user=user, origin=origin, **inherited, **own)


def _vet(clone: Experiment, origin: Experiment, env: Variables, submitter_env: Variables) -> None:
    left = given_env.replace(clone, origin, env)
    vet(clone)
    attach(clone, submitter_env, origin)
    if left:
        clone.notes.append(f"another user's --env values stay behind: {', '.join(left)}; `--env NAME` sends your own")
    if origin.backend != settings.BACKEND:
        clone.notes.append(f"#{origin.pk} ran on the {origin.backend} backend, and this runs on {settings.BACKEND}")


def _saved_nothing(origin: Experiment) -> bool:
    """Tells whether a run is known to have no outputs. A group goes on from its trials, not from files."""
    if origin.kind not in (Kind.EXPERIMENT, Kind.JOB, Kind.NOTEBOOK):
        return False
    places = [origin.outputs._replace(key=key) for key in (origin.outputs_key, origin.outputs_seed) if key]
    try:
        return not any(next(outputs.store_of(place).entries(), None) for place in places)
    except (outputs.OutOfSight, OSError):  # a resume does not wait for the storage
        return False


def _lock_outputs(origin: Experiment, purpose: str) -> None:
    """Makes sure that the outputs are there, and that nothing writes to them."""
    Project.objects.select_for_update().filter(pk=origin.project_id).first()  # two resumes must take turns
    sharers = Experiment.objects.filter(outputs_key=origin.outputs_key)
    if not sharers.select_for_update().filter(pk=origin.pk).exclude(wish=DesiredState.DELETE).exists():
        raise Conflict(f"Experiment {origin.pk} is being deleted.")
    keys = [origin.outputs_key, origin.outputs_seed]
    sources = Experiment.objects.filter(Q(outputs_key__in=keys) | Q(group__in=sharers.filter(kind=Kind.GROUP)))
    if expired := sources.exclude(outputs_expired_at=None).order_by("pk").first():
        require_outputs(expired, f", so they cannot be {purpose}; `polyaxon restart {origin.pk}` starts from nothing")
    if writer := sharers.exclude(status__in=FINAL_STATUSES).first():
        raise Conflict(f"The outputs cannot be {purpose} while {writer} is {writer.status}; stop it first.")
    copiers = Experiment.objects.filter(outputs_seed=origin.outputs_key).exclude(status__in=FINAL_STATUSES)
    if purpose == "resumed" and (copier := copiers.first()):
        raise Conflict(f"The outputs cannot be resumed until {copier} has its copy of them.")
