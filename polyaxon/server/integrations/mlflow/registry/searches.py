"""Searches logged models, registered models and versions, with MLflow's filters, orders and pages."""

from collections.abc import Mapping, Sequence
from typing import Any

from django.db.models import Case, CharField, Exists, F, OuterRef, Q, QuerySet, Subquery, Value, When
from django.db.models.functions import Concat, NullIf

from polyaxon.query.mlflow import grammars
from polyaxon.query.mlflow.grammars import Family
from polyaxon.query.mlflow.parsing import Comparison
from polyaxon.server.core.errors import Refused
from polyaxon.server.integrations.mlflow import experiments
from polyaxon.server.integrations.mlflow.callers import Caller
from polyaxon.server.integrations.mlflow.messages import Body, Message
from polyaxon.server.integrations.mlflow.registry import shapes
from polyaxon.server.integrations.mlflow.registry.calls import NO_PROMPTS, PROMPT_TAG
from polyaxon.server.integrations.mlflow.registry.rights import scope_of
from polyaxon.server.integrations.mlflow.search.asking import page_of, read_filter, read_order, read_page_size
from polyaxon.server.integrations.mlflow.search.comparing import InCodePointOrder, holds, holds_for_time
from polyaxon.server.registry.access import Ambiguous, Scope
from polyaxon.server.registry.models import LoggedMetric, LoggedModel, LoggedParam, LoggedTag, ModelTag, VersionTag

MAX_EXPERIMENTS, MAX_DATASETS = 10_000, 100
TIMES = {"creation_timestamp": "created_at", "last_updated_timestamp": "updated_at"}
OF_LOGGED_MODELS: dict[str, Any] = {
    "model_id": F("pk"),
    "name": F("name"),
    "experiment_id": F("mlflow_experiment"),
    "status": F("status"),
    "model_type": F("model_type"),
    "source_run_id": F("source_run_id"),
    "status_message": NullIf("name", "name"),
    "artifact_location": Concat(
        Value("mlflow-artifacts:/models/"), "pk", Value("/artifacts"), output_field=CharField()
    ),
}


def search_logged_models(caller: Caller, message: Message) -> Body:
    if not 0 < len(ids := message.texts("experiment_ids")) <= MAX_EXPERIMENTS:
        raise Refused(f"experiment_ids must name 1 to {MAX_EXPERIMENTS:,} experiments.")
    ids = [str(experiments.by_id(caller, one).pk) if one == experiments.DEFAULT_ID else one for one in ids]
    found = scope_of(caller).logged_models.filter(mlflow_experiment__in=ids, deleted=False)
    comparisons = read_filter(message.fields.get("filter"), grammars.LOGGED_MODELS)
    points = LoggedMetric.objects.filter(_on_datasets(message.objects("datasets")), owner=OuterRef("pk"))
    for comparison in comparisons:
        found = found.filter(_holds_for_logged(comparison, points))
    if message.objects("datasets"):
        found = found.filter(Exists(points))
    order = [_order_of_logged(Message(one), points) for one in message.objects("order_by")[:MAX_DATASETS]]
    size = read_page_size(message.fields.get("max_results") or None, default=100, most=10_000)
    page, more = page_of(found.order_by(*order, "-created_at", "pk"), size, message.fields.get("page_token"))
    return {"models": shapes.logged_models(page), **more}


def search_models(caller: Caller, message: Message) -> Body:
    scope = scope_of(caller)
    found = scope.models.alias(shown=scope.shown_name())
    for comparison in _without_prompts(read_filter(message.fields.get("filter"), grammars.REGISTERED_MODELS)):
        found = found.filter(
            _has(ModelTag, comparison) if comparison.family is Family.TAG else _is_named(scope, comparison)
        )
    order = _order(message.texts("order_by"), grammars.REGISTERED_MODELS)
    size = read_page_size(message.fields.get("max_results"), default=100, most=1000)
    page, more = page_of(
        found.order_by(*order, InCodePointOrder("shown"), "pk"), size, message.fields.get("page_token")
    )
    return {"registered_models": shapes.registered_models(scope, page), **more}


