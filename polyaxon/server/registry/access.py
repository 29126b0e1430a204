"""Finds models, within what a user or a job may read.

Models belong to projects, while MLflow's client knows only a name. So a name is looked for in all of the reader's
projects, and `PROJECT.NAME` says which is meant.
"""

from dataclasses import dataclass

from django.db.models import Case, CharField, Exists, F, OuterRef, Q, QuerySet, Value, When
from django.db.models.functions import Concat
from django.http import Http404

from polyaxon.server.accounts.models import User
from polyaxon.server.core.errors import Refused
from polyaxon.server.core.ids import id_in
from polyaxon.server.experiments.models import Experiment
from polyaxon.server.projects.access import visible_projects
from polyaxon.server.projects.models import Project
from polyaxon.server.registry import lineage
from polyaxon.server.registry.models import LoggedModel, ModelVersion, RegisteredModel
from polyaxon.server.registry.validation import LATEST
from polyaxon.spec.messages import listing, nearest


class Ambiguous(Refused):
    def __init__(self, name: str, found: list[RegisteredModel]) -> None:
        names = sorted(f"{model.project}.{model.name}" for model in found)
        super().__init__(f"Several of your projects have a model {name!r}. Name one of them: {listing(names)}.")


class NoSuchAlias(Http404):
    pass


@dataclass(frozen=True)
class Scope:
    """What a user may read; or a job of that user's, which never leaves its project."""

    user: User
    job: Experiment | None = None

    @property
    def projects(self) -> QuerySet[Project]:
        visible = visible_projects(self.user)
        return visible.filter(pk=self.job.project_id) if self.job else visible

    @property
    def runs(self) -> QuerySet[Experiment]:
        return Experiment.objects.filter(project__in=self.projects)

    @property
    def logged_models(self) -> QuerySet[LoggedModel]:
        return LoggedModel.objects.filter(project__in=self.projects)

    @property
    def models(self) -> QuerySet[RegisteredModel]:
        return RegisteredModel.objects.filter(Q(project__in=self.projects) | Q(project=None, user=self.user))

    @property
    def versions(self) -> QuerySet[ModelVersion]:
        return ModelVersion.objects.filter(model__project__in=self.projects)

    def shown_name(self, via: str = "") -> Case:
        """Returns the expression for a model's name, which has its project before it if it would be ambiguous."""
        namesakes = self.models.filter(name=OuterRef(f"{via}name"), project__isnull=False)
        is_ambiguous = Exists(namesakes.exclude(pk=OuterRef(f"{via}pk"))) & Q(**{f"{via}project__isnull": False})
        qualified = Concat(f"{via}project__name", Value("."), f"{via}name")
        return Case(When(is_ambiguous, then=qualified), default=F(f"{via}name"), output_field=CharField())

    def models_named(self, name: str) -> list[RegisteredModel]:
        """Returns the models that have this very name, or else those for which it is PROJECT.NAME."""
        models = self.models.select_related("project")
        exact = list(models.filter(name=name))
        if exact or not (splits := _splits(name)):
            return [model for model in exact if model.project] or exact
        return list(models.filter(Q(*(Q(project__name=it, name=rest) for it, rest in splits), _connector=Q.OR)))

    def find_model(self, name: str, project: str = "") -> RegisteredModel:
        if project:
            found = list(self.models.select_related("project").filter(project__name=project, name=name))
        else:
            found = self.models_named(name)
        if len(found) > 1:
            raise Ambiguous(name, found)
        if not found:
            where = f" in the project {self.job.project}, which is all that a job reads" if self.job else ""
            meant = nearest(name, self.models.exclude(name=name).values_list("name", flat=True)[:500])
            where = where or f" in the project {project[:64]!r}" * bool(project)
            raise Http404(f"There is no model {name[:300]!r}{where}{f'; did you mean {meant}?' if meant else '.'}")
        return found[0]

    def split(self, name: str) -> tuple[Project | None, str]:
        """Returns the project that a new model's name begins with, if any, and the rest of the name."""
        rests = dict(_splits(name))
        project = max(self.projects.filter(name__in=rests), key=lambda found: len(found.name), default=None)
        return project, rests[project.name] if project else name

    def find_logged_model(self, model_id: str, *, or_deleted: bool = False) -> LoggedModel:
        model = self.logged_models.select_related("project").filter(pk=model_id).first()
        if not model or (model.deleted and not or_deleted):
            raise Http404(f"There is no logged model {model_id[:64]!a}.")
        return model

    def sees_lineage(self, version: ModelVersion) -> bool:
        """Says whether it may read the version's run. A version from another project tells nothing of that one."""
        if not (project := lineage.project_of(version)):
            return False
        return project.pk == version.model.project_id or self.projects.filter(pk=project.pk).exists()


def find_version(model: RegisteredModel, which: str) -> ModelVersion:
    """Returns a version by its number, as `@ALIAS`, or `latest`."""
    if which.lower() == LATEST:
        version = model.versions.order_by("number").last()
    elif (number := id_in(which)) is not None:
        version = model.versions.filter(number=number).first()
    elif which.startswith("@"):
        return find_alias(model, which[1:])
    else:
        raise Refused(f"{which[:60]!r} is not a version. Write NAME/3, NAME/latest or NAME@ALIAS.")
    if not version:
        raise Http404(f"The model {model} has no version{'s' if which.lower() == LATEST else f' {which}'}.")
    return version


def find_alias(model: RegisteredModel, alias: str) -> ModelVersion:
    if alias.lower() == LATEST:
        return find_version(model, LATEST)
    if version := model.versions.filter(aliases__name=alias).first():
        return version
    known = listing(list(model.aliases.values_list("name", flat=True))) or "none"
    raise NoSuchAlias(f"The model {model} has no alias {alias[:300]!r}; it has {known}.")


def _splits(name: str) -> list[tuple[str, str]]:
    return [(name[:at], name[at + 1 :]) for at, sign in enumerate(name[:65]) if sign == "." and name[at + 1 :]]
