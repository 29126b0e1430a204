"""Expressions that give the same answer on SQLite and on PostgreSQL, where Django's own do not.

Django takes a key of digits for an index and compares JSON of mixed types differently on each. SQLite's paths cannot
hold every key, and it may read a decimal one bit off, so there a Python function does the reading.
"""

import json
import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, Literal

from django.db.models import BooleanField, Case, FloatField, Func, JSONField, Q, TextField, When

from polyaxon.query.conditions import Like
from polyaxon.query.params import HEAD_LENGTH, LARGEST, NUMERIC_TEXT, number_in

Reading = Literal["number", "text", "json"]
Sql = tuple[str, Any]

OUTPUTS = {"number": FloatField, "text": TextField, "json": JSONField}
ON_POSTGRESQL: dict[Reading, str] = {
    "number": (
        f"CASE jsonb_typeof(@) WHEN 'number' THEN LEAST(GREATEST(@::numeric, -{LARGEST}), {LARGEST})::float8"
        f" WHEN 'string' THEN CASE WHEN @ #>> '{{}}' ~ '{NUMERIC_TEXT}' THEN (@ #>> '{{}}')::float8 END END"
    ),
    "text": "CASE WHEN jsonb_typeof(@) IN ('string', 'boolean') THEN @ #>> '{}' END",
    "json": "NULLIF(@, 'null'::jsonb)",
}


class JsonAt(Func):
    """The value at the first of the paths that exists; null if that cannot be read as asked.

    Text that spells a number is one too, since MLflow's client sends every param as text.
    """

    def __init__(self, column: str, reading: Reading, *paths: Sequence[str]) -> None:
        super().__init__(column, output_field=OUTPUTS[reading]())
        self.reading, self.paths = reading, paths

    def as_postgresql(self, compiler: Any, connection: Any, **context: Any) -> Sql:
        column, _ = compiler.compile(self.source_expressions[0])
        value = f"COALESCE({', '.join(column + ' -> %s::text' * len(path) for path in self.paths)})"
        template = ON_POSTGRESQL[self.reading]
        return template.replace("@", value), [key for path in self.paths for key in path] * template.count("@")

    def as_sqlite(self, compiler: Any, connection: Any, **context: Any) -> Sql:
        connection.ensure_connection()
        if getattr(connection, "has_json_at", None) is not connection.connection:
            connection.connection.create_function("json_at", 3, _json_at, deterministic=True)
            connection.has_json_at = connection.connection
        column, _ = compiler.compile(self.source_expressions[0])
        return f"json_at({column}, %s, %s)", [self.reading, json.dumps(self.paths)]


class AnyMatches(Func):
    """Whether a JSON list holds a text that the pattern matches."""

    def __init__(self, column: str, pattern: str) -> None:
        super().__init__(column, output_field=BooleanField())
        self.pattern = pattern

    def as_postgresql(self, compiler: Any, connection: Any, **context: Any) -> Sql:
        column, _ = compiler.compile(self.source_expressions[0])
        return f"EXISTS (SELECT FROM jsonb_array_elements_text({column}) WHERE value ~ %s)", [self.pattern]

    def as_sqlite(self, compiler: Any, connection: Any, **context: Any) -> Sql:
        column, _ = compiler.compile(self.source_expressions[0])
        return f"EXISTS (SELECT 1 FROM json_each({column}) WHERE value REGEXP %s)", [self.pattern]


class ByCodePoint(Func):
    """Text in an order that no locale changes. Only its start counts, so that it fits into a cursor."""

    template = f"SUBSTR(%(expressions)s, 1, {HEAD_LENGTH})"
    output_field = TextField()

    def as_postgresql(self, compiler: Any, connection: Any, **context: Any) -> Sql:
        return self.as_sql(compiler, connection, template=f'({self.template} COLLATE "C")')


def likely(condition: Q) -> Q:
    """Hides a condition from PostgreSQL's planner, which would expect no row of it and not walk the order's index."""
    return Q(Case(When(condition, then=True), default=False))


def pattern_of(wanted: str | Like) -> str:
    """Returns a regular expression for the text. It spells out both cases, since LIKE's depend on the locale."""
    if isinstance(wanted, str):
        return rf"\A{re.escape(wanted)}\Z"
    letters = "".join(map(_either_case, wanted.text))
    return ("" if wanted.open_start else r"\A") + letters + ("" if wanted.open_end else r"\Z")


def cases_of(letter: str) -> str:
    """Returns the letter in each of its cases."""
    return "".join(sorted({case for case in (letter, letter.lower(), letter.upper()) if len(case) == 1}))


def _either_case(letter: str) -> str:
    return f"[{cases}]" if len(cases := cases_of(letter)) > 1 else re.escape(letter)


_loaded = lru_cache(maxsize=8)(json.loads)  # a row is read once for each term and column


def _json_at(document: str | None, reading: Reading, paths: str) -> float | str | None:
    value = _first_found(_loaded(document or "null"), _loaded(paths))
    if value is None:
        return None
    if reading == "json":
        return json.dumps(value)
    if reading == "text":
        return json.dumps(value) if isinstance(value, bool) else value if isinstance(value, str) else None
    return number_in(value)


def _first_found(document: Any, paths: list[list[str]]) -> Any:
    for path in paths:
        value = document
        try:
            for key in path:
                value = value[key]
        except (KeyError, TypeError):
            continue
        return value
    return None
