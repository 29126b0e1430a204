"""Reads a page of sorted runs along an index, so that its cost does not grow with the number of runs."""

import math
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any, NamedTuple
from uuid import UUID

from django.db.models import F, FilteredRelation, Q, QuerySet

from polyaxon.query.fields import Type
from polyaxon.query.params import HEAD_LENGTH
from polyaxon.server.experiments.lists.filtering import narrowed
from polyaxon.server.experiments.lists.sql import likely
from polyaxon.server.experiments.models import Experiment

Position = Sequence[Any]
"""A row's value for each key. The last key is unique."""


class Key(NamedTuple):
    """An annotation to sort by. Rows without a value come last, in either direction."""

    alias: str
    type: Type | type[UUID]
    descending: bool
    may_be_null: bool = True


class Stretch(NamedTuple):
    """The rows that have a value for one of the first keys, such as those whose param is a number."""

    alias: str
    """An annotation that equals the key in these rows, and is a plain column of a joined table."""
    entries: QuerySet[Any]
    """That table's entries, of all runs, as an index finds them."""
    column: str = ""
    """The column in whose order the index has them, if it has them in order."""
    has_tail: bool = False
    """Whether the key is the start of a text, and the next key the rest of it."""


class Sorting:
    """Collects the keys of an order, and annotates the rows with them."""

    def __init__(self, rows: QuerySet[Experiment]) -> None:
        self.rows, self.keys = rows, list[Key]()

    def join(self, relation: str, **wanted: Any) -> str:
        """Joins the one related row with these values, where a run has it, and returns its alias."""
        condition = Q(**{f"{relation}__{column}": value for column, value in wanted.items()})
        alias = f"{relation}{len(self.keys)}"
        self.rows = self.rows.alias(**{alias: FilteredRelation(relation, condition=condition)})
        return alias

    def add(self, value: Any, kind: Type | type[UUID], descending: bool, *, may_be_null: bool = True) -> str:
        self.keys.append(Key(alias := f"key{len(self.keys)}", kind, descending, may_be_null))
        self.rows = self.rows.annotate(**{alias: value})
        return alias

    def keyset(self, stretches: Sequence[Stretch], *, newest_first: bool = False) -> "Keyset":
        """Returns the order, in which the id decides last."""
        return Keyset(self.rows, [*self.keys, Key("pk", Type.INTEGER, newest_first, may_be_null=False)], stretches)


