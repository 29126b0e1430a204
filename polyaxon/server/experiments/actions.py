"""The actions that a user can take on an experiment. Each is stored, and a controller carries it out.

Each function checks the user's role and writes the audit trail. Without a user, the platform acts on its own behalf.
"""

from collections.abc import Collection, Iterator, Mapping
from typing import Any

from django.db import transaction
from django.db.models import QuerySet
from django.http import Http404

from polyaxon.lifecycle.statuses import FINAL_STATUSES, DesiredState, Status
from polyaxon.server.accounts.models import User
from polyaxon.server.audit.models import Action
from polyaxon.server.core.celery import wake_admission
from polyaxon.server.core.errors import Conflict, Refused, retry_when_full
from polyaxon.server.experiments.access import role_to_delete
from polyaxon.server.experiments.deletion import purge_if_torn_down, remove_own_files
from polyaxon.server.experiments.deletion_scope import DeletionScope
from polyaxon.server.experiments.models import Experiment, Relation
from polyaxon.server.experiments.models.details import SweepOverrides
from polyaxon.server.experiments.models.steps import unfinished_pipeline_of
from polyaxon.server.experiments.requests import ACTIVE, request_reconcile, request_state
from polyaxon.server.experiments.submission.creation import audit
from polyaxon.server.experiments.submission.validation import check_priority
from polyaxon.server.projects.access import require
from polyaxon.server.projects.models import Project, Role

MAX_TAGS = 100


@transaction.atomic
def stop(experiment: Experiment, user: User | None = None, *, force: bool = False) -> None:
    """Asks it to stop. With `force` it ends at once, and whatever still runs is later removed as an orphan."""
    _begin(user, experiment, "Stopping a run")
    if is_forced := force and not experiment.capabilities.same_machine:
        for inside in _generations(experiment):
            request_reconcile(inside, abandoned=True)
        request_reconcile(experiment.pk, abandoned=True)
    if not experiment.is_final and (_request(experiment, DesiredState.STOP) or is_forced):
        audit(user, Action.STOPPED, experiment, "by force" if is_forced else "")


@transaction.atomic
def suspend(experiment: Experiment, user: User | None = None) -> None:
    _begin(user, experiment, "Suspending a run")
    check_managed(experiment, "suspend")
    if experiment.is_final or not _request(experiment, DesiredState.SUSPEND):
        raise Conflict(f"Experiment {experiment.pk} has ended or is being stopped, so it cannot be suspended.")
    audit(user, Action.SUSPENDED, experiment)


@transaction.atomic
def unsuspend(experiment: Experiment, user: User | None = None) -> None:
    _begin(user, experiment, "Unsuspending a run")
    parent = experiment.parent if experiment.relation != Relation.FIRING else None  # a pause leaves its runs alone
    if parent and parent.desired_state == DesiredState.SUSPEND and not experiment.is_final:
        way_on = f"`polyaxon unsuspend {parent.pk}` lets all its {experiment.relation}s go on"
        raise Conflict(f"Its {parent.traits.noun} is suspended; {way_on}.")
    if experiment.is_final or not _request(experiment, DesiredState.RUN):
        raise Conflict(f"Experiment {experiment.pk} has ended or is being stopped; resume it instead.")
    audit(user, Action.UNSUSPENDED, experiment)


def delete(experiment: Experiment, user: User | None = None) -> bool:
    """Asks for its deletion, and says whether it is gone already. If not, it goes once it has been torn down."""
    is_news = experiment.desired_state != DesiredState.DELETE

    @transaction.atomic
    def ask() -> None:
        _begin_deleting(user, experiment)
        if _request(experiment, DesiredState.DELETE, after=list(DesiredState)) and is_news:
            audit(user, Action.DELETED, experiment, f"submitted by {experiment.user}")

    @transaction.atomic
    def remove_files() -> None:
        _begin_deleting(user, experiment)
        remove_own_files(experiment)

    retry_when_full(ask, remove_files)
    return purge_if_torn_down(experiment.pk)


