"""`runs/search` and `experiments/search`. They find only what the caller may read."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from django.db.models import F, OuterRef, Q

from polyaxon.query.mlflow.grammars import EXPERIMENTS, RUNS, Family
from polyaxon.query.mlflow.parsing import MAX_VALUES, Comparison, OrderKey
from polyaxon.server.core.errors import Refused
from polyaxon.server.core.ids import id_in
from polyaxon.server.experiments.lists.filtering import Candidates, few_of
from polyaxon.server.integrations.mlflow import experiments, reading, runs
from polyaxon.server.integrations.mlflow.callers import Caller
from polyaxon.server.integrations.mlflow.messages import Body, Message
from polyaxon.server.integrations.mlflow.models import ExperimentTag, MlflowExperiment, Record
from polyaxon.server.integrations.mlflow.search import asking, run_filters
from polyaxon.server.integrations.mlflow.search.comparing import InCodePointOrder, holds, holds_for_time
from polyaxon.server.integrations.mlflow.search.run_order import RunOrder
from polyaxon.server.projects.access import default_project_name

DEFAULT_PAGE, MAX_PAGE = 1000, 50_000
READ_AT_ONCE = 2000
VIEWS = {"ACTIVE_ONLY": runs.IS_ACTIVE, "DELETED_ONLY": runs.IS_DELETED, "ALL": Q()}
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
    searched, token = _searched(caller, message), message.fields.get("page_token")

    conditions = [run_filters.condition_of(comparison) for comparison in comparisons]
    # An equality is the likeliest to have few runs, which ends the asking.
    by_promise = sorted(zip(comparisons, conditions, strict=True), key=lambda pair: pair[0].operator not in ("=", "IN"))
    few = few_of([*(condition.candidates for _, condition in by_promise), *_in_scope(searched, view)])
    if few == [] and not token:
        return {}
    rows = runs.within(searched, caller).filter(VIEWS[view], *(condition.holds for condition in conditions))
    rows = rows if few is None else rows.filter(pk__in=few)
    pks, more = RunOrder(rows, keys, are_few=few is not None).page(size, token)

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


def _searched(caller: Caller, message: Message) -> list[MlflowExperiment]:
    """Returns the named experiments, without those that the caller may not read, as if they did not exist."""
    ids = set(_experiment_ids(caller, asking.read_texts(message.fields, "experiment_ids")))
    found = list(MlflowExperiment.objects.filter(pk__in=ids, project__in=caller.projects))
    # A project's own experiment gets its row when it is first asked for.
    return found if len(found) == len(ids) else list(experiments.visible(caller).filter(pk__in=ids))


def _in_scope(searched: list[MlflowExperiment], view: str) -> Iterator[Candidates]:
    if view == "DELETED_ONLY":
        yield Record.objects.filter(deleted=True).values_list("pk")
    if not any(experiment.is_projects_own for experiment in searched):
        yield Record.objects.filter(mlflow_experiment__in=searched).values_list("pk")


def _of_experiments(caller: Caller, comparison: Comparison) -> Q:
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
    default = _default_id(caller) if experiments.DEFAULT_ID in written else 0
    return [int(text) or default for text in written]


def _default_id(caller: Caller) -> int:
    """Returns the id of the caller's own project, or 0 if it has none yet. A search creates none."""
    if caller.own_run:
        return caller.own_run.project_id
    return caller.projects.filter(name=default_project_name(caller.user)).values_list("pk", flat=True).first() or 0


def _page_size(message: Message) -> int:
    return asking.read_page_size(message.fields.get("max_results"), default=DEFAULT_PAGE, most=MAX_PAGE)


def _view_type(message: Message, name: str) -> str:
    """Reads the enum, which may come by name or by number."""
    given = str(message.fields.get(name) or "ACTIVE_ONLY")
    for number, view in enumerate(VIEWS, 1):
        if given in (view, str(number)):
            return view
    raise Refused(f"{name} is one of {', '.join(VIEWS)}, not {given[:64]!a}.")


def _answer(name: str, found: list[Body], more: Body) -> Body:
    return {name: found, **more} if found else more
