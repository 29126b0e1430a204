"""Turns each comparison of a search for runs into a condition, and names the index that can answer it."""

import re
from typing import Any, NamedTuple

from django.db.models import Exists, OuterRef, Q, QuerySet
from django.db.models.functions import Concat
from django.db.models.lookups import Exact, IsNull

from polyaxon.lifecycle.statuses import Status
from polyaxon.query.mlflow.grammars import Family
from polyaxon.query.mlflow.parsing import Comparison
from polyaxon.query.params import HEAD_LENGTH
from polyaxon.server.core.ids import ID
from polyaxon.server.experiments.lists.filtering import Candidates
from polyaxon.server.experiments.lists.sql import ByCodePoint, likely
from polyaxon.server.experiments.models import Experiment, Param
from polyaxon.server.integrations.mlflow import runs
from polyaxon.server.integrations.mlflow.models import DatasetInput, Record, Tag
from polyaxon.server.integrations.mlflow.search import run_fields
from polyaxon.server.integrations.mlflow.search.comparing import holds, holds_for_time
from polyaxon.server.metrics.models import Summary

CONTEXT_TAG = "mlflow.data.context"


class Condition(NamedTuple):
    holds: Q | Exists
    candidates: Candidates = None


def condition_of(comparison: Comparison) -> Condition:
    match comparison.family, comparison.key:
        case Family.METRIC, _:
            return _metric(comparison)
        case Family.PARAM, _:
            return _param(comparison)
        case (Family.TAG, runs.NAME_TAG) | (Family.ATTRIBUTE, "run_name"):
            return Condition(likely(holds(runs.NAME, comparison)), _named(comparison))
        case Family.TAG, _:
            return _tag(comparison)
        case Family.DATASET, _:
            return _dataset(comparison)
        case _, "run_id" if not comparison.operator.endswith("LIKE"):
            return _run_id(comparison)
        case _, "status":
            return Condition(likely(holds(runs.STATUS, comparison)), _in_status(comparison))
        case _, key if key in run_fields.TIMES:
            return Condition(holds_for_time(run_fields.TIMES[key], comparison))
    return Condition(likely(holds(run_fields.TEXTS[comparison.key], comparison)))


def has_value(rows: QuerySet[Any], matches: Q, comparison: Comparison) -> Q:
    """Returns the condition on a param or a tag, given its row and the condition on that row's value."""
    if comparison.operator.endswith("NULL"):
        return Q(~Exists(rows) if comparison.operator == "IS NULL" else Exists(rows))
    return Q(Exists(rows.filter(matches)))


def listed(comparison: Comparison) -> list[str]:
    return list(comparison.value) if comparison.operator.endswith("IN") else [comparison.value]


def _metric(comparison: Comparison) -> Condition:
    summaries = Summary.objects.filter(name=comparison.key)
    if comparison.operator == "!=":  # which NaN, stored as null, satisfies too
        matches = holds("furthest", comparison) | Q(furthest=None, furthest_step__isnull=False)
    else:
        summaries, matches = summaries.filter(holds("furthest", comparison)), Q()
    return Condition(Exists(summaries.filter(matches, experiment=OuterRef("pk"))), summaries.values_list("experiment"))


def _param(comparison: Comparison) -> Condition:
    params, respelt = Param.objects.filter(name=comparison.key), run_fields.respelt(comparison.key)
    if comparison.operator == "=":
        params = params.filter(text=comparison.value[:HEAD_LENGTH])
    own = params.filter(experiment=OuterRef("pk"), type__in=run_fields.LEAVES)
    matches = has_value(own, _beyond_head(Concat("text", "rest"), comparison), comparison)
    candidates = params.values_list("experiment")
    if respelt.exists():
        spelling = run_fields.spelling_of(comparison.key)
        is_respelt = Q(IsNull(spelling, False))
        matches = (is_respelt & holds(spelling, comparison)) | (~is_respelt & matches)
        candidates = candidates.union(respelt.values_list("pk"), all=True)
    return Condition(matches, None if comparison.operator == "IS NULL" else candidates)


def _tag(comparison: Comparison) -> Condition:
    tags = Tag.objects.filter(key=comparison.key)
    if comparison.operator == "=":
        tags = tags.alias(head=ByCodePoint("value")).filter(head=comparison.value[:HEAD_LENGTH])
    matches = has_value(tags.filter(experiment=OuterRef("pk")), _beyond_head("value", comparison), comparison)
    return Condition(matches, None if comparison.operator == "IS NULL" else tags.values_list("experiment"))


def _beyond_head(whole: Any, comparison: Comparison) -> Q:
    """Returns what is left to ask once `=` has compared the indexed start. Asking twice would mislead the planner."""
    return Q() if comparison.operator == "=" and len(comparison.value) < HEAD_LENGTH else holds(whole, comparison)


def _dataset(comparison: Comparison) -> Condition:
    used = DatasetInput.objects.filter(holds(comparison.key, comparison), experiment=OuterRef("pk"))
    return Condition(Exists(used.filter(tags__has_key=CONTEXT_TAG) if comparison.key == "context" else used))


def _run_id(comparison: Comparison) -> Condition:
    ids = [text for text in listed(comparison) if re.fullmatch("[0-9a-f]{32}", text)]
    is_listed = Q(mlflow__run_id__in=ids) | Q(mlflow__run_id=None, uuid__in=ids)
    if comparison.operator in ("!=", "NOT IN"):
        return Condition(~is_listed)
    return Condition(is_listed, _either(Q(uuid__in=ids), Q(run_id__in=ids)))


def _named(comparison: Comparison) -> Candidates:
    if comparison.operator != "=":
        return None
    unnamed = re.fullmatch(f"experiment-({ID})", comparison.value)
    of_records = Q(Exact(ByCodePoint("name"), comparison.value[:HEAD_LENGTH]), name__isnull=False)
    return _either(Q(name=comparison.value) | (Q(pk=unnamed[1]) if unnamed else Q()), of_records)


def _in_status(comparison: Comparison) -> Candidates:
    if comparison.operator != "=" or comparison.value == "SCHEDULED":
        return None
    ending = runs.ENDINGS.get(comparison.value)
    statuses = [ending] if ending else [Status.RUNNING, Status.STOPPING]
    return _either(Q(status__in=statuses), Q(status=comparison.value) & ~Q(status=""))


def _either(of_experiments: Q, of_records: Q) -> Candidates:
    """Returns the runs that an attribute's own column finds, and those whose record replaces that column."""
    found = Experiment.objects.filter(of_experiments).values_list("pk")
    return found.union(Record.objects.filter(of_records).values_list("pk"), all=True)
