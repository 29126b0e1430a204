"""Changes registered models and their versions. Each function checks the user's role and writes the audit trail."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from datetime import datetime
from typing import Any

from django.core.exceptions import PermissionDenied
from django.db import IntegrityError, transaction
from django.http import Http404

from polyaxon.server.accounts.models import User
from polyaxon.server.audit.models import Action, record
from polyaxon.server.core.errors import Conflict, Refused
from polyaxon.server.experiments.models import Experiment
from polyaxon.server.projects.access import may, require
from polyaxon.server.projects.models import Project, Role
from polyaxon.server.registry import files, lineage, tags, validation
from polyaxon.server.registry.files import NewFile
from polyaxon.server.registry.models import Alias, ModelFile, ModelVersion, RegisteredModel, now

Stage = ModelVersion.Stage


class NameTaken(Conflict):
    def __init__(self, name: str, project: Project | None) -> None:
        super().__init__(f"There is a model named {name!r} already{f' in the project {project}' if project else ''}.")


def create_model(
    user: User,
    project: Project | None,
    name: str,
    *,
    description: str = "",
    model_tags: Mapping[str, str] | None = None,
    created_at: datetime | None = None,
    updated_at: datetime | None = None,
) -> RegisteredModel:
    validation.check_name(name)
    validation.check_text(description)
    created_at = created_at or now()
    model = RegisteredModel(project=project, name=name, user=user, description=description, created_at=created_at)
    model.updated_at = updated_at or created_at
    require_member(user, model, "Registering a model")
    try:
        with transaction.atomic():
            model.save()
            tags.store(model.tags, model_tags or {})
            _audit(user, Action.MODEL_CREATED, model, name)
    except IntegrityError:
        raise NameTaken(name, project) from None
    return model


@transaction.atomic
def model_named(user: User, project: Project, name: str) -> RegisteredModel:
    """Returns the project's model of this name. Lacking one, it takes the user's that has no project, or a new one."""
    require(user, project, Role.MEMBER, "Registering a model")
    unplaced = RegisteredModel.objects.select_for_update().filter(project=None, user=user, name=name).first()
    if not project.registered_models.filter(name=name).exists():
        with suppress(NameTaken, IntegrityError), transaction.atomic():  # if another request is quicker
            if not unplaced:
                return create_model(user, project, name)
            _save(unplaced, project=project)
            _audit(user, Action.MODEL_CREATED, unplaced, name)
    return project.registered_models.get(name=name)


@transaction.atomic
def add_version(
    user: User,
    model: RegisteredModel,
    content: Sequence[NewFile],
    *,
    run: Experiment | None = None,
    description: str = "",
    version_tags: Mapping[str, str] | None = None,
    aliases: Collection[str] = (),
    number: int | None = None,
    created_at: datetime | None = None,
    **fields: Any,
) -> ModelVersion:
    """Stores a version with all of its files at once. `fields` are further columns, such as `source` and `stage`."""
    require_member(user, model, "Registering a version")
    validation.check_text(description)
    files.check_count(len(content))
    locked, created_at = lock(model), created_at or now()
    if number and model.versions.filter(number=number).exists():
        raise Conflict(f"The model {model} has a version {number} already.")
    fields = {"source_run_id": lineage.run_id_of(run) if run else "", "updated_at": created_at} | fields
    if run and not Experiment.objects.select_for_update(no_key=True).filter(pk=run.pk).values("pk"):
        raise Http404(f"There is no {run}.")  # its deletion has not kept what the version needs of it
    version = model.versions.create(
        number=number or locked.last_number + 1,
        user=user,
        run=run,
        description=description,
        size=sum(file.blob.size for file in content),
        created_at=created_at,
        **fields,
    )
    _save(model, last_number=max(version.number, locked.last_number), updated_at=max(created_at, locked.updated_at))
    files.attach(version, content)
    tags.store(version.tags, version_tags or {})
    _audit(user, Action.VERSION_CREATED, model, str(version), run)
    for alias in aliases:
        set_alias(user, version, alias)
    return version


@transaction.atomic
def update(
    user: User,
    target: RegisteredModel | ModelVersion,
    *,
    description: str | None = None,
    new_tags: Mapping[str, str | None] | None = None,
) -> None:
    """Changes the description and the tags of a model or a version. None in place of a value deletes that tag."""
    model = target.model if isinstance(target, ModelVersion) else target
    require_member(user, model, "Changing a model")
    lock(target)
    if description is not None:
        validation.check_text(description)
        _save(target, description=description, updated_at=now())
        _audit(user, Action.MODEL_CHANGED, model, f"{target}: its description")
    if new_tags:
        tags.store(target.tags, new_tags)
        changes = [f"{key} removed" if value is None else f"{key}={value:.60}" for key, value in new_tags.items()]
        _audit(user, Action.MODEL_CHANGED, model, f"{target}: the tag {', '.join(changes)}"[:1000])


def rename(user: User, model: RegisteredModel, name: str) -> None:
    validation.check_name(name)
    _require_author(user, model, {model.user_id}, "Renaming another user's model")
    try:
        with transaction.atomic():
            lock(model)
            _audit(user, Action.MODEL_CHANGED, model, f"{model}: renamed to {name}")
            _save(model, name=name, updated_at=now())
            model.versions.update(updated_at=model.updated_at)
    except IntegrityError:
        raise NameTaken(name, model.project) from None


@transaction.atomic
def set_alias(user: User, version: ModelVersion, alias: str) -> None:
    validation.check_alias(alias)
    require_member(user, version.model, "Setting an alias")
    lock(version)
    before = version.model.aliases.filter(name=alias).values_list("version__number", flat=True).first()
    if before != version.number:
        Alias.objects.update_or_create(model=version.model, name=alias, defaults={"version": version})
        detail = f"{version.model}@{alias} is version {version.number}" + f", and was {before}" * bool(before)
        _audit(user, Action.ALIAS_SET, version.model, detail)


@transaction.atomic
def delete_alias(user: User, model: RegisteredModel, alias: str) -> bool:
    """Deletes an alias, and says whether there was one."""
    validation.check_alias(alias, is_new=False)
    require_member(user, model, "Deleting an alias")
    lock(model)
    if found := model.aliases.filter(name=alias).first():
        _audit(user, Action.ALIAS_DELETED, model, f"{model}@{alias} was version {found.version.number}")
        found.delete()
    return bool(found)


@transaction.atomic
def set_stage(user: User, version: ModelVersion, stage: Stage, *, archive_others: bool = False) -> None:
    if archive_others and stage not in (Stage.STAGING, Stage.PRODUCTION):
        raise Refused(f"Only the versions in Staging or Production can be archived to make way, not those in {stage}.")
    require_member(user, version.model, "Changing a stage")
    lock(version)
    others = version.model.versions.filter(stage=stage).exclude(pk=version.pk) if archive_others else []
    moment = now()
    for each, new in [*((other, Stage.ARCHIVED) for other in others), (version, stage)]:
        _audit(user, Action.MODEL_CHANGED, version.model, f"{each}: its stage, from {each.stage} to {new}")
        _save(each, stage=new, updated_at=moment)
    _save(version.model, updated_at=moment)


@transaction.atomic
def delete_version(user: User, version: ModelVersion) -> None:
    """Deletes a version with its aliases, and the files that nothing else has."""
    _require_author(user, version.model, {version.user_id}, "Deleting another user's version")
    lock(version)
    aliases = "".join(f", with @{alias}" for alias in version.aliases.all())
    _audit(user, Action.VERSION_DELETED, version.model, f"{version}{aliases}")
    files.release(version.files.all())
    version.delete()
    _save(version.model, updated_at=now())


@transaction.atomic
def delete_model(user: User, model: RegisteredModel) -> None:
    lock(model)
    authors = list(model.versions.select_for_update().values_list("user", flat=True))
    _require_author(user, model, {model.user_id, *authors}, "Deleting a model that another user has added to")
    _audit(user, Action.MODEL_DELETED, model, f"{model}; versions of it: {len(authors)}")
    files.release(ModelFile.objects.filter(version__model=model))
    model.delete()


def require_member(user: User, model: RegisteredModel, what: str) -> None:
    if model.project:
        require(user, model.project, Role.MEMBER, what)
        if model.project.deleting:
            raise Conflict(f"The project {model.project} is being deleted.")
    elif model.user_id != user.pk and not user.is_superuser:
        raise PermissionDenied(f"The model {model} is another user's.")


def _require_author(user: User, model: RegisteredModel, authors: set[int], what: str) -> None:
    require_member(user, model, "Changing a model")
    if model.project and authors != {user.pk} and not may(user, model.project, Role.ADMIN):
        require(user, model.project, Role.ADMIN, what)


def lock(target: RegisteredModel | ModelVersion) -> RegisteredModel:
    """Locks the model, under which all of its versions change, and returns its row as it is now."""
    model = target.model if isinstance(target, ModelVersion) else target
    if not (locked := RegisteredModel.objects.select_for_update(no_key=True).filter(pk=model.pk).first()):
        raise Http404(f"The model {model} has been deleted.")
    if isinstance(target, ModelVersion):
        files.lock(target)
    return locked


def _save(row: RegisteredModel | ModelVersion, **changes: Any) -> None:
    for name, value in changes.items():
        setattr(row, name, value)
    row.save(update_fields=list(changes))


def _audit(user: User, action: Action, model: RegisteredModel, detail: str, run: Experiment | None = None) -> None:
    if model.project:  # or else it is still its creator's alone
        record(user, action, model.project, detail, run.pk if run and run.project_id == model.project_id else None)