class Keyset:
    def __init__(self, rows: QuerySet[Experiment], keys: Sequence[Key], stretches: Sequence[Stretch] = ()) -> None:
        """The stretches stand for as many of the first keys, of which no row may have more than one."""
        self._rows, self._keys, self._stretches = rows, keys, stretches
        self._leading, self._rest = keys[: len(stretches)], keys[len(stretches) :]

    def positions(self, limit: int | None, after: Position | None, scan: int) -> list[Position]:
        """Returns the next rows. Once `scan` entries of an index have not filled the page, it sorts all that match."""
        if not (self._stretches and limit):
            return _read(self._rows, self._keys, limit, after)
        # Asked for in one statement with the rows that lack the value, all would be sorted.
        found, start, count = list[Position](), after, len(self._stretches)
        for number in range(count):
            if start and start[number] is None:
                continue
            part = self._walk(number, limit - len(found), start and (start[number], *start[count:]), scan)
            if part is None:
                return _read(self._rows, self._keys, limit, after)
            found += [(*[None] * number, value, *[None] * (count - number - 1), *rest) for value, *rest in part]
            if len(found) == limit:
                break
            start = None
        else:
            lacking = self._rows.filter(likely(Q(**{f"{key.alias}__isnull": True for key in self._leading})))
            more = _read(lacking, self._rest, limit - len(found), start and start[count:])
            found += [(*[None] * count, *position) for position in more]
        has_doubles = len({position[-1] for position in found}) < len(found)  # a value changed between two queries
        return _read(self._rows, self._keys, limit, after) if has_doubles else found

    def checked(self, values: Sequence[Any]) -> Position:
        """Returns the position that came back from a client as JSON. Raises ValueError."""
        try:
            return [_checked(value, key) for value, key in zip(values, self._keys, strict=True)]
        except OverflowError as error:
            raise ValueError(values) from error

    def _walk(self, number: int, limit: int, after: Position | None, scan: int) -> list[Position] | None:
        """Returns the next rows of a stretch, or None if they lie too far along its index."""
        (alias, entries, column, has_tail), key = self._stretches[number], self._keys[number]
        keys = [key._replace(alias=alias, may_be_null=False), *self._rest]
        since, before = ("lte", "gt") if key.descending else ("gte", "lt")
        rows = self._rows.filter(**{f"{alias}__isnull": False, f"{key.alias}__isnull": False})
        rows = rows.filter(**{f"{alias}__{since}": after[0]}) if after else rows
        if not column:
            return _read(narrowed(rows, [entries.values_list("experiment")]), keys, limit, after)
        ahead = entries.filter(**{f"{column}__{since}": after[0]} if after else {f"{column}__isnull": False})
        ahead = ahead.order_by(f"-{column}" if key.descending else column).values_list(column, flat=True)
        if (end := next(iter(ahead[scan : scan + 1]), None)) is None:
            first = next(iter(ahead[:1]), None)  # without a bound, SQLite would not start from the index
            return [] if first is None else _read(rows.filter(**{f"{alias}__{since}": first}), keys, limit, after)
        found = _read(rows.filter(**{f"{alias}__{before}": end}), keys, limit, after)
        if len(found) < limit:
            # Any number of runs may share the last value. On their own, they can follow the next key's index.
            tail = [""] if has_tail and len(end) < HEAD_LENGTH else []
            start = after[1 + len(tail) :] if after and after[0] == end else None
            tied = _read(rows.filter(**{alias: end}), self._rest[len(tail) :], limit - len(found), start)
            found += [(end, *tail, *position) for position in tied]
        return found if len(found) == limit else None


def _read(rows: QuerySet[Experiment], keys: Sequence[Key], limit: int | None, after: Position | None) -> list[Position]:
    order = [
        (F(key.alias).desc if key.descending else F(key.alias).asc)(nulls_last=key.may_be_null or None) for key in keys
    ]
    rows = rows.filter(_beyond(keys, after)) if after else rows
    return list(rows.order_by(*order).values_list(*(key.alias for key in keys))[:limit])


def _beyond(keys: Sequence[Key], position: Position) -> Q:
    beyond, level = Q(), Q()
    for key, value in zip(keys, position, strict=True):
        missing = Q(**{f"{key.alias}__isnull": True})
        if value is not None:
            further = Q(**{f"{key.alias}__{'lt' if key.descending else 'gt'}": value})
            beyond |= level & (further | missing if key.may_be_null else further)
        level &= missing if value is None else Q(**{key.alias: value})
    if keys[1:] and not keys[0].may_be_null:  # an index can start at this bound, which no database finds in the ORs
        beyond &= Q(**{f"{keys[0].alias}__{'lte' if keys[0].descending else 'gte'}": position[0]})
    return beyond


def _checked(value: Any, key: Key) -> Any:
    match key.type, value:
        case (_, None) if key.may_be_null:
            return None
        case (_, str()) if key.type is UUID:
            return UUID(value)
        case (Type.TIME, str()):
            return datetime.fromisoformat(value).astimezone(UTC)
        case (Type.TEXT, str()) if b"\0" not in value.encode():
            return value
        case (Type.FLAG, bool()):
            return value
        case (Type.INTEGER, int() | float()) if abs(value) < 2**63:
            return int(value)
        case (Type.METRIC | Type.PARAM, int() | float()) if not math.isnan(value):
            return float(value)
    raise ValueError(value)
