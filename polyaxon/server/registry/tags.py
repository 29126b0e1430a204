"""Reads and writes the tags of models and versions, and the params of logged models."""

from collections.abc import Mapping
from typing import Any

from polyaxon.server.core.errors import Refused
from polyaxon.server.registry import validation


def as_dict(related: Any) -> dict[str, str]:
    """Returns `model.tags`, or the like, by key. It uses what was prefetched."""
    return dict(sorted((row.key, row.value) for row in related.all()))


def store(related: Any, changes: Mapping[str, str | None], what: str = "tag", most: int = validation.MAX_TAGS) -> None:
    """Sets each key of `model.tags`, or the like, and deletes those whose value is None. Call it in a transaction."""
    validation.check_pairs(new := {key: value for key, value in changes.items() if value is not None}, what)
    if gone := changes.keys() - new.keys():
        related.filter(key__in=gone).delete()
    if new:
        rows = [related.model(owner=related.instance, key=key, value=value) for key, value in new.items()]
        related.model.objects.bulk_create(
            rows[: most + 1], 300, update_conflicts=True, unique_fields=["owner", "key"], update_fields=["value"]
        )
        if related.model.objects.filter(owner=related.instance).count() > most:
            raise Refused(f"A model has at most {most:,} {what}s.")
