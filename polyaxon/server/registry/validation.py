"""The rules for the names, aliases, tags and descriptions of models. What MLflow takes is taken."""

import re
from collections.abc import Mapping

from polyaxon.server.core.errors import Refused
from polyaxon.server.registry.models import MAX_ALIAS_LENGTH, MAX_KEY_LENGTH, MAX_NAME_LENGTH, ModelVersion

LATEST = "latest"
MAX_TEXT_LENGTH = 100_000
MAX_TAGS = 1000
NOT_IN_LOGGED_NAMES = "/:.%\"'"


def check_name(name: str, *, is_new: bool = True) -> None:
    """Checks a model's name. One that is only looked for may be longer, since its project may come before it."""
    is_fit = name.strip() and name.isprintable() and (len(name) <= MAX_NAME_LENGTH or not is_new)
    if not is_fit or set(name) & set("/:") or name == "." or name.startswith(".."):
        rule = f"use 1 to {MAX_NAME_LENGTH} printable characters without '/' or ':', and do not start with '..'"
        raise Refused(f"{name[:60]!a} cannot name a model; {rule}.")


def check_logged_name(name: str) -> None:
    if not name or len(name) > 500 or set(name) & set(NOT_IN_LOGGED_NAMES):
        rule = f"use 1 to 500 characters, and none of {' '.join(NOT_IN_LOGGED_NAMES)}"
        raise Refused(f"{name[:60]!a} cannot name a logged model; {rule}")


def check_alias(alias: str, *, is_new: bool = True) -> None:
    if not re.fullmatch(rf"[\w-]{{1,{MAX_ALIAS_LENGTH}}}", alias):
        raise Refused(f"{alias[:60]!a} cannot be an alias; use 1 to {MAX_ALIAS_LENGTH} letters, digits, '-' or '_'.")
    if is_new and re.fullmatch(rf"(?i){LATEST}|v\d+", alias):
        raise Refused(f"{alias!a} cannot be an alias, since it reads as a version.")


def check_pairs(pairs: Mapping[str, str], what: str = "tag") -> None:
    for key, value in pairs.items():
        if not (0 < len(key) <= MAX_KEY_LENGTH and key.isprintable()):
            raise Refused(f"{key[:60]!a} cannot name a {what}; use 1 to {MAX_KEY_LENGTH} printable characters.")
        check_text(value, f"The {what} {key!a}")


def check_text(text: str, what: str = "The description") -> None:
    if len(text) > MAX_TEXT_LENGTH:
        raise Refused(f"{what} is over the limit of {MAX_TEXT_LENGTH:,} characters.")


def stage_named(name: str) -> ModelVersion.Stage:
    if name.capitalize() not in ModelVersion.Stage.values:
        raise Refused(f"A version's stage is one of {', '.join(ModelVersion.Stage.values)}, not {name[:60]!a}.")
    return ModelVersion.Stage(name.capitalize())
