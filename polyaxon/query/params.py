"""Flattens a run's params into the entries by which it is filtered, sorted and grouped."""

import ast
import json
import re
import sys
from collections.abc import Iterator, Mapping
from enum import StrEnum
from typing import Any, NamedTuple

MAX_NAME_LENGTH = 400
HEAD_LENGTH = 200
"""The characters of a value that are indexed. With the longest name they still fit into an entry of PostgreSQL's."""
# Too short to overflow, which in PostgreSQL would fail the whole statement.
NUMERIC_TEXT = r"\A[-+]?([0-9]{1,40}(\.[0-9]{0,40})?|\.[0-9]{1,40})([eE][-+]?[0-9]{1,2})?\Z"
LARGEST = sys.float_info.max


class ParamType(StrEnum):
    NUMBER = "number"
    TEXT = "text"
    FLAG = "flag"
    NULL = "null"
    LIST = "list"
    EMPTY_MAP = "empty"
    MAP = "map"
    """A map whose members have entries of their own. Its entry only says that it exists."""


class Entry(NamedTuple):
    name: str
    is_nested: bool
    type: str
    number: float | None
    """Text that spells a number has one too, since MLflow's client sends every param as text."""
    text: str
    """The start of the value as Python prints it, which is how MLflow's client would have sent it."""
    rest: str


def entries(params: Mapping[str, Any]) -> dict[str, Entry]:
    """Returns an entry for each dotted name. Where two params share a name, the less nested has it."""
    found: dict[str, Entry] = {}
    for name, is_nested, value in _by_depth(json.loads(json.dumps(params))):  # as they will be read from the database
        if name not in found:
            kind = _type_of(value)
            text = "" if kind is ParamType.MAP else _storable(str(value))
            found[name] = Entry(name, is_nested, kind.value, number_in(value), text[:HEAD_LENGTH], text[HEAD_LENGTH:])
    return found


def as_text(params: Mapping[str, Any]) -> dict[str, str]:
    """Returns the params by dotted name, each as the text that MLflow's filters compare."""
    return {name: entry.text + entry.rest for name, entry in entries(params).items() if entry.type != ParamType.MAP}


def value_of(kind: str, text: str) -> Any:
    """Returns the value that an entry stands for, given its type and its whole text. A map's is None."""
    if kind == ParamType.TEXT:
        return text
    return None if kind == ParamType.MAP else ast.literal_eval(text)


def number_in(value: Any) -> float | None:
    if isinstance(value, str):
        return float(value) if re.match(NUMERIC_TEXT, value) else None
    return float(max(-LARGEST, min(value, LARGEST))) if type(value) in (int, float) else None


def _by_depth(params: dict[str, Any]) -> Iterator[tuple[str, bool, Any]]:
    maps = [("", params)]
    for prefix, members in maps:
        for key, value in members.items():
            if len(name := _storable(prefix + key)) <= MAX_NAME_LENGTH:
                yield name, bool(prefix), value
                if isinstance(value, dict):
                    maps.append((f"{name}.", value))


def _type_of(value: Any) -> ParamType:
    match value:
        case str():
            return ParamType.TEXT
        case bool():
            return ParamType.FLAG
        case int() | float():
            return ParamType.NUMBER
        case list():
            return ParamType.LIST
        case dict():
            return ParamType.MAP if value else ParamType.EMPTY_MAP
    return ParamType.NULL


def _storable(text: str) -> str:
    """Replaces NUL and halves of characters, which SQLite's JSON may hold and no text column can."""
    return text.replace("\0", "\ufffd").encode(errors="replace").decode()
