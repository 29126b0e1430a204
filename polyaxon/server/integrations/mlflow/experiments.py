"""Finds, creates and changes MLflow's experiments. Each is within a project, and a job has only its project's."""

import contextlib
import hashlib
import re
from collections.abc import Mapping

from django.core.exceptions import PermissionDenied
from django.db import IntegrityError, transaction
from django.db.models import Case, F, Q, QuerySet, When
from django.http import Http404
from django.utils import timezone

from polyaxon.server.accounts.models import User
from polyaxon.server.core.errors import Conflict, Refused
from polyaxon.server.core.ids import id_in
from polyaxon.server.experiments import external
from polyaxon.server.experiments.models import Experiment
from polyaxon.server.integrations.mlflow import runs, validation
from polyaxon.server.integrations.mlflow.callers import Caller
from polyaxon.server.integrations.mlflow.errors import AlreadyExists, InvalidState
from polyaxon.server.integrations.mlflow.models import (
    MAX_EXPERIMENT_NAME_LENGTH,
    ExperimentTag,
    FirstRun,
    MlflowExperiment,
    Record,
)
from polyaxon.server.projects.access import default_project_name, may, require, visible_projects
from polyaxon.server.projects.creation import create_project, store_project
from polyaxon.server.projects.models import Project, Role, valid_name

DEFAULT_ID, DEFAULT_NAME = "0", "Default"
MAX_PER_PROJECT, MAX_TAGS = 100_000, 1000


def visible(caller: Caller) -> QuerySet[MlflowExperiment]:
    """Returns all that the caller may read, deleted or not."""
    _store_own(caller.projects)
    return MlflowExperiment.objects.filter(project__in=caller.projects)


def own_of(project: Project) -> MlflowExperiment:
    defaults = {"project": project, "name": project.name} | dict.fromkeys(
        ("created_at", "updated_at"), project.created_at
    )
    return MlflowExperiment.objects.get_or_create(pk=project.pk, defaults=defaults)[0]


def in_project(project: Project, name: str) -> tuple[MlflowExperiment, bool]:
    """Returns the project's experiment of this name, and whether it had to be made. The caller checks rights."""
    check_name(name)
    own_of(project)
    if found := project.mlflow_experiments.filter(name=name).first():
        return found, False
    if project.mlflow_experiments.count() >= MAX_PER_PROJECT:
        raise Refused(f"The project {project} has {MAX_PER_PROJECT:,} of MLflow's experiments, which is the limit.")
    return project.mlflow_experiments.get_or_create(name=name)


def by_id(caller: Caller, experiment_id: str) -> MlflowExperiment:
    """Returns an experiment, or raises Http404. For a job, an id that its project lacks means the project's own."""
    if experiment_id in (DEFAULT_ID, "") or not (found := _with_id(caller, experiment_id)):
        if caller.own_run:
            return own_of(caller.own_run.project)
        if experiment_id in (DEFAULT_ID, ""):
            return own_of(store_project(caller.user, default_project_name(caller.user)))
        raise _no_such_id(experiment_id)
    return found


def by_name(caller: Caller, name: str) -> MlflowExperiment:
    if found := _named(caller, name):
        return found
    raise Http404(f"There is no experiment named {name[:500]!a}.")


@transaction.atomic
def add(caller: Caller, name: str, tags: Mapping[str, str]) -> MlflowExperiment:
    """Creates an experiment: a job's in its project, and a user's as a project.

    A job gets the one that exists instead of an error, since each trial, replica and attempt runs the same script.
    """
    check_name(name)
    if (found := _named(caller, name)) and (found.deleted or not caller.own_run):
        raise _taken(name)
    made = found or (in_project(caller.own_run.project, name)[0] if caller.own_run else _as_project(caller, name))
    if tags:
        set_tags(to_change(caller, str(made.pk)), tags)
    return made


def to_change(caller: Caller, experiment_id: str, *, as_a_whole: bool = False) -> MlflowExperiment:
    """Returns an experiment that the caller may tag, or with `as_a_whole` also rename, delete and restore."""
    found = by_id(caller, experiment_id)
    is_grave = as_a_whole and found.is_projects_own
    require(caller.user, found.project, Role.ADMIN if is_grave else Role.MEMBER, "Changing this experiment")
    if as_a_whole and (own := caller.own_run):
        if experiment_id not in (DEFAULT_ID, str(found.pk)):
            raise _no_such_id(experiment_id)
        inside = runs.within([found]).only("parent", "relation").iterator()
        if is_grave or not all(external.is_within(run, own) for run in inside):
            raise PermissionDenied("A job renames, deletes or restores only an experiment that has nobody else's runs.")
    return found


def require_active(experiment: MlflowExperiment) -> None:
    if experiment.deleted:
        raise Refused(f"The experiment {experiment.pk} is deleted; `restore_experiment` brings it back.")


def rename(caller: Caller, experiment: MlflowExperiment, name: str) -> None:
    check_name(name)
    if experiment.deleted:
        raise InvalidState(f"The experiment {experiment.pk} is deleted, and cannot be renamed.")
    if _named(caller, name) not in (None, experiment):
        raise _taken(name)
    try:
        with transaction.atomic():
            MlflowExperiment.objects.filter(pk=experiment.pk).update(name=name, updated_at=timezone.now())
    except IntegrityError:
        raise _taken(name) from None


