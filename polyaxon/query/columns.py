"""Names the columns of a list. Each value within a nested param is a column of its own."""

from collections.abc import Mapping
from typing import Any

from polyaxon.query.fields import MAX_PARAM_DEPTH, Field
from polyaxon.query.scanning import quoted

RESULT = "^(val|eval|test)|loss|acc|score"
"""The pattern of the metrics that are shown before the likes of `epoch` and `grad_norm`, if as many runs have them."""


def leaves(params: Mapping[str, Any]) -> dict[str, Any]:
    """Returns the values by dotted name, with each map's members in its place. Of two, the less nested has a name."""
    found: dict[str, Any] = {}
    maps = [("", params)]
    for prefix, members in maps:
        for key, value in members.items():
            if isinstance(value, Mapping) and value:
                maps.append((f"{prefix}{key}.", value))
            else:
                found.setdefault(prefix + key, value)
    return found


def column_named(family: str, name: str) -> Field:
    """Returns the field of a metric's name or of a param's dotted name."""
    return Field(family, tuple(name.split(".", MAX_PARAM_DEPTH - 1)) if family == "params" else (name,))


def as_written(field: Field) -> str:
    """Returns a field's name in the query language."""
    return ".".join([field.name, *map(quoted, field.path)])