def search_versions(caller: Caller, message: Message) -> Body:
    scope, columns = scope_of(caller), {"run_id": "source_run_id", "source_path": "source", "version_number": "number"}
    found = scope.versions.alias(shown=scope.shown_name("model__")).defer("lineage")
    for comparison in _without_prompts(read_filter(message.fields.get("filter"), grammars.MODEL_VERSIONS)):
        if comparison.family is Family.TAG:
            found = found.filter(_has(VersionTag, comparison))
        elif comparison.key == "name":
            found = found.filter(_is_named(scope, comparison, "model__"))
        else:
            found = found.filter(holds(columns[comparison.key], comparison))
    order = _order(message.texts("order_by") or ["last_updated_timestamp DESC"], grammars.MODEL_VERSIONS)
    size = read_page_size(message.fields.get("max_results"), default=10_000, most=200_000)
    ordered = found.order_by(*order, InCodePointOrder("shown"), "-number", "pk")
    page, more = page_of(ordered, min(size, 10_000), message.fields.get("page_token"))
    return {"model_versions": shapes.versions(scope, page, with_aliases=False), **more}


def _holds_for_logged(comparison: Comparison, points: QuerySet[LoggedMetric]) -> Q:
    if comparison.family is Family.METRIC:
        return holds(_latest(points.filter(key=comparison.key)), comparison)
    if comparison.family is not Family.ATTRIBUTE:
        return _has(LoggedParam if comparison.family is Family.PARAM else LoggedTag, comparison)
    if comparison.key in TIMES:
        return holds_for_time(TIMES[comparison.key], comparison)
    named = [comparison.value] if isinstance(comparison.value, str) else comparison.value
    if comparison.key == "status" and (unknown := set(named) - {*LoggedModel.Status.values, "UNSPECIFIED"}):
        raise Refused(
            f"A logged model's status is one of {', '.join(LoggedModel.Status.values)}, not {min(unknown)[:60]!a}."
        )
    return holds(OF_LOGGED_MODELS[comparison.key], comparison)


def _order_of_logged(given: Message, points: QuerySet[LoggedMetric]) -> Any:
    family, dot, name = given.text("field_name").partition(".")
    if dot and family == "metrics":
        dataset = {key: given.text(key) for key in ("dataset_name", "dataset_digest") if given.fields.get(key)}
        value = _latest(points.filter(key=name, **dataset))
    elif dot:
        raise Refused(f"Logged models are ordered by attributes and by metrics.NAME, not by {family[:60]!a}.")
    elif (key := read_order([family], grammars.LOGGED_MODELS)[0].key) == "status":
        value = Case(*(When(status=status, then=rank) for rank, status in enumerate(LoggedModel.Status)))
    else:
        value = F(TIMES[key]) if key in TIMES else InCodePointOrder(OF_LOGGED_MODELS[key])
    return value.desc(nulls_last=True) if given.fields.get("ascending") is False else value.asc(nulls_last=True)


def _latest(points: QuerySet[LoggedMetric]) -> Any:
    """Returns a metric's value at its highest step. A NaN counts as no value, so that it is never the best."""
    return Subquery(
        points.order_by("-step", "-timestamp", "-value").values_list(Case(When(is_nan=False, then="value")))[:1]
    )


def _on_datasets(datasets: list[dict[str, Any]]) -> Q:
    if len(datasets) > MAX_DATASETS or not all(dataset.get("dataset_name") for dataset in datasets):
        raise Refused(f"datasets has at most {MAX_DATASETS} entries, each with a dataset_name.")
    keys = ("dataset_name", "dataset_digest")
    return Q(*(Q(**{key: Message(one).text(key) for key in keys if one.get(key)}) for one in datasets), _connector=Q.OR)


def _has(table: Any, comparison: Comparison) -> Q:
    return Q(Exists(table.objects.filter(holds("value", comparison), owner=OuterRef("pk"), key=comparison.key)))


def _is_named(scope: Scope, comparison: Comparison, via: str = "") -> Q:
    """Compares the name as it is shown. `name = '...'` means one model, and finds it as any other call does."""
    if comparison.operator != "=":
        return holds("shown", comparison)
    if (found := scope.models_named(comparison.value))[1:]:
        raise Ambiguous(comparison.value, found)
    return Q(**{f"{via}pk__in": [model.pk for model in found]})


def _without_prompts(comparisons: list[Comparison]) -> list[Comparison]:
    """Drops the condition by which the client leaves prompts out, and refuses that by which it asks for them."""
    about = [one for one in comparisons if one.family is Family.TAG and one.key == PROMPT_TAG]
    if any((one.operator, one.value.lower()) in (("=", "true"), ("!=", "false")) for one in about):
        raise Refused(NO_PROMPTS)
    return [one for one in comparisons if one not in about]


def _order(clauses: Sequence[str], grammar: grammars.Grammar) -> list[Any]:
    columns: Mapping[str, Any] = {"name": InCodePointOrder("shown"), "version_number": F("number")}
    keys = [(columns.get(one.key) or F(TIMES[one.key]), one.descending) for one in read_order(clauses, grammar)]
    return [value.desc() if descending else value.asc() for value, descending in keys]
