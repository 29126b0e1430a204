"""One function for each of the client's calls about registered models and their versions."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress

from django.core.exceptions import PermissionDenied
from django.db import transaction
from django.http import Http404

from polyaxon.server.core.errors import Refused
from polyaxon.server.integrations.mlflow.callers import Caller
from polyaxon.server.integrations.mlflow.errors import AlreadyExists
from polyaxon.server.integrations.mlflow.messages import Body, Message
from polyaxon.server.integrations.mlflow.registry import shapes, sources
from polyaxon.server.integrations.mlflow.registry.logged_calls import VERSIONS_TAG, masking
from polyaxon.server.integrations.mlflow.registry.rights import scope_of
from polyaxon.server.projects.access import default_project_name, may
from polyaxon.server.projects.creation import store_project
from polyaxon.server.projects.models import Membership, Project, Role
from polyaxon.server.registry import files, registering, tags, validation, versions
from polyaxon.server.registry.access import Ambiguous, NoSuchAlias, find_alias, find_version
from polyaxon.server.registry.models import LoggedModel, ModelVersion, RegisteredModel
from polyaxon.server.registry.registering import Source

PROMPT_TAG = "mlflow.prompt.is_prompt"
NO_PROMPTS = "This server keeps no prompts: its registry is for models only."


def create_model(caller: Caller, message: Message) -> Body:
    """Creates a model: a job's in its project, and a user's in the one that its name or its first version tells."""
    scope, given, described = scope_of(caller), message.text("name"), _tags(caller, message.pairs("tags"))
    validation.check_name(given)
    with _as_already_existing():
        if found := scope.models_named(given):
            raise versions.NameTaken(given, None if found[1:] else found[0].project)
        project, name = scope.split(given)
        project = project or (caller.own_run.project if caller.own_run else None)
        model = versions.create_model(
            caller.user, project, name, description=_description(caller, message), model_tags=described
        )
    return _model_answer(caller, model)


def get_model(caller: Caller, message: Message) -> Body:
    return _model_answer(caller, _model(caller, message))


def update_model(caller: Caller, message: Message) -> Body:
    versions.update(caller.user, model := _model(caller, message), description=_description(caller, message))
    return _model_answer(caller, model)


def rename_model(caller: Caller, message: Message) -> Body:
    model, name = _model(caller, message), message.text("new_name")
    with _as_already_existing():
        if taken := [other for other in scope_of(caller).models_named(name) if other != model]:
            raise versions.NameTaken(name, taken[0].project)  # also in another project, or both would be ambiguous
        project, rest = scope_of(caller).split(name)
        versions.rename(caller.user, model, rest if project == model.project else name)
    return _model_answer(caller, model)


def delete_model(caller: Caller, message: Message) -> Body:
    versions.delete_model(caller.user, _model(caller, message))
    return {}


def set_model_tag(caller: Caller, message: Message) -> Body:
    versions.update(caller.user, _model(caller, message), new_tags=_tags(caller, message.pair()))
    return {}


def delete_model_tag(caller: Caller, message: Message) -> Body:
    versions.update(caller.user, _model(caller, message), new_tags={message.text("key"): None})
    return {}


def get_latest_versions(caller: Caller, message: Message) -> Body:
    stages = [validation.stage_named(stage) for stage in message.texts("stages")] or list(ModelVersion.Stage)
    found = shapes.latest_of_each_stage(_model(caller, message).versions.filter(stage__in=stages))
    return {"model_versions": shapes.versions(scope_of(caller), list(found))}


def set_alias(caller: Caller, message: Message) -> Body:
    validation.check_alias(alias := message.text("alias"))
    versions.set_alias(caller.user, _version(caller, message), alias)
    return {}


def delete_alias(caller: Caller, message: Message) -> Body:
    versions.delete_alias(caller.user, _model(caller, message), message.text("alias"))
    return {}


def get_by_alias(caller: Caller, message: Message) -> Body:
    try:
        return _version_answer(caller, find_alias(_model(caller, message), message.text("alias")))
    except NoSuchAlias as error:
        raise Refused(str(error)) from None  # which is the code that scripts catch


def create_version(caller: Caller, message: Message) -> Body:
    described = {
        "version_tags": _tags(caller, message.pairs("tags")),
        "description": _description(caller, message),
        "source": message.text("source"),
        "run_link": message.text("run_link", "")[: sources.MAX_LENGTH],
    }
    source = sources.find(caller, message.text("source"), message.text("run_id", ""))
    project, model = _destination(caller, message.text("name"), source)
    version = registering.register(caller.user, project, model, source, **described)
    if isinstance(source.owner, LoggedModel) and source.owner.project == version.model.project:
        with suppress(Http404):  # the logged model has been deleted since
            _list_among_its_versions(source.owner, version)
    return _version_answer(caller, version)


def get_version(caller: Caller, message: Message) -> Body:
    return _version_answer(caller, _version(caller, message))


def get_download_uri(caller: Caller, message: Message) -> Body:
    return {"artifact_uri": registering.location_of(_version(caller, message))}


def update_version(caller: Caller, message: Message) -> Body:
    versions.update(caller.user, version := _version(caller, message), description=_description(caller, message))
    return _version_answer(caller, version)


def transition_stage(caller: Caller, message: Message) -> Body:
    stage, version = validation.stage_named(message.text("stage")), _version(caller, message)
    versions.set_stage(
        caller.user, version, stage, archive_others=message.fields.get("archive_existing_versions") is True
    )
    return _version_answer(caller, version)


def delete_version(caller: Caller, message: Message) -> Body:
    versions.delete_version(caller.user, _version(caller, message))
    return {}


def set_version_tag(caller: Caller, message: Message) -> Body:
    versions.update(caller.user, _version(caller, message), new_tags=_tags(caller, message.pair()))
    return {}


def delete_version_tag(caller: Caller, message: Message) -> Body:
    versions.update(caller.user, _version(caller, message), new_tags={message.text("key"): None})
    return {}


def _destination(caller: Caller, name: str, source: Source) -> tuple[Project, RegisteredModel | str]:
    """Chooses the project and the model of a new version.

    A namesake in another project takes it only if that gives its files no new reader, or the name is `PROJECT.NAME`.
    """
    scope, home = scope_of(caller), caller.own_run.project if caller.own_run else source.project
    found = scope.models_named(name) or [scope.find_model(name)]
    if home and found[0].name == name:
        if not (caller.own_run or may(caller.user, home, Role.MEMBER)):
            raise PermissionDenied(
                f"The source is in the project {home}, where registering a version needs the role member. To copy it"
                f" to a project of yours, name the model PROJECT.{name}."
            )
        own = [one for one in found if one.project in (home, None)]
        if not (found := own or [one for one in found if _may_take(caller, one.project, home)]):
            return home, name
    if found[1:]:
        raise Ambiguous(name, found)
    return found[0].project or home or store_project(caller.user, default_project_name(caller.user)), found[0]


def _may_take(caller: Caller, other: Project | None, home: Project) -> bool:
    """The user must be a member there, and not only see it as an administrator sees all."""
    members = Membership.objects.filter(project=other)
    is_joined = members.filter(user=caller.user, role__in=Role.MEMBER.or_higher).exists()
    return is_joined and not members.exclude(user__memberships__project=home).exists()


@transaction.atomic
def _list_among_its_versions(model: LoggedModel, version: ModelVersion) -> None:
    files.lock(model)
    listed = []
    with suppress(ValueError, TypeError, RecursionError):
        listed = list(json.loads(tags.as_dict(model.tags).get(VERSIONS_TAG, "[]")))
    with suppress(Refused):  # the tag is full
        tags.store(
            model.tags, {VERSIONS_TAG: json.dumps([*listed, {"name": version.model.name, "version": version.number}])}
        )


def _model(caller: Caller, message: Message) -> RegisteredModel:
    validation.check_name(name := message.text("name"), is_new=False)
    return scope_of(caller).find_model(name)


def _version(caller: Caller, message: Message) -> ModelVersion:
    if (number := message.integer("version")) is None:
        raise Refused("version is missing.")
    return find_version(_model(caller, message), str(max(number, 0)))


def _description(caller: Caller, message: Message) -> str:
    return str(masking(caller)(message.text("description", "")))


def _tags(caller: Caller, given: Mapping[str, str]) -> dict[str, str]:
    if given.get(PROMPT_TAG, "").lower() == "true":
        raise Refused(NO_PROMPTS)
    return dict(masking(caller)(given))


@contextmanager
def _as_already_existing() -> Iterator[None]:
    try:
        yield
    except versions.NameTaken as error:
        raise AlreadyExists(str(error)) from None


def _model_answer(caller: Caller, model: RegisteredModel) -> Body:
    return {"registered_model": shapes.registered_models(scope_of(caller), [model])[0]}


def _version_answer(caller: Caller, version: ModelVersion) -> Body:
    return {"model_version": shapes.versions(scope_of(caller), [version])[0]}
