"""One function for each of the client's calls about experiments, runs and metrics."""

import json
from collections import Counter

from django.db import transaction
from django.http import Http404

from polyaxon.server.core.errors import Refused
from polyaxon.server.integrations.mlflow import (
    experiments,
    first_runs,
    histories,
    lifecycle,
    reading,
    validation,
    writing,
)
from polyaxon.server.integrations.mlflow.callers import Caller, Run
from polyaxon.server.integrations.mlflow.lifecycle import NewRun
from polyaxon.server.integrations.mlflow.messages import Body, Message
from polyaxon.server.integrations.mlflow.models import DatasetInput, MlflowExperiment
from polyaxon.server.integrations.mlflow.registry import run_data
from polyaxon.server.integrations.mlflow.writing import Batch
from polyaxon.server.projects.models import Role

DATASET_DETAILS = {"source_type": 36, "source": 2**16 - 1, "schema": 2**20 - 1, "profile": 2**24 - 1}
CONTEXT_TAG, MODELS_TAG = "mlflow.data.context", "mlflow.log-model.history"
MODEL_FIELDS = ("run_id", "artifact_path", "utc_time_created", "flavors")
MAX_RUNS_IN_BULK, MAX_POINTS_IN_BULK, SAMPLE_SIZE = 100, 25_000, 2500


def get_experiment(caller: Caller, message: Message) -> Body:
    return _experiment(caller, experiments.by_id(caller, message.text("experiment_id")))


def get_experiment_by_name(caller: Caller, message: Message) -> Body:
    return _experiment(caller, experiments.by_name(caller, message.text("experiment_name")))


def create_experiment(caller: Caller, message: Message) -> Body:
    made = experiments.add(caller, message.text("name"), caller.masked(message.pairs("tags")))
    return {"experiment_id": str(made.pk)}


def rename_experiment(caller: Caller, message: Message) -> Body:
    found = experiments.to_change(caller, message.text("experiment_id"), as_a_whole=True)
    experiments.rename(caller, found, message.text("new_name"))
    return {}


def delete_experiment(caller: Caller, message: Message) -> Body:
    found = experiments.to_change(caller, message.text("experiment_id"), as_a_whole=True)
    lifecycle.spare_job(caller, found)
    experiments.set_deleted(found, True)
    return {}


def restore_experiment(caller: Caller, message: Message) -> Body:
    experiments.set_deleted(experiments.to_change(caller, message.text("experiment_id"), as_a_whole=True), False)
    return {}


@transaction.atomic
def set_experiment_tag(caller: Caller, message: Message) -> Body:
    experiments.require_active(found := experiments.to_change(caller, message.text("experiment_id")))
    experiments.set_tags(found, caller.masked(message.pair()))
    return {}


def delete_experiment_tag(caller: Caller, message: Message) -> Body:
    experiments.require_active(found := experiments.to_change(caller, message.text("experiment_id")))
    if not found.tags.filter(key=message.text("key")).delete()[0]:
        raise Http404(f"The experiment {found.pk} has no tag {message.text('key')[:250]!a}.")
    return {}


def create_run(caller: Caller, message: Message) -> Body:
    tags = message.pairs("tags")
    is_rank_0 = {"True": True, "False": False}.get(tags.pop(lifecycle.RANK_0_TAG, ""))
    new = NewRun(
        experiment_id=message.text("experiment_id", experiments.DEFAULT_ID),
        name=message.text("run_name", "")[: validation.MAX_TAG_LENGTH],
        tags=tags,
        user_id=message.text("user_id", "")[:256] or None,
        started_at=message.moment("start_time"),
        is_rank_0=is_rank_0,
    )
    return {"run": reading.whole_run(caller, lifecycle.create(caller, new))}


def get_run(caller: Caller, message: Message) -> Body:
    return {"run": reading.whole_run(caller, caller.locate(message.run_id, "uuid"))}


def update_run(caller: Caller, message: Message) -> Body:
    name, status, ended_at = message.text("run_name", ""), message.text("status", ""), message.moment("end_time")
    lifecycle.update(caller, _to_write(caller, message), name, status, ended_at)
    return {"run_info": reading.run_info(caller, caller.locate(message.run_id, "uuid"))}


def delete_run(caller: Caller, message: Message) -> Body:
    lifecycle.set_deleted(caller, message.run_id, True)
    return {}


def restore_run(caller: Caller, message: Message) -> Body:
    lifecycle.set_deleted(caller, message.run_id, False)
    return {}


def log_batch(caller: Caller, message: Message) -> Body:
    params, given = message.pairs("params"), message.objects("params")
    if len(params) < len(given):
        ((key, _),) = Counter(Message(param).text("key") for param in given).most_common(1)
        raise Refused(f"Nothing of this request was stored: it has the param {key[:250]!a} more than once.")
    return _store(
        caller, message, Batch(message.objects("metrics"), params, message.pairs("tags"), request=message.body)
    )


def log_metric(caller: Caller, message: Message) -> Body:
    return _store(caller, message, Batch([message.fields], request=message.body))


