"""Applies the edits of a form or a PATCH to a model or a version: all of them, or none."""

from collections.abc import Sequence
from typing import Any

from django.db import transaction

from polyaxon.server.accounts.models import User
from polyaxon.server.core.errors import Refused
from polyaxon.server.registry import tags, validation, versions
from polyaxon.server.registry.models import ModelVersion, RegisteredModel


@transaction.atomic
def edit_model(user: User, model: RegisteredModel, *, name: str | None = None, **others: Any) -> None:
    _describe(user, model, **others)
    if name not in (None, model.name):
        versions.rename(user, model, str(name))


@transaction.atomic
def edit_version(
    user: User,
    version: ModelVersion,
    *,
    add_aliases: Sequence[str] = (),
    remove_aliases: Sequence[str] = (),
    stage: str = "",
    **others: Any,
) -> None:
    _describe(user, version, **others)
    for alias in remove_aliases:
        if not version.aliases.filter(name=alias).exists():  # it may just have been moved to a better version
            raise Refused(f"{version} does not have the alias {alias[:300]!r}.")
        versions.delete_alias(user, version.model, alias)
    for alias in add_aliases:
        versions.set_alias(user, version, alias)
    if stage and stage != version.stage:
        versions.set_stage(user, version, validation.stage_named(stage))


def _describe(
    user: User,
    target: RegisteredModel | ModelVersion,
    *,
    description: str | None = None,
    add_tags: Sequence[str] = (),
    remove_tags: Sequence[str] = (),
) -> None:
    """Sets the description and the tags. A tag is written `KEY=VALUE`; to remove it, its key is enough."""
    known = tags.as_dict(target.tags)
    removed = [tag if tag in known else tag.partition("=")[0] for tag in remove_tags]
    added = {key: value for key, _, value in (tag.partition("=") for tag in add_tags)}
    versions.update(user, target, description=description, new_tags={**dict.fromkeys(known.keys() & removed), **added})
