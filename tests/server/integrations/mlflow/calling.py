"""Calls MLflow's routes with Django's test client."""

import json

from asgiref.sync import async_to_sync
from rest_framework.test import APIClient

from polyaxon.server.experiments.gangs import job_token
from polyaxon.server.experiments.models import Experiment
from polyaxon.server.integrations.mlflow.models import FirstRun

ROOT, ARTIFACTS = "/api/2.0/mlflow", "/api/2.0/mlflow-artifacts/artifacts"
NOT_FOUND, INVALID = (404, "RESOURCE_DOES_NOT_EXIST"), (400, "INVALID_PARAMETER_VALUE")


def job_of(experiment, replica):
    return APIClient(headers={"Authorization": f"Bearer {job_token(experiment)}:{replica}"})


def post(client, route, run=None, **fields):
    body = json.dumps(fields | ({"run_id": id_of(run)} if run else {}))
    return client.post(f"{ROOT}/{route}", body, content_type="application/json")


def get(client, route, run=None, **fields):
    return client.get(f"{ROOT}/{route}", fields | ({"run_id": id_of(run)} if run else {}))


def create_run(client, parent=None, script=None, **fields):
    tags = pairs({"mlflow.parentRunId": parent.uuid.hex} if parent else {})
    tags += pairs({"mlflow.source.name": script} if script else {})
    response = post(client, "runs/create", tags=tags, **fields)
    assert response.status_code == 200, response.json()
    run_id = response.json()["run"]["info"]["run_id"]
    first = FirstRun.objects.filter(pk=run_id).first()
    return first.experiment if first else Experiment.objects.get(uuid=run_id)


def pairs(mapping):
    return [{"key": key, "value": value} for key, value in mapping.items()]


def point(value, step=0, key="loss"):
    return {"key": key, "value": value, "step": step, "timestamp": 1_700_000_000_123 + step}


def data(client, run, part):
    return {pair["key"]: pair["value"] for pair in get(client, "runs/get", run).json()["run"]["data"][part]}


def values(client, run):
    return [found["value"] for found in get(client, "metrics/get-history", run, metric_key="loss").json()["metrics"]]


def put(client, run, path, content=b"weights"):
    return client.put(f"{ARTIFACTS}/{id_of(run)}/{path}", content, content_type="application/octet-stream")


def error(response):
    assert response.json().keys() == {"error_code", "message"}
    return response.status_code, response.json()["error_code"]


def fresh(run):
    return Experiment.objects.get(pk=run.pk)


@async_to_sync
async def content_of(response):
    return b"".join([block async for block in response.streaming_content])


def id_of(run):
    return run if isinstance(run, str) else run.uuid.hex


def start(client, name="", script="train.py", tags=None, **fields):
    """Creates a run as `mlflow.start_run` does, and gives its id."""
    response = post(
        client, "runs/create", run_name=name, tags=pairs({"mlflow.source.name": script} | (tags or {})), **fields
    )
    assert response.status_code == 200, response.json()
    return response.json()["run"]["info"]["run_id"]


def end(client, run, status="FINISHED", **fields):
    assert post(client, "runs/update", run, status=status, **fields).status_code == 200


def log(client, run, metrics=(), params=None, tags=None):
    response = post(client, "runs/log-batch", run, metrics=metrics, params=pairs(params or {}), tags=pairs(tags or {}))
    assert response.status_code == 200, response.json()


def info(client, run):
    return get(client, "runs/get", run).json()["run"]["info"]


def files(client, run):
    return [file["path"] for file in get(client, "artifacts/list", run).json()["files"]]


def new_experiment(client, name):
    return post(client, "experiments/create", name=name).json()["experiment_id"]