def log_parameter(caller: Caller, message: Message) -> Body:
    return _store(caller, message, Batch(params=message.pair()))


def set_tag(caller: Caller, message: Message) -> Body:
    return _store(caller, message, Batch(tags=message.pair()))


def delete_tag(caller: Caller, message: Message) -> Body:
    return _store(caller, message, Batch(deleted_tags=[message.text("key")]))


def log_inputs(caller: Caller, message: Message) -> Body:
    return _store(caller, message, Batch(datasets=[_dataset(Message(one)) for one in message.objects("datasets")]))


def log_model(caller: Caller, message: Message) -> Body:
    """Lists a model that MLflow 2's client has saved among the run's artifacts."""
    try:
        model = json.loads(message.text("model_json"))
        entry = {name: model[name] for name in MODEL_FIELDS} | {"model_uuid": model.get("model_uuid")}
    except (ValueError, KeyError, TypeError, RecursionError):
        raise Refused(f"model_json is not a JSON object with {', '.join(MODEL_FIELDS)}.") from None
    with writing.changing(_to_write(caller, message)) as (run, _):
        writing.append_to_tag(run, caller.job_in(run.row), MODELS_TAG, entry)
    return {}


def get_history(caller: Caller, message: Message) -> Body:
    """Returns a page of a metric's history; without max_results all of it, as older clients expect."""
    run, name = caller.find_run(message.run_id, "outputs"), message.text("metric_key")
    if not (most := message.count("max_results", 10**18)):
        raise Refused("max_results must be at least 1.")
    return histories.page(caller.parts_of(run), caller.job_in(run), name, message.count("page_token", 0), most)


def get_histories(caller: Caller, message: Message) -> Body:
    name, found = message.text("metric_key"), list[Body]()
    most = min(message.count("max_results", MAX_POINTS_IN_BULK), MAX_POINTS_IN_BULK)
    for run in _in_bulk(caller, sorted(set(message.texts("run_id")))):
        page = histories.page(caller.parts_of(run.row), caller.job_in(run.row), name, 0, most - len(found))
        found += [point | {"run_id": run.id} for point in page["metrics"]]
    return {"metrics": found}


def sample_histories(caller: Caller, message: Message) -> Body:
    name, most = message.text("metric_key"), message.count("max_results", SAMPLE_SIZE)
    if not 1 <= most <= SAMPLE_SIZE:
        raise Refused(f"max_results must be between 1 and {SAMPLE_SIZE}.")
    start, end = message.integer("start_step"), message.integer("end_step")
    steps = None if start is None or end is None else (start, end)
    if (start is None) != (end is None) or (steps and steps[0] > steps[1]):
        raise Refused("Give both start_step and end_step, the lower first, or neither.")
    return {
        "metrics": [
            point | {"run_id": run.id}
            for run in _in_bulk(caller, message.texts("run_ids"))
            for point in histories.sample(caller.parts_of(run.row), caller.job_in(run.row), name, most, steps)
        ]
    }


def _experiment(caller: Caller, found: MlflowExperiment) -> Body:
    lifecycle.note_active(caller, found)
    return {"experiment": reading.experiments([found])[0]}


def _to_write(caller: Caller, message: Message) -> Run:
    return caller.locate(message.run_id, "uuid", "attempt", role=Role.MEMBER)


def _store(caller: Caller, message: Message, batch: Batch) -> Body:
    run = first_runs.keep_apart(caller, _to_write(caller, message), batch)
    earlier = caller.parts_of(run.goes_on_from)[:-1] if run.goes_on_from else []
    writing.store(run, caller.job_in(run.row), batch, earlier)
    run_data.store_points(caller, run.row, batch.metrics)  # also for a retry, in case only this part was lost
    run_data.store_links(run.row, message.objects("models"), is_output=False)
    return {}


def _in_bulk(caller: Caller, run_ids: list[str]) -> list[Run]:
    if not 1 <= len(run_ids) <= MAX_RUNS_IN_BULK:
        raise Refused(f"Name 1 to {MAX_RUNS_IN_BULK} runs.")
    return [caller.locate(run_id, "outputs") for run_id in run_ids]


def _dataset(given: Message) -> DatasetInput:
    dataset = given.fields.get("dataset")
    facts, tags = Message(dataset if isinstance(dataset, dict) else {}), given.pairs("tags")
    details = {name: facts.text(name) for name in DATASET_DETAILS if name in facts.fields}
    for name, most in {"name": 500, "digest": 36, **DATASET_DETAILS}.items():
        validation.check_length(f"A dataset's {name}", facts.text(name, ""), most)
    for key, value in tags.items():
        validation.check_length("The key of a dataset's tag", key, 255)
        validation.check_length("The value of a dataset's tag", value, 500)
    name, digest = facts.text("name"), facts.text("digest", "")
    return DatasetInput(name=name, digest=digest, context=tags.get(CONTEXT_TAG, ""), details=details, tags=tags)
