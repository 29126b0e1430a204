"""Gives a pod's spec the types that Kubernetes has for its fields, and finds the keys that it does not have.

The table maps each type to its fields; `!` marks a required one. tests/formats/kubernetes/test_pod_fields.py writes it.
"""

import json
import re
from functools import cache
from importlib.resources import files
from typing import Any

from polyaxon.formats.core.limits import MAX_TEXT_BYTES, TEXT_TOO_LONG
from polyaxon.formats.core.report import Cursor, did_you_mean, one_of
from polyaxon.spec.scalars import Bare, shown, typed

_OCTAL = re.compile(r"0o?([0-7]{1,20})")
_WHOLE = re.compile(r"[-+]?[0-9]{1,18}|0x[0-9a-fA-F]{1,15}")
_SHORT_BOOLEANS = {"y": True, "Y": True, "n": False, "N": False}


def typed_as(kind: str, at: Cursor) -> Any:
    """Returns the value as JSON data of that Kubernetes type, without what is empty or has been refused."""
    value = at.node.value
    if kind.startswith("["):
        if not isinstance(value, list):
            return at.refuse(f"{shown(value)} is not a list; write [first, second], or one `- item` a line")
        return [item for child in at if (item := typed_as(kind[1:-1], child)) is not None]
    if kind != "map" and kind not in _table():
        return _scalar(kind, at)
    if not isinstance(value, dict):
        return at.refuse(f"{shown(value)} is not a map; write indented `key: value` lines")
    if kind == "map":
        return {child.key: (_scalar("str", child) if child.is_written else None) or "" for child in at}
    return _object(_table()[kind], at)


@cache
def _table() -> dict[str, dict[str, str]]:
    table: dict[str, dict[str, str]] = json.loads(files(__package__).joinpath("pod_fields.json").read_text())
    return table


def _object(fields: dict[str, str], at: Cursor) -> dict[str, Any] | None:
    found = {}
    for child in at:
        if child.key not in fields:
            child.refuse(_unknown(child.key, fields))
        elif child.is_written and (value := typed_as(fields[child.key].rstrip("!"), child)) is not None:
            found[child.key] = value
    missing = [at / key for key, kind in fields.items() if kind.endswith("!") and key not in found]
    for field in missing:
        field.error(f"missing or empty; give {field.key} a value")
    at.node.failed = bool(missing)
    return None if missing else found


def _unknown(key: str, fields: dict[str, str]) -> str:
    guess = did_you_mean(key, fields)
    homes = [name for name, kind in fields.items() if key in _table().get(kind.strip("[]!"), ())]
    if homes and not (guess and key.lower() in guess.lower()):
        return f"unknown key here; move it under {'containers' if 'containers' in homes else homes[0]}:"
    return f"unknown key; {guess or f'the keys here are {one_of(fields)}'}"


def _scalar(kind: str, at: Cursor) -> str | int | None:
    value = at.node.value
    if not isinstance(value, str):
        at.refuse(f"{shown(value)} is not allowed here; write one value, in quotes if it holds `: ` or is `null`")
    elif kind == "bool":
        if isinstance(meaning := _SHORT_BOOLEANS.get(value, typed(Bare(value))), bool):
            return meaning
        at.refuse(f"{shown(value)} is not a boolean; write true or false")
    elif kind in ("int", "int or str") and _WHOLE.fullmatch(value) and not _OCTAL.fullmatch(value):
        return int(value, 16 if "x" in value else 10)
    elif kind == "int":
        if octal := _OCTAL.fullmatch(value):
            return int(octal[1], 8)
        at.refuse(f"{shown(value)} is not a whole number; write one such as 2")
    elif len(value.encode()) > MAX_TEXT_BYTES:
        at.refuse(TEXT_TOO_LONG)
    else:
        return str(value)
    return None
