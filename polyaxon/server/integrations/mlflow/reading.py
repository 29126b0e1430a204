"""Experiments and runs in the shapes that the client reads. Any number of them costs the same few queries."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from functools import reduce
from operator import itemgetter
from typing import Any

from django.db.models import Case, QuerySet, When
from django.http import Http404

from polyaxon.query.params import as_text
from polyaxon.server.experiments.models import Experiment
from polyaxon.server.integrations.mlflow import runs
from polyaxon.server.integrations.mlflow.callers import Caller, Run
from polyaxon.server.integrations.mlflow.messages import Body, as_pairs, milliseconds
from polyaxon.server.integrations.mlflow.models import (
    ActiveExperiment,
    DatasetInput,
    ExperimentTag,
    MlflowExperiment,
    Tag,
)
from polyaxon.server.metrics import points
from polyaxon.server.metrics.models import Summary
from polyaxon.server.registry import logged

ATTRIBUTES = {
    "the_id": runs.RUN_ID,
    "the_name": runs.NAME,
    "the_experiment": runs.EXPERIMENT_ID,
    "the_user": runs.USER_ID,
    "the_status": runs.STATUS,
    "the_start": runs.START_TIME,
    "the_end": runs.END_TIME,
    "is_deleted": Case(When(runs.IS_DELETED, then=True), default=False),
}


def experiments(found: Sequence[MlflowExperiment]) -> list[Body]:
    tags = _by_first(ExperimentTag.objects.filter(experiment__in=found).values_list("experiment", "key", "value"))
    return [
        {
            "experiment_id": str(one.pk),
            "name": one.name,
            "artifact_location": "mlflow-artifacts:/",
            "lifecycle_stage": _stage(one.deleted),
            "creation_time": milliseconds(one.created_at),
            "last_update_time": milliseconds(one.updated_at),
            "tags": as_pairs(dict(tags[one.pk])),
        }
        for one in found
    ]


def whole_runs(pks: Sequence[int]) -> list[Body]:
    """Returns the runs of the experiments with these ids, in their order and without any that has gone."""
    rows = _attributes(pks, "pk", "params", "mlflow__params")
    tags = _by_first(Tag.objects.filter(experiment__in=pks).values_list("experiment", "key", "value"))
    metrics, datasets, models = _latest_metrics(pks), _datasets(pks), logged.links_of(pks)
    found = {
        (pk := row["pk"]): {
            "info": _info(row),
            "data": {
                "metrics": metrics[pk],
                "params": as_pairs(as_text(row["params"]) | (row["mlflow__params"] or {})),
                "tags": as_pairs(dict(tags[pk]) | ({runs.NAME_TAG: row["the_name"]} if row["the_name"] else {})),
            },
            "inputs": {"dataset_inputs": datasets[pk], "model_inputs": models[pk]["model_inputs"]},
            "outputs": {"model_outputs": models[pk]["model_outputs"]},
        }
        for row in rows
    }
    return [found[pk] for pk in pks if pk in found]


def whole_run(caller: Caller, run: Run) -> Body:
    found = _as_one(run, _joined, whole_runs([part.pk for part in caller.parts_of(run.row)]))
    info = _as_asked(caller, run, found["info"])
    tags = [tag | {"value": info["run_name"]} if tag["key"] == runs.NAME_TAG else tag for tag in found["data"]["tags"]]
    return found | {"info": info, "data": found["data"] | {"tags": tags}}


def run_info(caller: Caller, run: Run) -> Body:
    rows = _attributes([part.pk for part in caller.parts_of(run.row)]).order_by("pk")
    return _as_asked(caller, run, _as_one(run, _joined_info, [_info(row) for row in rows]))


def run_ids(pks: Collection[int]) -> dict[int, str]:
    """Returns the id by which MLflow's client knows each of these experiments."""
    return {pk: key.hex for pk, key in Experiment.objects.filter(pk__in=pks).values_list("pk", runs.RUN_ID)}


def artifact_uri(run_id: str) -> str:
    """Returns the URI of the run's artifacts. It has no host, so the client uses the one by which it reached us."""
    return f"mlflow-artifacts:/{run_id}"


