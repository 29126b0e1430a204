"""Nested params as flat columns."""

from collections.abc import Mapping
from typing import Any

from polyaxon.spec.search import OPTION


def flat(params: Mapping[str, Any], under: str = "") -> dict[str, Any]:
    """With dotted names. A choice that has axes of its own stands for its chosen option."""
    found: dict[str, Any] = {}
    for key, value in params.items():
        name = under if key == OPTION and under else f"{under}.{key}" if under else key
        found |= flat(value, name) if isinstance(value, dict) and value else {name: value}
    return found
