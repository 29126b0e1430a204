"""Turns a query's terms into filters of the ORM."""

from collections.abc import Iterable, Sequence
from functools import reduce
from operator import or_
from typing import Any

from django.db.models import Case, Exists, OuterRef, Q, QuerySet, When

from polyaxon.query.conditions import Bounds, Condition, Equal, Like, Present
from polyaxon.query.fields import Type
from polyaxon.query.parsing import Term
from polyaxon.server.experiments.lists import fields
from polyaxon.server.experiments.lists.sql import AnyMatches, Reading, pattern_of
from polyaxon.server.experiments.models import Dependency, Experiment, Purpose
from polyaxon.server.metrics.models import Summary


def matching(experiments: QuerySet[Experiment], terms: Sequence[Term]) -> QuerySet[Experiment]:
    for number, term in enumerate(terms):
        if related := _in_related_rows(term):
            experiments = experiments.filter(~related if term.negated else related)
            continue
        aliases, condition = _in_own_row(term, f"term{number}")
        experiments = experiments.alias(**aliases)
        # CASE makes a null false, so that negation includes it. It also keeps PostgreSQL, which has no statistics on
        # params, from guessing that few match and starting parallel workers, which cost more than the whole page.
        if term.negated or term.field.type is Type.PARAM:
            condition = Q(Case(When(condition, then=not term.negated), default=term.negated))
        experiments = experiments.filter(condition)
    return experiments


def _in_related_rows(term: Term) -> Exists | None:
    field = term.field
    if field.type is Type.METRIC:
        summaries = Summary.objects.filter(experiment=OuterRef("pk"), name=field.key)
        return Exists(summaries.filter(_any_holds(fields.SUMMARY_COLUMNS[field.name], term.conditions, field.type)))
    if field.name.startswith("build."):
        builds = Dependency.objects.filter(experiment=OuterRef("pk"), purpose=Purpose.IMAGE)
        return Exists(
            builds.filter(_any_holds(field.name.replace("build.", "upstream__"), term.conditions, field.type))
        )
    return None


def _in_own_row(term: Term, alias: str) -> tuple[dict[str, Any], Q]:
    field = term.field
    if field.name == "tags":
        return {}, _either(Q(AnyMatches("tags", _tag_pattern(condition))) for condition in term.conditions)
    if field.type is not Type.PARAM:
        aliases = {f"{alias}_{number}": value for number, value in enumerate(fields.spellings(field))}
        return aliases, _either(_any_holds(name, term.conditions, field.type) for name in aliases)
    aliases, wanted = {}, dict[str, list[Condition]]()
    for condition in term.conditions:
        reading = _reading_for(condition)
        aliases[f"{alias}_{reading}"] = fields.param(field, reading)
        wanted.setdefault(f"{alias}_{reading}", []).append(condition)
    return aliases, _either(_any_holds(name, conditions, field.type) for name, conditions in wanted.items())


def _reading_for(condition: Condition) -> Reading:
    match condition:
        case Present():
            return "json"
        case Like() | Equal(str()):
            return "text"
        case _:
            return "number"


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
    return reduce(or_, conditions, Q())
