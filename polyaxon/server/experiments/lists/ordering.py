"""Sorts a list, and pages it by cursor. Rows that lack a value come last, in either direction."""

import base64
import json
import zlib
from collections.abc import Sequence

from django.db.models import Case, F, Q, QuerySet, When

from polyaxon.query.fields import Field, Type
from polyaxon.query.params import ParamType
from polyaxon.query.parsing import SortKey
from polyaxon.server.accounts.models import User
from polyaxon.server.experiments.lists import fields
from polyaxon.server.experiments.lists.keyset import Position, Sorting, Stretch
from polyaxon.server.experiments.lists.sql import ByCodePoint
from polyaxon.server.experiments.models import Experiment, Param
from polyaxon.server.metrics.models import Summary

NEWEST_FIRST = SortKey(Field("id"), descending=True)
MAX_INDEX_SCAN = 5000
"""The most entries of an index to scan for 100 rows. Beyond that, it is quicker to filter first and sort."""


class BadCursor(ValueError):
    pass


class Order:
    def __init__(self, experiments: QuerySet[Experiment], sort: Sequence[SortKey], user: User | None) -> None:
        sort = sort or [NEWEST_FIRST]
        sorting, stretches = Sorting(experiments), list[list[Stretch]]()
        self._stamp = zlib.crc32(repr(list(sort)).encode())
        for key in sort:
            if key.field.name == "id":
                break
            stretches.append(_add(sorting, key, user))
        # Ties follow the first key's direction, so that one walk along an index gives both.
        last = key if key.field.name == "id" else sort[0]
        self._keyset = sorting.keyset(stretches[0] if stretches else (), newest_first=last.descending)

    def positions(self, limit: int | None, after: Position | None = None) -> list[Position]:
        """Returns the rows' values for each key, the last of which is the id."""
        return self._keyset.positions(limit, after, scan_for(limit or 1))

    def cursor_at(self, position: Position) -> str:
        return base64.urlsafe_b64encode(json.dumps([self._stamp, *position], default=str).encode()).decode()

    def position_of(self, cursor: str) -> Position:
        try:
            stamp, *values = json.loads(base64.urlsafe_b64decode(cursor))
            if stamp == self._stamp:
                return self._keyset.checked(values)
        except (ValueError, TypeError, RecursionError):
            pass
        raise BadCursor("This cursor is not from a list with this sort.")


def scan_for(rows: int) -> int:
    return MAX_INDEX_SCAN * max(1, rows // 100)


def _add(sorting: Sorting, key: SortKey, user: User | None) -> list[Stretch]:
    field = key.field
    if field.type is Type.METRIC:
        joined, column = sorting.join("summaries", name=field.key), fields.SUMMARY_COLUMNS[field.name]
        alias = sorting.add(F(f"{joined}__{column}"), Type.METRIC, key.descending)
        return [Stretch(alias, Summary.objects.filter(name=field.key), column if column == "last" else "")]
    if field.type is Type.PARAM:
        return _add_param(sorting, key)
    value = fields.spellings(field, user)[0]
    sorting.add(
        ByCodePoint(fields.unless_empty(value)) if field.type is Type.TEXT else value, field.type, key.descending
    )
    return []


def _add_param(sorting: Sorting, key: SortKey) -> list[Stretch]:
    joined = sorting.join("indexed_params", **fields.naming(key.field))
    is_text = Q(**{f"{joined}__number__isnull": True, f"{joined}__type__in": (ParamType.TEXT, ParamType.FLAG)})
    number = sorting.add(F(f"{joined}__number"), Type.PARAM, key.descending)
    sorting.add(Case(When(is_text, then=f"{joined}__text")), Type.TEXT, key.descending)
    sorting.rows = sorting.rows.annotate(**{f"{joined}_text": F(f"{joined}__text")})
    index = Param.objects.filter(name=key.field.key)
    return [Stretch(number, index, "number"), Stretch(f"{joined}_text", index, "text")]
