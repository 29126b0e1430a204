"""Runs in MLflow's own environment, and answers each line of stdin: `fill`, `go_on` or `read` at a URI.

MLflow takes seconds to load, so it is loaded once. Each request gets a fork, since MLflow remembers by a run's id where
its artifacts are, and would read the source's again in place of the imported ones.
"""

import json
import math
import multiprocessing
import os
import sys
import tempfile
import traceback
from pathlib import Path

import mlflow
import mlflow.sklearn
import mlflow.store.tracking.sqlalchemy_store
import numpy as np
import pandas as pd
from mlflow.entities import Metric, ViewType
from sklearn.linear_model import LinearRegression

EXPERIMENTS = ["Default", "churn / 2024", "abandoned"]
SAVING = {"pip_requirements": [], "serialization_format": "cloudpickle"}


def fill(uri):
    client = use(uri)
    mlflow.set_experiment("churn / 2024")
    mlflow.set_experiment_tag("team", "growth")
    with mlflow.start_run(run_name="search", description="Two\nlines", tags={"stage": "é/1", "empty": ""}):
        mlflow.log_params({"lr": 0.1, "version": "1.10", "big": "1e+20", "a.b": "None", "text": "x" * 6000, "on": True})
        mlflow.log_input(mlflow.data.from_pandas(pd.DataFrame({"x": [1, 2]}), name="train set"), "training")
        mlflow.log_dict({"a": 1}, "deep/in side/config.json")
        for slope in (2, 3):
            with mlflow.start_run(run_name=f"slope {slope}", nested=True):
                model = LinearRegression().fit([[0], [1]], [0, slope])
                logged = mlflow.sklearn.log_model(model, name="model", params={"k": slope}, step=slope, **SAVING)
                mlflow.log_metric("r2", 1 / slope, model_id=logged.model_id)
                mlflow.register_model(logged.model_uri, "slopes", tags={"slope": str(slope)})
    with mlflow.start_run(run_name="as MLflow 2 saved it") as run:
        mlflow.sklearn.save_model(
            LinearRegression().fit([[0], [1]], [0, 4]), folder := f"m-{run.info.run_id}", **SAVING
        )
        mlflow.log_artifacts(folder, "model")
        client.create_model_version("slopes", f"runs:/{run.info.run_id}/model", run.info.run_id, description="Old")
    client.delete_model_version("slopes", "1")
    client.set_registered_model_alias("slopes", "champion", "2")
    client.transition_model_version_stage("slopes", "3", "Production")
    client.update_registered_model("slopes", "Lines")

    run = client.create_run("0", start_time=1_500_000_000_123, run_name="long").info.run_id
    for start in range(0, 3000, 1000):
        points = [Metric("val/loss", math.sin(n), 1_500_000_000_123 + n, 2999 - n) for n in range(start, start + 1000)]
        client.log_batch(run, points)
    client.log_batch(run, [Metric("odd", value, 7, step) for step, value in enumerate([1e-300, -1.5, math.nan])])
    client.log_text(run, "first", "checkpoint.txt")
    for status in ("FAILED", "KILLED"):
        client.set_terminated(client.create_run("0", run_name=status).info.run_id, status)
    client.delete_run(client.create_run("0", run_name="deleted").info.run_id)
    client.create_run(abandoned := client.create_experiment("abandoned"))
    client.delete_experiment(abandoned)


def go_on(uri):
    client = use(uri)
    (run,) = (run.info.run_id for run in client.search_runs("0", "attributes.run_name = 'long'"))
    client.log_metric(run, "val/loss", 0.5, step=3000)
    client.log_metric(run, "val/loss", 0.25, timestamp=1_500_000_000_000, step=5)
    client.log_text(run, "again", "checkpoint.txt")
    client.set_tag(run, "verdict", "good")
    client.set_terminated(run)
    client.set_registered_model_alias("slopes", "champion", "3")
    with mlflow.start_run(experiment_id="0", run_name="later"):
        mlflow.log_param("n", 1)


def read(uri):
    client = use(uri)
    experiments = [client.get_experiment_by_name(name) for name in EXPERIMENTS]
    ids = [experiment.experiment_id for experiment in experiments]
    frame = mlflow.search_runs(ids, run_view_type=ViewType.ALL).drop(columns="artifact_uri").sort_index(axis="columns")
    frame["experiment_id"] = frame["experiment_id"].map(dict(zip(ids, EXPERIMENTS, strict=True)))
    versions = sorted(client.search_model_versions("name = 'slopes'"), key=lambda version: int(version.version))
    model = client.get_registered_model("slopes")
    nested = frame[frame["tags.mlflow.runName"] == "slope 2"]["run_id"].item()
    return {
        "frame": {column: [str(frame[column].dtype), *map(repr, frame[column])] for column in frame},
        "experiments": [
            [one.name, one.lifecycle_stage, one.tags, one.creation_time, one.last_update_time]
            for one in experiments[1:]
        ],
        "runs": {run: details(client, run) for run in frame["run_id"]},
        "logged": sorted(
            [
                *(one.model_id, one.name, one.source_run_id, str(one.status), one.creation_timestamp, one.params),
                one.tags,
                [[point.key, point.value, point.step, point.run_id] for point in one.metrics],
            ]
            for one in client.search_logged_models(ids)
        ),
        "model": [
            model.description,
            model.creation_timestamp,
            model.last_updated_timestamp,
            str(model.aliases["champion"]),
        ],
        "versions": [
            [int(one.version), one.run_id, one.current_stage, one.description or "", one.tags, one.creation_timestamp]
            for one in versions
        ],
        "predictions": [
            round(mlflow.pyfunc.load_model(name).predict(np.array([[1]]))[0], 6)
            for name in ("models:/slopes@champion", "models:/slopes/3", f"runs:/{nested}/model")
        ],
    }


def details(client, run_id):
    run = client.get_run(run_id)
    histories = {name: client.get_metric_history(run_id, name) for name in run.data.metrics}
    return {
        "user": run.info.user_id,
        "stage": run.info.lifecycle_stage,
        "points": {
            name: sorted((p.step, p.timestamp, repr(p.value)) for p in found) for name, found in histories.items()
        },
        "datasets": [[dict(one.dataset), [dict(tag) for tag in one.tags]] for one in run.inputs.dataset_inputs],
        "outputs": [[one.model_id, one.step] for one in run.outputs.model_outputs],
        "files": dict(files(client, run_id)),
    }


def files(client, run_id, folder=None):
    for file in client.list_artifacts(run_id, folder):
        if file.is_dir:
            yield from files(client, run_id, file.path)
        else:
            yield file.path, Path(client.download_artifacts(run_id, file.path)).read_bytes().hex()


def use(uri):
    mlflow.set_tracking_uri(uri)
    mlflow.set_registry_uri(uri)
    return mlflow.MlflowClient()


def answer(command, uri, folder, env):
    sys.stdout, tempfile.tempdir = sys.stderr, folder
    os.chdir(folder)
    os.environ.update(env)
    try:
        return json.dumps({"result": {"fill": fill, "go_on": go_on, "read": read}[command](uri)})
    except Exception:
        return json.dumps({"crash": traceback.format_exc()})


if __name__ == "__main__":
    for line in sys.stdin:
        with multiprocessing.get_context("fork").Pool(1) as fork:
            print(fork.apply(answer, json.loads(line)), flush=True)
