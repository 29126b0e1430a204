"""Queries that are built once, for the paths that every request, batch of points and change of status takes.

Django spends several times as long on building a query as the database does on running it.
"""

import copy
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property, lru_cache
from typing import Any, Generic, ParamSpec, TypeVar
from uuid import UUID

from django.core.exceptions import EmptyResultSet
from django.db import DEFAULT_DB_ALIAS, connection, connections
from django.db.models import DateTimeField, Expression, Field, Model, QuerySet, UUIDField
from django.db.transaction import TransactionManagementError

Arguments = ParamSpec("Arguments")
Row = TypeVar("Row")
Sql = tuple[str, Sequence[Any]]

SHAPES_KEPT = 256
STORED_AS: "dict[type, Field[Any, Any]]" = {datetime: DateTimeField(), UUID: UUIDField()}


def prepared(build: Callable[Arguments, "QuerySet[Any, Row]"]) -> Callable[Arguments, "Rows[Row]"]:
    """Positional arguments are values to compare with: numbers, texts, times, UUIDs, or lists of them for `__in`.

    `build` sees only stand-ins for those. It is called again for each new set of keyword arguments, so whatever else
    shapes the query must be one of them. An empty list matches nothing, also under `exclude`.
    """

    @lru_cache(SHAPES_KEPT)
    def statement(count: int, **shape: Any) -> Statement:
        return Statement(build(*map(Slot, range(count)), **shape))  # type: ignore[arg-type]

    return lambda *values, **shape: Rows(statement(len(values), **shape), values)


class Slot(Expression):
    def __init__(self, position: int) -> None:
        super().__init__(Field())
        self.position = position

    def as_sql(self, compiler: Any, connection: Any) -> tuple[str, tuple[Any, ...]]:
        return "%s", (self,)


class Statement:
    def __init__(self, queryset: "QuerySet[Any, Any]") -> None:
        self.queryset = queryset

    @cached_property
    def select(self) -> tuple[Any, Sql]:
        """With its compiler, which has learnt how to read the rows."""
        compiler = self.queryset.query.clone().get_compiler(DEFAULT_DB_ALIAS)
        return compiler, compiler.as_sql()

    @cached_property
    def where(self) -> Sql:
        query = self.queryset.query
        sql: Sql = query.get_compiler(DEFAULT_DB_ALIAS).compile(query.where)
        return sql


@dataclass(frozen=True)
class Rows(Generic[Row]):
    """Each use asks the database anew."""

    _statement: Statement
    _values: Sequence[Any]

    def __iter__(self) -> Iterator[Row]:
        try:
            kept, sql = self._statement.select
        except EmptyResultSet:
            return iter(())
        if kept.query.select_for_update and not connection.in_atomic_block:
            raise TransactionManagementError("A row can be locked only in a transaction.")
        compiler, queryset = copy.copy(kept), self._statement.queryset.all()
        compiler.connection, compiler.as_sql = connections[DEFAULT_DB_ALIAS], lambda: self._filled(*sql)
        vars(queryset.query)["get_compiler"] = lambda *args, **kwargs: compiler
        return iter(queryset)

    def __bool__(self) -> bool:
        return any(True for _ in self)

    def first(self) -> Row | None:
        return next(iter(self), None)

    def update(self, **changes: Any) -> int:
        """For a query without joins, and values that are no expressions. Gives the number of rows."""
        meta, (where, params) = self._statement.queryset.model._meta, self._filled(*self._statement.where)
        fields = {meta.get_field(name): value for name, value in changes.items()}
        columns = ", ".join(f'"{field.column}" = %s' for field in fields)
        values = [field.get_db_prep_save(value, connection) for field, value in fields.items()]
        with connection.cursor() as cursor:
            cursor.execute(f"UPDATE {meta.db_table} SET {columns} WHERE {where}", [*values, *params])
            return int(cursor.rowcount)

    def _filled(self, sql: str, params: Sequence[Any]) -> Sql:
        given = [_for_the_database(self._values[p.position]) if isinstance(p, Slot) else [p] for p in params]
        marks = tuple(", ".join(["%s"] * len(values)) for values in given)
        return sql.replace("%%", "%%%%") % marks, [value for values in given for value in values]


def save_fields(row: Model, *fields: str) -> None:
    """As `row.save(update_fields=fields)`, for a model with no `save` of its own."""
    if fields and not with_key(row.pk, model=type(row)).update(**{name: getattr(row, name) for name in fields}):
        raise row.DoesNotExist  # type: ignore[attr-defined]


def refresh_fields(row: Model, *fields: str) -> None:
    """As `row.refresh_from_db(fields=fields)`, for fields that are no relations."""
    if not (stored := with_key(row.pk, model=type(row), only=fields).first()):
        raise row.DoesNotExist  # type: ignore[attr-defined]
    for name in fields:
        setattr(row, name, getattr(stored, name))


@prepared
def with_key(pk: int, *, model: type[Model], only: tuple[str, ...] = ()) -> QuerySet[Any]:
    row = model._default_manager.filter(pk=pk)
    return row.only(*only) if only else row


def _for_the_database(given: Any) -> list[Any]:
    if not isinstance(given, list | int | float | str | datetime | UUID):
        raise TypeError(f"A prepared query cannot compare with {given!r}.")
    values = (given or [None]) if isinstance(given, list) else [given]  # nothing is `IN (NULL)`
    field = STORED_AS.get(type(values[0]))
    return [field.get_db_prep_value(value, connection) for value in values] if field else values
