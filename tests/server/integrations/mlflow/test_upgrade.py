"""What release 0.1.0 stored of MLflow's runs is found today, under the ids that it gave out."""

import json

import httpx
import pytest

from polyaxon.server.metrics import points
from tests.support.stores import committed_stores, rows

RUN, DATASET = "347c3fdb3bda4edab100c4d4535026df", {"name": "iris", "digest": "1a", "source_type": "a", "source": "b"}


@pytest.mark.slow
def test_names_tags_params_datasets_loops_and_latest_values_are_carried_over(own_platform):
    platform = own_platform()
    committed_stores()[0].unpack_as(platform.home)
    used = {"dataset": DATASET, "tags": [{"key": "mlflow.data.context", "value": "train"}]}
    tail = points.pack([(9, 0.5, 1_600_000_000), (7, 0.25, 1_700_000_000)]).hex()
    for statement in (
        "UPDATE projects_project SET description = 'MLflow''s experiment Vision, v2'",
        f"UPDATE mlflow_record SET datasets = '{json.dumps([used])}'",
        f"UPDATE metrics_series SET count = 2, tail = x'{tail}' WHERE experiment_id = 6",
        "UPDATE experiments_experiment SET group_id = 1 WHERE id = 6",
    ):
        rows(platform.home.database, statement)
    client = platform.client

    def call(route, **fields):
        headers = {"Authorization": f"Bearer {platform.home.token_file.read_text().strip()}"}
        return httpx.get(f"{client.url}/api/2.0/mlflow/{route}", params=fields, headers=headers, trust_env=False).json()

    run = call("runs/get", run_id=RUN)["run"]
    assert call("experiments/get-by-name", experiment_name="Vision, v2") == call("experiments/get", experiment_id="1")
    assert (run["info"]["experiment_id"], run["inputs"]["dataset_inputs"]) == ("1", [used])
    assert {part: {pair["key"]: pair["value"] for pair in pairs} for part, pairs in run["data"].items()} == {
        "metrics": {"loss": 0.5},
        "params": {"lr": "0.10"},
        "tags": {"team": "vision", "mlflow.runName": "by-mlflow"},
    }
    assert rows(platform.home.database, "SELECT params FROM mlflow_record") == [("{}",)]
    assert [found["id"] for found in client.experiments(query="independent:true, group:1")] == [6]
