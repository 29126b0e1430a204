"""`runs/search` and `experiments/search`. They find only what the caller may read."""

from dataclasses import replace
from typing import Any

from django.db.models import Exists, F, OuterRef, Q

from polyaxon.query.mlflow.grammars import EXPERIMENTS, RUNS, Family
from polyaxon.query.mlflow.parsing import MAX_VALUES, Comparison, OrderKey
from polyaxon.server.core.errors import Refused
from polyaxon.server.core.ids import id_in
from polyaxon.server.experiments.lists.filtering import narrowed
from polyaxon.server.integrations.mlflow import experiments, reading, runs
from polyaxon.server.integrations.mlflow.callers import Caller
from polyaxon.server.integrations.mlflow.messages import Body, Message
from polyaxon.server.integrations.mlflow.models import ExperimentTag, Record
from polyaxon.server.integrations.mlflow.search import asking, run_filters
from polyaxon.server.integrations.mlflow.search.comparing import InCodePointOrder, holds, holds_for_time
from polyaxon.server.integrations.mlflow.search.run_order import RunOrder

DEFAULT_PAGE, MAX_PAGE = 1000, 50_000
READ_AT_ONCE = 2000
VIEW_TYPES = ("ACTIVE_ONLY", "DELETED_ONLY", "ALL")
EXPERIMENT_COLUMNS = {
    "name": "name",
    "experiment_id": "pk",
    "creation_time": "created_at",
    "last_update_time": "updated_at",
}
NEWEST_FIRST = [OrderKey(Family.ATTRIBUTE, "creation_time", True), OrderKey(Family.ATTRIBUTE, "experiment_id")]


def search_runs(caller: Caller, message: Message) -> Body:
    comparisons = asking.read_filter(message.fields.get("filter"), RUNS)
    keys = asking.read_order(asking.read_texts(message.fields, "order_by"), RUNS)
    size, view = _page_size(message), _view_type(message, "run_view_type")
    ids = _experiment_ids(caller, asking.read_texts(message.fields, "experiment_ids"))
    searched = list(experiments.visible(caller).filter(pk__in=ids))

    conditions = [run_filters.condition_of(comparison) for comparison in comparisons]
    rows = runs.within(searched, caller).filter(*(condition.holds for condition in conditions))
    candidates = [condition.candidates for condition in conditions]
    if view != "ALL":
        rows = rows.filter(runs.IS_DELETED if view == "DELETED_ONLY" else runs.IS_ACTIVE)
    if view == "DELETED_ONLY":
        candidates.append(Record.objects.filter(deleted=True).values_list("pk"))
    if not any(experiment.is_projects_own for experiment in searched):
        candidates.append(Record.objects.filter(mlflow_experiment__in=searched).values_list("pk"))
    pks, more = RunOrder(narrowed(rows, candidates), keys).page(size, message.fields.get("page_token"))

    parts = (reading.whole_runs(pks[start : start + READ_AT_ONCE]) for start in range(0, len(pks), READ_AT_ONCE))
    return _answer("runs", [run for part in parts for run in part], more)


def search_experiments(caller: Caller, message: Message) -> Body:
    comparisons = asking.read_filter(message.fields.get("filter"), EXPERIMENTS)
    keys = asking.read_order(asking.read_texts(message.fields, "order_by"), EXPERIMENTS) or NEWEST_FIRST
    size, view = _page_size(message), _view_type(message, "view_type")

    rows = experiments.visible(caller).filter(*(_of_experiments(caller, one) for one in comparisons))
    rows = rows if view == "ALL" else rows.filter(deleted=view == "DELETED_ONLY")
    order = [_experiment_order(key) for key in keys]
    found, more = asking.page_of(rows.order_by(*order, "-pk"), size, message.fields.get("page_token"))

    parts = (reading.experiments(found[start : start + READ_AT_ONCE]) for start in range(0, len(found), READ_AT_ONCE))
    return _answer("experiments", [experiment for part in parts for experiment in part], more)


def _of_experiments(caller: Caller, comparison: Comparison) -> Q | Exists:
    if comparison.family is Family.TAG:
        tags = ExperimentTag.objects.filter(experiment=OuterRef("pk"), key=comparison.key)
        return run_filters.has_value(tags, holds("value", comparison), comparison)
    column = EXPERIMENT_COLUMNS[comparison.key]
    if column == "pk":
        ids = _experiment_ids(caller, run_filters.listed(comparison))
        return holds(column, replace(comparison, value=ids if comparison.operator.endswith("IN") else ids[0]))
    return holds(column, comparison) if column == "name" else holds_for_time(column, comparison)


def _experiment_order(key: OrderKey) -> Any:
    column = InCodePointOrder("name") if key.key == "name" else F(EXPERIMENT_COLUMNS[key.key])
    return column.desc() if key.descending else column.asc()


def _experiment_ids(caller: Caller, written: list[str]) -> list[int]:
    if len(written) > MAX_VALUES:
        raise Refused(f"A search may name at most {MAX_VALUES:,} experiments.")
    if wrong := [text for text in written if id_in(text) is None]:
        raise Refused(f"An experiment's id is a whole number, not {wrong[0][:64]!a}.")
    default = experiments.by_id(caller, experiments.DEFAULT_ID).pk if experiments.DEFAULT_ID in written else 0
    return [int(text) or default for text in written]


def _page_size(message: Message) -> int:
    return asking.read_page_size(message.fields.get("max_results"), default=DEFAULT_PAGE, most=MAX_PAGE)


def _view_type(message: Message, name: str) -> str:
    """Reads the enum, which may come by name or by number."""
    given = str(message.fields.get(name) or VIEW_TYPES[0])
    for number, view in enumerate(VIEW_TYPES, 1):
        if given in (view, str(number)):
            return view
    raise Refused(f"{name} is one of {', '.join(VIEW_TYPES)}, not {given[:64]!a}.")


def _answer(name: str, found: list[Body], more: Body) -> Body:
    return {name: found, **more} if found else more
