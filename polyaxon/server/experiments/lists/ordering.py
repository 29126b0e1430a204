"""Sorts a list, and pages it by cursor. Rows that lack a value come last, in either direction."""

import base64
import json
import math
import zlib
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any, NamedTuple

from django.db.models import F, FilteredRelation, Q, QuerySet

from polyaxon.query.fields import Field, Type
from polyaxon.query.parsing import SortKey
from polyaxon.server.experiments.lists import fields
from polyaxon.server.experiments.lists.sql import ByCodePoint
from polyaxon.server.experiments.models import Experiment
from polyaxon.server.metrics.models import Summary

NEWEST_FIRST = SortKey(Field("id"), descending=True)
MAX_INDEX_SCAN = 5000
"""The most entries of a metric's index to scan for a page. Beyond that, it is quicker to filter first and sort."""

Position = Sequence[Any]
"""A row's value for each key. The last is its id."""


class BadCursor(ValueError):
    pass


class Key(NamedTuple):
    alias: str
    type: Type
    descending: bool
    may_be_null: bool = True


class Order:
    def __init__(self, experiments: QuerySet[Experiment], sort: Sequence[SortKey]) -> None:
        sort = sort or [NEWEST_FIRST]
        self._rows, self._first, self._keys = experiments, sort[0], list[Key]()
        self._stamp = zlib.crc32(repr(list(sort)).encode())
        for key in sort:
            if key.field.name == "id":
                break
            self._add(key)
        # Ties follow the first key's direction, so that one walk along an index gives both.
        last = key if key.field.name == "id" else sort[0]
        self._keys.append(Key("pk", Type.INTEGER, last.descending, may_be_null=False))

    def positions(self, limit: int | None, after: Position | None = None) -> list[Position]:
        first, *rest = self._keys
        if first.type is not Type.METRIC:
            return self._read(self._rows, self._keys, limit, after)
        # An index has those with the metric in order. Asked for in one statement with the rest, all would be sorted.
        found = []
        if not after or after[0] is not None:
            ranked = self._rows.filter(**{f"{first.alias}__isnull": False})
            if after:
                ranked = ranked.filter(**{f"{first.alias}__{'lte' if first.descending else 'gte'}": after[0]})
            keys = [first._replace(may_be_null=False), *rest]
            if limit and (end := self._end_of_scan(after)) is not None:
                near = ranked.filter(**{f"{first.alias}__{'gte' if first.descending else 'lte'}": end})
                found = self._read(near, keys, limit, after)
                return found if len(found) == limit else self._read(self._rows, self._keys, limit, after)
            found, after = self._read(ranked, keys, limit, after), None
        if len(found) == limit:
            return found
        unranked = self._rows.filter(**{f"{first.alias}__isnull": True})
        more = self._read(unranked, rest, limit and limit - len(found), after and after[1:])
        seen = {position[-1] for position in found}
        return found + [(None, *position) for position in more if position[-1] not in seen]

    def cursor_at(self, position: Position) -> str:
        return base64.urlsafe_b64encode(json.dumps([self._stamp, *position], default=str).encode()).decode()

    def position_of(self, cursor: str) -> Position:
        try:
            stamp, *values = json.loads(base64.urlsafe_b64decode(cursor))
            if stamp == self._stamp:
                return [_checked(value, key) for value, key in zip(values, self._keys, strict=True)]
        except (ValueError, TypeError, OverflowError, RecursionError):
            pass
        raise BadCursor("This cursor is not from a list with this sort.")

    def _end_of_scan(self, after: Position | None) -> float | None:
        """Returns the value MAX_INDEX_SCAN entries on, if the index serves this order and is so long."""
        field, descending = self._first.field, self._first.descending
        if field.name != "metric":
            return None
        values = Summary.objects.filter(name=field.key, last__isnull=False).values_list("last", flat=True)
        if after:
            values = values.filter(last__lte=after[0]) if descending else values.filter(last__gte=after[0])
        return next(iter(values.order_by("-last" if descending else "last")[MAX_INDEX_SCAN : MAX_INDEX_SCAN + 1]), None)

    def _add(self, key: SortKey) -> None:
        field = key.field
        values: dict[Type, Any]
        if field.type is Type.METRIC:
            joined = f"summary{len(self._keys)}"
            relation = FilteredRelation("summaries", condition=Q(summaries__name=field.key))
            self._rows = self._rows.alias(**{joined: relation})
            values = {Type.METRIC: F(f"{joined}__{fields.SUMMARY_COLUMNS[field.name]}")}
        elif field.type is Type.PARAM:
            values = {Type.PARAM: fields.param(field, "number"), Type.TEXT: ByCodePoint(fields.param(field, "text"))}
        else:
            value = fields.spellings(field)[0]
            values = {field.type: ByCodePoint(fields.unless_empty(value)) if field.type is Type.TEXT else value}
        for kind, value in values.items():
            self._keys.append(Key(f"key{len(self._keys)}", kind, key.descending))
            self._rows = self._rows.annotate(**{self._keys[-1].alias: value})

    @staticmethod
    def _read(rows: QuerySet[Experiment], keys: list[Key], limit: int | None, after: Position | None) -> list[Position]:
        order = [
            (F(key.alias).desc if key.descending else F(key.alias).asc)(nulls_last=key.may_be_null or None)
            for key in keys
        ]
        rows = rows.filter(_beyond(keys, after)) if after else rows
        return list(rows.order_by(*order).values_list(*(key.alias for key in keys))[:limit])


def _beyond(keys: list[Key], position: Position) -> Q:
    beyond, level = Q(), Q()
    for key, value in zip(keys, position, strict=True):
        missing = Q(**{f"{key.alias}__isnull": True})
        if value is not None:
            further = Q(**{f"{key.alias}__{'lt' if key.descending else 'gt'}": value})
            beyond |= level & (further | missing if key.may_be_null else further)
        level &= missing if value is None else Q(**{key.alias: value})
    return beyond


def _checked(value: Any, key: Key) -> Any:
    match key.type, value:
        case (_, None) if key.may_be_null:
            return None
        case (Type.TIME, str()):
            return datetime.fromisoformat(value).astimezone(UTC)
        case (Type.TEXT, str()) if b"\0" not in value.encode():
            return value
        case (Type.FLAG, bool()):
            return value
        case (Type.INTEGER, int() | float()) if abs(value) < 2**63:
            return int(value)
        case (Type.METRIC | Type.PARAM, int() | float()) if math.isfinite(value):
            return float(value)
    raise ValueError(value)
