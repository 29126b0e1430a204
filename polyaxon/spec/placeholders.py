"""Placeholders for what only a run knows, such as its uuid.

A reader writes one as text into any part of a Workload, and sets `Workload.context`. The stored Workload keeps it, so
each run, trial and restart gets a value of its own when it starts. A placeholder is a readable name behind an invisible
mark, so that no text that a user types is taken for one.
"""

import json
import re
from collections.abc import Callable, Mapping
from enum import StrEnum
from typing import Any

_MARK = "\u2063"


class Placeholder(StrEnum):
    """Each member is the text to write. A template may print it or join it to other text, but not compute with it."""

    UUID = f"{_MARK}<run.uuid>"
    NAME = f"{_MARK}<run.name>"
    PROJECT = f"{_MARK}<run.project>"
    PROJECT_UUID = f"{_MARK}<run.project_uuid>"
    OWNER = f"{_MARK}<run.owner>"
    USER = f"{_MARK}<run.user>"
    ITERATION = f"{_MARK}<run.iteration>"
    """A trial's number in its sweep, from 0. Any other run has 0."""
    CREATED_AT = f"{_MARK}<run.created_at>"
    SCHEDULED_AT = f"{_MARK}<run.scheduled_at>"
    """The due time of the firing that the run is, or is within. Any other run has `None`."""
    PIPELINE_UUID = f"{_MARK}<pipeline.uuid>"
    PIPELINE_NAME = f"{_MARK}<pipeline.name>"
    """These two are of the nearest pipeline around the run."""
    PORT = f"{_MARK}<run.port>"
    """A service's port. If the backend chooses that, only a pod template's command and variables can use this."""


LATE = frozenset({Placeholder.ITERATION, Placeholder.CREATED_AT, Placeholder.SCHEDULED_AT})
"""Those that have no value until the run has been stored."""
ALPHANUMERIC = {
    **dict.fromkeys((Placeholder.UUID, Placeholder.PROJECT_UUID, Placeholder.PIPELINE_UUID), "f" * 32),
    Placeholder.ITERATION: "9" * 9,
}
"""Those whose values are short and have only letters and digits, each with the longest that it can have."""

# The second form is what is left of the mark in JSON text.
_ANY = re.compile(rf"({_MARK}|\\u2063)(<[a-z]+\.[a-z_]+>)")


def used_in(text: str) -> list[Placeholder]:
    return [one for one in Placeholder if one.removeprefix(_MARK) in text]


def fill(value: Any, facts: Mapping[Placeholder, str]) -> Any:
    """Returns JSON data with these facts in the place of their placeholders. Any other placeholder stays."""

    def fact(found: re.Match[str]) -> str:
        text: str | None = facts.get(_MARK + found[2])  # type: ignore[call-overload]
        return found[0] if text is None else text if found[1] == _MARK else json.dumps(text)[1:-1]

    return with_texts(value, lambda text: _ANY.sub(fact, text))


def with_texts(value: Any, change: Callable[[str], str]) -> Any:
    """Returns JSON data with each text changed, the keys of its maps too."""
    match value:
        case str():
            return change(value)
        case list() | tuple():
            return [with_texts(item, change) for item in value]
        case dict():
            return {with_texts(key, change): with_texts(item, change) for key, item in value.items()}
    return value


def readable(text: str) -> str:
    """Returns text as it is shown before there is a run: `--out=<run.uuid>`."""
    return _ANY.sub(r"\2", text)
