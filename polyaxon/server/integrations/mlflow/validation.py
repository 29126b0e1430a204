"""MLflow's rules for keys, values and names."""

import posixpath
import re
from collections.abc import Mapping

from polyaxon.server.core.errors import Refused
from polyaxon.server.integrations.mlflow.models import MAX_KEY_LENGTH

MAX_PARAM_LENGTH, MAX_TAG_LENGTH, MAX_EXPERIMENT_TAG_LENGTH = 6000, 8000, 20_000
KEY = re.compile(r"[\w.: /-]+")


def check_key(what: str, key: str) -> None:
    check_length(f"The key of a {what}", key, MAX_KEY_LENGTH)
    if not KEY.fullmatch(key):
        raise Refused(f"{key!a} cannot name a {what}; use letters, digits, spaces and any of _ - . : /")
    if key != posixpath.normpath(key) or key == "." or key.startswith(("..", "/")):
        raise Refused(f"{key!a} cannot name a {what}: as a path, it would be the same as another name.")


def check_length(what: str, text: str, most: int) -> None:
    if len(text) > most:
        raise Refused(f"{what} has {len(text):,} characters, and may have at most {most:,}.")


def checked(what: str, pairs: Mapping[str, str], longest_value: int) -> dict[str, str]:
    """Checks the keys, and cuts the values that are too long, as MLflow's server does."""
    for key in pairs:
        check_key(what, key)
    return {key: value[:longest_value] for key, value in pairs.items()}