def _attributes(pks: Collection[int], *fields: str) -> QuerySet[Experiment, dict[str, Any]]:
    rows: QuerySet[Experiment, Any] = Experiment.objects.filter(pk__in=pks).values(*fields, **ATTRIBUTES)
    return rows


def _info(row: dict[str, Any]) -> Body:
    return {
        **_identity(row["the_id"].hex),
        "run_name": row["the_name"],
        "experiment_id": str(row["the_experiment"]),
        "user_id": row["the_user"],
        "status": row["the_status"],
        "start_time": milliseconds(row["the_start"]),
        **({"end_time": milliseconds(row["the_end"])} if row["the_end"] else {}),
        "lifecycle_stage": _stage(row["is_deleted"]),
    }


def _as_one(run: Run, join: Callable[[Body, Body], Body], parts: list[Body]) -> Body:
    if not parts:  # it was deleted meanwhile
        raise Http404(f"There is no run {run.id!a}.")
    return reduce(join, parts)


def _joined(earlier: Body, later: Body) -> Body:
    """Returns two parts of a reopened run as the one run that MLflow would have."""

    def both(section: str, name: str) -> list[Body]:
        return [*earlier[section][name], *(one for one in later[section][name] if one not in earlier[section][name])]

    data = {name: [*earlier["data"][name], *later["data"][name]] for name in ("metrics", "params", "tags")}
    data["metrics"].sort(key=itemgetter("step", "timestamp"))
    return {
        "info": _joined_info(earlier["info"], later["info"]),
        "data": {name: list({one["key"]: one for one in pairs}.values()) for name, pairs in data.items()},
        **{section: {name: both(section, name) for name in earlier[section]} for section in ("inputs", "outputs")},
    }


def _joined_info(earlier: Body, later: Body) -> Body:
    ending = ("status", "end_time")
    return {key: earlier[key] for key in earlier if key not in ending} | {
        key: later[key] for key in ending if key in later
    }


def _as_asked(caller: Caller, run: Run, info: Body) -> Body:
    """A job's experiment may have several ids: its own, and one for each script. Each is answered as itself."""
    if run.first and run.is_guest:
        info |= {"start_time": milliseconds(run.first.started_at)}  # which autolog gives its nested runs
        if run.id != info["run_id"]:
            experiment = run.first.mlflow_experiment_id or run.row.project_id
            info |= {"run_name": run.first.name, "experiment_id": str(experiment)}
    elif run.row == caller.own_run and not run.first:
        active = ActiveExperiment.objects.filter(pk=run.row.pk).values_list("mlflow_experiment", flat=True).first()
        info |= {"experiment_id": str(active or info["experiment_id"])}
    return info | _identity(run.id)


def _identity(run_id: str) -> Body:
    return {"run_id": run_id, "run_uuid": run_id, "artifact_uri": artifact_uri(run_id)}


def _latest_metrics(pks: Collection[int]) -> defaultdict[int, list[Body]]:
    summaries = Summary.objects.filter(experiment__in=pks).exclude(furthest_step=None)
    found = defaultdict(list)
    for pk, name, value, step, time in summaries.values_list(
        "experiment", "name", "furthest", "furthest_step", "furthest_time"
    ):
        shown = "NaN" if value is None else points.as_json(value)
        found[pk].append({"key": name, "value": shown, "step": step, "timestamp": round((time or 0) * 1000)})
    return found


def _datasets(pks: Collection[int]) -> defaultdict[int, list[Body]]:
    found = defaultdict(list)
    for used in DatasetInput.objects.filter(experiment__in=pks).order_by("pk"):
        dataset = {"name": used.name, "digest": used.digest, **used.details}
        found[used.experiment_id].append({"dataset": dataset, "tags": as_pairs(used.tags)})
    return found


def _by_first(rows: Iterable[tuple[int, str, str]]) -> defaultdict[int, list[tuple[str, str]]]:
    found = defaultdict(list)
    for owner, key, value in rows:
        found[owner].append((key, value))
    return found


def _stage(is_deleted: bool) -> str:
    return "deleted" if is_deleted else "active"
