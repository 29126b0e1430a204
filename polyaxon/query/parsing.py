"""Parses queries, sorts and lists of columns, or raises BadQuery. docs/reference/query.md has the language."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from polyaxon.query.conditions import Condition, Equal, read_condition
from polyaxon.query.fields import ALIASES, FAMILIES, TYPES, Field, read_field
from polyaxon.query.scanning import Token, shown, split_terms
from polyaxon.spec.messages import nearest

MAX_TERMS = 30
MAX_VALUES = 500
MAX_SORT_KEYS = 5
MAX_COLUMNS = 200
# What MLflow's users write. It would be read as part of a name or a value, and silently match or sort nothing.
JOINED = re.compile(r"\s(?P<word>and|or)\s+~?(?P<field>\w++)(\.[^\s:<>=!]++)?\s*[:<>=!]", re.IGNORECASE)
DIRECTION = re.compile(r"\s(asc|desc)\Z", re.IGNORECASE)

Choices = Mapping[str, Sequence[str]]


@dataclass(frozen=True)
class Term:
    field: Field
    conditions: tuple[Condition, ...]
    """The alternatives, of which one must hold."""
    negated: bool = False


@dataclass(frozen=True)
class SortKey:
    field: Field
    descending: bool = False


@dataclass(frozen=True)
class Columns:
    fields: tuple[Field, ...] = ()
    """The chosen params and metrics. A field without a path stands for its whole family."""
    auto: bool = False


def parse_query(text: str, choices: Choices | None = None) -> list[Term]:
    """Parses a query into terms that must all hold. `choices` has all the valid values of some fields."""
    terms, values = [], 0
    for token in split_terms(text, MAX_TERMS):
        terms.append(_term(token, choices or {}))
        if (values := values + len(terms[-1].conditions)) > MAX_VALUES:
            raise token.error(f"there are too many values; write at most {MAX_VALUES} in all")
    return terms


def parse_sort(text: str) -> list[SortKey]:
    keys = []
    for token in split_terms(text, MAX_SORT_KEYS):
        descending, name = token.without("-")
        if found := DIRECTION.search(name.masked):
            meant = "-" * (found[1].lower() == "desc") + name.cut(0, found.start()).text
            raise token.error(f"a - before a field reverses it; write {shown(meant)}, or quotes around a name")
        if (field := read_field(name)).name == "tags" or field.name.startswith("build."):
            raise name.error(f"{shown(name.text)} has no order; sort by another field, such as -created_at")
        keys.append(SortKey(field, descending))
    return keys


def parse_columns(text: str) -> Columns:
    tokens = split_terms(text, MAX_COLUMNS)
    fields = dict.fromkeys(_column(token) for token in tokens if token.text != "auto")
    return Columns(tuple(fields), auto=any(token.text == "auto" for token in tokens))


def _term(token: Token, choices: Choices) -> Term:
    _refuse_joined(token)
    name, *rest = token.split(":", 1)
    if not rest:
        guess = re.sub(r"\s*(?:==?(?![<>])|(?=[<>=]))\s*", ":", token.text.replace("!=", "=~"), count=1)
        raise token.error(f"a colon is missing; write {shown(guess) if ':' in guess else 'FIELD:CONDITION'}")
    negates_field, name = name.without("~")
    negates_condition, condition = rest[0].without("~")
    field = read_field(name)
    conditions = tuple(_condition(part, field, choices.get(field.name)) for part in condition.split("|"))
    return Term(field, conditions, negates_field != negates_condition)


def _refuse_joined(token: Token) -> None:
    for found in JOINED.finditer(token.masked):
        if ALIASES.get(found["field"], found["field"]) in {*TYPES, *FAMILIES}:
            advice = "a comma in place of `and`" if found["word"].lower() == "and" else "FIELD:a|b in place of `or`"
            raise token.cut(found.start("word")).error(f"write {advice}, or quotes around text that holds it")


def _condition(token: Token, field: Field, known: Sequence[str] | None) -> Condition:
    if token.masked.startswith("~"):
        raise token.error("~ negates the whole condition; write it once, after the colon")
    condition = read_condition(token, field.type)
    if known and isinstance(condition, Equal) and condition.value not in known:
        near = nearest(token.literal, known)
        advice = f"did you mean {shown(near)}?" if near else f"write one of {', '.join(known)}"
        raise token.error(f"there is no {field.name} {shown(token.text)}; {advice}")
    return condition


def _column(token: Token) -> Field:
    head, _, rest = token.masked.partition(".")
    if rest == "*" and (family := ALIASES.get(head, head)) in FAMILIES:
        return Field(family)
    if not (field := read_field(token)).path:
        raise token.error("only params and metrics are chosen; write params.NAME, metric.NAME, min.NAME or max.NAME")
    return field