@transaction.atomic
def update(experiment: Experiment, user: User, **changes: Any) -> None:
    """Changes its name, tags, add_tags, remove_tags, archived or priority, or a sweep's concurrency or max_trials."""
    _begin(user, experiment, "Changing a run")
    stored = Experiment.objects.select_for_update(no_key=True).only("tags").filter(pk=experiment.pk).first()
    if not stored:
        raise Http404(f"There is no experiment {experiment.pk}.")
    experiment.tags = stored.tags
    added, removed = changes.pop("add_tags", ()), changes.pop("remove_tags", ())
    if added or removed:
        changes["tags"] = _retagged(changes.get("tags", stored.tags), added, removed)
    check_priority(changes.get("priority", 0), experiment.project)
    if overrides := {name: changes.pop(name) for name in SweepOverrides.NAMES if name in changes}:
        check_overrides(experiment, overrides)
        if experiment.is_final and experiment.traits.has_steps:
            raise Conflict(f"The pipeline has ended; `polyaxon resume {experiment.pk}` takes a --concurrency too.")
        if experiment.is_final:
            raise Conflict(f"The group has ended; `polyaxon resume {experiment.pk} --max-trials N` takes it further.")
        experiment.overrides, _ = SweepOverrides.objects.update_or_create(experiment=experiment, defaults=overrides)
        request_reconcile(experiment.pk)
    for name, value in changes.items():
        setattr(experiment, name, value)
    experiment.save(update_fields=list(changes))
    for inside in _generations(experiment) if changes.keys() & {"priority", "archived"} else ():
        if "priority" in changes:
            inside.exclude(status__in=FINAL_STATUSES).update(priority=experiment.priority)
        if "archived" in changes:
            inside.update(archived=experiment.archived)
    transaction.on_commit(wake_admission)


def check_overrides(experiment: Experiment, overrides: Mapping[str, int]) -> None:
    traits = experiment.traits
    if refused := [
        name for name in overrides if not (traits.has_trials or (traits.has_steps and name == "concurrency"))
    ]:
        kinds = "a group or a pipeline" if min(refused) == "concurrency" else "a group"
        raise Refused(f"Only {kinds} has {min(refused)}, and {experiment} is of the kind {experiment.kind}.")


def check_managed(experiment: Experiment, action: str) -> None:
    if not experiment.traits.is_managed:
        raise Conflict(f"Experiment {experiment.pk} was started outside the platform, which cannot {action} it.")


def _generations(experiment: Experiment) -> Iterator[QuerySet[Experiment]]:
    """Yields its children, then theirs, and so on."""
    inside = experiment.children.all()
    while parents := list(inside.values_list("pk", flat=True)):
        yield inside
        inside = Experiment.objects.filter(parent__in=parents)


def _begin(user: User | None, experiment: Experiment, what: str, role: Role = Role.MEMBER) -> None:
    """Checks the user's role, and locks the project, which every transaction locks before its experiments."""
    if user:
        Project.objects.select_for_update(no_key=True).filter(pk=experiment.project_id).exists()
        require(user, experiment.project, role, what)


def _begin_deleting(user: User | None, experiment: Experiment) -> None:
    if user:
        _begin(user, experiment, f"Deleting a run of {experiment.user}", role_to_delete(user, experiment))
        if DeletionScope.of([experiment.pk]).rows.exclude(user=user).exists():
            require(user, experiment.project, Role.ADMIN, "Deleting a run with others' runs inside it")
        if experiment.status == Status.SUCCEEDED and (pipeline := unfinished_pipeline_of(experiment)):
            raise Conflict(
                f"Later steps of the pipeline {pipeline.pk} may need {experiment}; stop that pipeline first."
            )


def _retagged(tags: list[str], added: Collection[str], removed: Collection[str]) -> list[str]:
    if twice := set(added) & set(removed):
        raise Refused(f"The tag {min(twice)!r} cannot be both added and removed.")
    new = [tag for tag in dict.fromkeys([*tags, *added]) if tag not in removed]
    if len(new) > max(MAX_TAGS, len(tags)):
        raise Refused(f"A run may have {MAX_TAGS} tags, and this would make {len(new)}.")
    return new


def _request(experiment: Experiment, state: DesiredState, after: Collection[DesiredState] = ACTIVE) -> bool:
    if is_granted := request_state(experiment.pk, state, after):
        experiment.desired_state = state
    return bool(is_granted)