@transaction.atomic
def set_deleted(experiment: MlflowExperiment, deleted: bool) -> None:
    """Deletes or restores an experiment with all of its runs, which are only archived."""
    changing = MlflowExperiment.objects.filter(pk=experiment.pk, deleted=not deleted)
    if not changing.update(deleted=deleted, updated_at=timezone.now()):
        raise Http404(f"There is no {'active' if deleted else 'deleted'} experiment with the id {experiment.pk}.")
    inside = runs.within([experiment])
    if deleted:
        unrecorded = [Record(experiment_id=pk) for pk in inside.filter(mlflow=None).values_list("pk", flat=True)]
        Record.objects.bulk_create(unrecorded, batch_size=1000, ignore_conflicts=True)
    inside.filter(Q() if deleted else runs.IS_DELETED).update(archived=deleted)
    Record.objects.filter(experiment__in=inside).update(deleted=deleted)


def set_tags(experiment: MlflowExperiment, tags: Mapping[str, str]) -> None:
    """Adds or replaces tags. Call it in a transaction."""
    for key, value in tags.items():
        validation.check_key("tag", key)
        validation.check_length(f"The tag {key!a}", value, validation.MAX_EXPERIMENT_TAG_LENGTH)
    rows = [ExperimentTag(experiment=experiment, key=key, value=value) for key, value in tags.items()]
    ExperimentTag.objects.bulk_create(
        rows, update_conflicts=True, unique_fields=["experiment", "key"], update_fields=["value"]
    )
    if rows and experiment.tags.count() > MAX_TAGS:
        raise Refused(f"An experiment may have at most {MAX_TAGS:,} tags.")


def follow_runs(moved: QuerySet[Experiment], project: Project) -> dict[int, int]:
    """Puts runs that move to a project into its experiments of the same names. Returns the new id of each old one."""
    new_ids = {}
    for old in MlflowExperiment.objects.filter(records__experiment__in=moved).exclude(project=project).distinct():
        new, is_new = in_project(project, old.name)
        if is_new:
            set_tags(new, dict(old.tags.values_list("key", "value")))
        for model in (Record, FirstRun):
            model.objects.filter(experiment__in=moved, mlflow_experiment=old).update(mlflow_experiment=as_stored(new))
        new_ids[old.pk] = new.pk
    return new_ids


def as_stored(experiment: MlflowExperiment) -> MlflowExperiment | None:
    """Returns what a run's record holds for it."""
    return None if experiment.is_projects_own else experiment


def check_name(name: str) -> None:
    if not name.strip():
        raise Refused("An experiment needs a name.")
    validation.check_length("An experiment's name", name, MAX_EXPERIMENT_NAME_LENGTH)


def _with_id(caller: Caller, experiment_id: str) -> MlflowExperiment | None:
    pk = id_in(experiment_id) or 0
    if found := MlflowExperiment.objects.filter(pk=pk, project__in=caller.projects).first():
        return found
    return own_of(project) if (project := caller.projects.filter(pk=pk).first()) else None


def _named(caller: Caller, name: str) -> MlflowExperiment | None:
    """Prefers a project of that name, and then the newest in those of the caller's projects where it may write."""
    if caller.own_run:
        own = own_of(caller.own_run.project)
        found = MlflowExperiment.objects.filter(project__in=caller.projects, name=name).first()
        # A job whose user may no longer add an experiment still has to reach its own run.
        return found or (None if name != DEFAULT_NAME and may(caller.user, own.project, Role.MEMBER) else own)
    names = _project_names(caller.user, name)
    for project in sorted(caller.projects.filter(name__in=names), key=lambda project: names.index(project.name)):
        own = own_of(project)
        if own.name == project.name or project.name in _project_names(project.owner, own.name):  # it is not renamed
            return own
    if name == DEFAULT_NAME:
        return by_id(caller, DEFAULT_ID)
    # By membership, or a superuser's script would log into the project of whoever has used the name.
    rows = MlflowExperiment.objects.filter(name=name, project__memberships__user=caller.user)
    is_viewer = Q(project__memberships__role=Role.VIEWER)
    return rows.order_by(Case(When(is_viewer, then=1), default=0), "deleted", "-created_at").first()


def _as_project(caller: Caller, name: str) -> MlflowExperiment:
    names = _project_names(caller.user, name)
    for candidate in names:
        description = "" if candidate == name else f"MLflow's experiment {name}"
        with contextlib.suppress(Conflict):
            made = own_of(create_project(caller.user, candidate, description))
            made.name = name
            made.save(update_fields=["name"])
            return made
        if _named(caller, name):  # another of the caller's processes was quicker
            raise _taken(name)
        if project := visible_projects(caller.user, Role.MEMBER).filter(name=candidate).first():  # it was renamed
            return in_project(project, name)[0]
    raise Conflict(f"The name {name!a} is taken; choose another.")


def _store_own(projects: QuerySet[Project]) -> None:
    for project in projects.exclude(pk__in=MlflowExperiment.objects.filter(pk=F("project")).values("pk")):
        own_of(project)


def _no_such_id(experiment_id: str) -> Exception:
    if id_in(experiment_id) is None:
        return Refused(f"An experiment's id is a whole number, not {experiment_id[:64]!a}.")
    return Http404(f"There is no experiment with the id {experiment_id}.")


def _taken(name: str) -> AlreadyExists:
    return AlreadyExists(f"There is an experiment named {name!a} already.")


def _project_names(user: User, name: str) -> list[str]:
    """Returns the names to try. The second is the user's own: all of Lightning's users ask for `lightning_logs`."""
    return [_valid_name(name), _valid_name(f"{default_project_name(user)}.{name}")]


def _valid_name(name: str) -> str:
    """Returns a valid project name for it. A changed name gets a digest, which keeps `a/b` and `a b` apart."""
    if valid_name.regex.match(name):  # type: ignore[union-attr]
        return name
    words = re.sub(r"[^A-Za-z0-9_.]+", "-", name).strip("_.-")[:55] or "experiment"
    return f"{words}-{hashlib.sha256(name.encode()).hexdigest()[:8]}"
