"""Turns a query's terms into filters of the ORM."""

from collections.abc import Iterable, Sequence
from functools import reduce
from operator import or_
from typing import Any, TypeAlias

from django.db.models import BooleanField, Case, Exists, ExpressionWrapper, OuterRef, Q, QuerySet, When
from django.db.models.functions import Concat

from polyaxon.query.conditions import FLAGS, Bounds, Condition, Equal, Like, Present
from polyaxon.query.fields import Type
from polyaxon.query.params import HEAD_LENGTH, ParamType
from polyaxon.query.parsing import Term
from polyaxon.server.accounts.models import User
from polyaxon.server.experiments.lists import fields
from polyaxon.server.experiments.lists.sql import AnyMatches, pattern_of
from polyaxon.server.experiments.models import Dependency, Experiment, Param, Purpose
from polyaxon.server.metrics.models import Summary

MAX_CHAIN = 50
MAX_CANDIDATES = 2000
"""Up to so many runs, it is quicker to fetch them by id and sort them than to look for them along a sort's index."""

Candidates: TypeAlias = "QuerySet[Any, tuple[int]] | None"
"""Ids that an index alone can find, among which are those of all the runs that satisfy a condition."""


def matching(experiments: QuerySet[Experiment], terms: Sequence[Term], user: User | None) -> QuerySet[Experiment]:
    for number, term in enumerate(terms):
        if related := _in_related_rows(term, user):
            experiments = experiments.filter(~related if term.negated else related)
            continue
        aliases, condition = _in_own_row(term, f"term{number}", user)
        if term.negated:  # CASE makes a null false, so that negation includes it
            condition = Q(Case(When(condition, then=False), default=True))
        experiments = experiments.alias(**aliases).filter(condition)
    entries = (_index_entries(term) for term in terms if not term.negated)
    return narrowed(experiments, (rows.values_list("experiment") for rows in entries if rows is not None))


def narrowed(experiments: QuerySet[Experiment], candidates: Iterable[Candidates]) -> QuerySet[Experiment]:
    return experiments if (ids := few_of(candidates)) is None else experiments.filter(pk__in=ids)


def few_of(candidates: Iterable[Candidates]) -> list[int] | None:
    """Returns the ids of the first set of candidates that is small, if one is.

    No planner can tell which that is: SQLite has no statistics, and PostgreSQL's do not relate a name to its values.
    """
    for found in candidates:
        if found is not None and len(ids := [pk for (pk,) in found[: MAX_CANDIDATES + 1]]) <= MAX_CANDIDATES:
            return ids
    return None


def _index_entries(term: Term) -> QuerySet[Any] | None:
    field, conditions = term.field, term.conditions
    if field.type is Type.METRIC:
        summaries = Summary.objects.filter(name=field.key)
        return summaries.filter(_any_holds("last", conditions, field.type)) if field.name == "metric" else summaries
    if field.type is not Type.PARAM:
        return None
    params, texts = Param.objects.filter(name=field.key), _exact_texts(conditions)
    if len(texts) == len(conditions):
        return params.filter(text__in=[head for text in texts for head in (text[:HEAD_LENGTH], *_as_flag(text))])
    if len(_numeric(conditions)) == len(conditions):
        return params.filter(_any_holds("number", conditions, field.type))
    return params


def _in_related_rows(term: Term, user: User | None) -> Exists | None:
    field = term.field
    if field.type is Type.METRIC:
        summaries = Summary.objects.filter(experiment=OuterRef("pk"), name=field.key)
        return Exists(summaries.filter(_any_holds(fields.SUMMARY_COLUMNS[field.name], term.conditions, field.type)))
    if field.type is Type.PARAM:
        params = Param.objects.filter(experiment=OuterRef("pk"), **fields.naming(field))
        return Exists(params.alias(whole=Concat("text", "rest")).filter(_param_matches(term.conditions)))
    if field.name.startswith("build."):
        builds = Dependency.objects.filter(experiment=OuterRef("pk"), purpose=Purpose.IMAGE)
        builds = builds if field.name == "build.id" else builds.filter(fields.is_visible("upstream", user))
        return Exists(
            builds.filter(_any_holds(field.name.replace("build.", "upstream__"), term.conditions, field.type))
        )
    return None


def _in_own_row(term: Term, alias: str, user: User | None) -> tuple[dict[str, Any], Q]:
    field = term.field
    if field.name == "tags":
        return {}, _either(Q(AnyMatches("tags", _tag_pattern(condition))) for condition in term.conditions)
    aliases = {f"{alias}_{number}": value for number, value in enumerate(fields.spellings(field, user))}
    return aliases, _either(_any_holds(name, term.conditions, field.type) for name in aliases)


def _param_matches(conditions: Sequence[Condition]) -> Q:
    if Present() in conditions:
        return ~Q(type=ParamType.NULL)
    found = [_any_holds("number", _numeric(conditions), Type.PARAM)]
    if texts := _exact_texts(conditions):
        # PostgreSQL has statistics only of the plain column, which holds all of a short text.
        is_whole = Q(whole__in=texts) if max(map(len, texts)) >= HEAD_LENGTH else Q()
        found.append(Q(is_whole, type=ParamType.TEXT, text__in=[text[:HEAD_LENGTH] for text in texts]))
        found.append(Q(type=ParamType.FLAG, text__in=[flag for text in texts for flag in _as_flag(text)]))
    if patterns := [condition for condition in conditions if isinstance(condition, Like)]:
        found.append(Q(type__in=(ParamType.TEXT, ParamType.FLAG)) & _any_holds("whole", patterns, Type.PARAM))
    return _either(found)


def _exact_texts(conditions: Sequence[Condition]) -> list[str]:
    return [one.value for one in conditions if isinstance(one, Equal) and isinstance(one.value, str)]


def _numeric(conditions: Sequence[Condition]) -> list[Condition]:
    return [
        one for one in conditions if isinstance(one, Bounds) or (isinstance(one, Equal) and not _exact_texts([one]))
    ]


def _as_flag(text: str) -> list[str]:
    """Returns how the index spells the flag that JSON spells so, if there is one."""
    return [str(FLAGS[text])] if text in FLAGS else []


def _tag_pattern(condition: Condition) -> str:
    match condition:
        case Equal(str(wanted)) | (Like() as wanted):
            return pattern_of(wanted)
        case _:
            return ""


def _any_holds(column: str, conditions: Sequence[Condition], kind: Type) -> Q:
    def lookups(**wanted: object) -> Q:
        return Q(**{f"{column}__{lookup}": value for lookup, value in wanted.items() if value is not None})

    values = [condition.value for condition in conditions if isinstance(condition, Equal)]
    found = [lookups(**{"in": values})] if values else []
    for condition in conditions:
        match condition:
            case Like():
                found.append(lookups(regex=pattern_of(condition)))
            case Bounds():
                found.append(lookups(**vars(condition)))
            case Present():
                found.append(lookups(gt="") if kind is Type.TEXT else lookups(isnull=False))
    return _either(found)


def _either(conditions: Iterable[Q]) -> Q:
    """Joins them in groups, since SQLite refuses a chain of hundreds as too deep."""
    found = [condition for condition in conditions if condition]
    if len(found) > MAX_CHAIN:
        groups = (_either(found[start : start + MAX_CHAIN]) for start in range(0, len(found), MAX_CHAIN))
        found = [Q(ExpressionWrapper(group, BooleanField())) for group in groups]
    return reduce(or_, found, Q())
