"""Turns one of MLflow's comparisons into a condition that holds alike on SQLite and on PostgreSQL."""

import math
from typing import Any

from django.db.models import BooleanField, F, Func, Q, lookups

from polyaxon.query.mlflow.parsing import Comparison
from polyaxon.server.experiments.lists.sql import Sql, cases_of
from polyaxon.server.integrations.mlflow.messages import from_milliseconds

LOOKUPS = {
    "=": lookups.Exact,
    "<": lookups.LessThan,
    "<=": lookups.LessThanOrEqual,
    ">": lookups.GreaterThan,
    ">=": lookups.GreaterThanOrEqual,
    "IN": lookups.In,
}
NEGATIONS = {"!=": "=", "NOT IN": "IN"}
GLOB_SIGNS = {"%": "*", "_": "?", "*": "[*]", "?": "[?]", "[": "[[]"}
EARLIEST, LATEST = -6 * 10**13, 25 * 10**13
"""Milliseconds since 1970, just within the years that a `datetime` can have."""


def holds(column: Any, comparison: Comparison) -> Q:
    """Returns the condition on a column or an expression. A null satisfies nothing but IS NULL, not even `!=`."""
    value, operator = F(column) if isinstance(column, str) else column, comparison.operator
    if operator.endswith("NULL"):
        return Q(lookups.IsNull(value, operator == "IS NULL"))
    if operator.endswith("LIKE"):
        return Q(Like(value, comparison.value, ignores_case=operator == "ILIKE"))
    found = Q(LOOKUPS[NEGATIONS.get(operator, operator)](value, comparison.value))
    return ~found if operator in NEGATIONS else found


def holds_for_time(column: Any, comparison: Comparison) -> Q:
    """Compares a time as MLflow shows it, in whole milliseconds, and still lets an index of the column serve."""
    value, wanted = F(column) if isinstance(column, str) else column, min(max(comparison.value, EARLIEST), LATEST)
    start, end = from_milliseconds(math.ceil(wanted)), from_milliseconds(math.floor(wanted) + 1)
    before, since = Q(lookups.LessThan(value, start)), Q(lookups.GreaterThanOrEqual(value, start))
    until, after = Q(lookups.LessThan(value, end)), Q(lookups.GreaterThanOrEqual(value, end))
    conditions = {"<": before, ">=": since, "<=": until, ">": after, "=": since & until, "!=": before | after}
    return conditions[comparison.operator]


class Like(Func):
    """SQL's LIKE with no escape character. Django has none, and each database treats case in its own way."""

    output_field = BooleanField()

    def __init__(self, value: Any, pattern: str, *, ignores_case: bool) -> None:
        super().__init__(value)
        self.pattern = pattern
        self.cases = {letter: cases_of(letter) if ignores_case else letter for letter in pattern}

    def as_postgresql(self, compiler: Any, connection: Any, **context: Any) -> Sql:
        value, params = compiler.compile(self.source_expressions[0])
        folded = {other: cases[0] for cases in self.cases.values() for other in cases[1:]}
        if folded:
            value, params = f"translate({value}, %s, %s)", [*params, "".join(folded), "".join(folded.values())]
        return f"({value} LIKE %s ESCAPE '')", [*params, self.pattern.translate(str.maketrans(folded))]

    def as_sqlite(self, compiler: Any, connection: Any, **context: Any) -> Sql:
        value, params = compiler.compile(self.source_expressions[0])
        signs = {letter: f"[{cases}]" for letter, cases in self.cases.items() if cases[1:]} | GLOB_SIGNS
        return f"({value} GLOB %s)", [*params, self.pattern.translate(str.maketrans(signs))]


class InCodePointOrder(Func):
    """Text in an order that no locale changes."""

    template = "%(expressions)s"

    def as_postgresql(self, compiler: Any, connection: Any, **context: Any) -> Sql:
        return self.as_sql(compiler, connection, template='(%(expressions)s COLLATE "C")')
