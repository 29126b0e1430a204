import json
import math
import subprocess
import sys
import uuid

import httpx
import pandas as pd
import pytest


@pytest.fixture(scope="module")
def runs(local):
    """A project, and the ids of its two runs."""
    project, client = uuid.uuid4().hex, local.client
    headers = {"Authorization": f"Bearer {local.home.token_file.read_text()}"}

    def run(*records):
        with httpx.Client(base_url=f"{client.url}/api/v1/", headers=headers, trust_env=False) as http:
            pk = http.post(f"projects/{project}/external-runs/", json={}).json()["id"]
            http.post(f"experiments/{pk}/tracking/", content="\n".join(map(json.dumps, records))).raise_for_status()
        return pk

    first = run(
        {"params": {"optim": {"lr": 0.1}, "seed": 2**60 + 1, "layers": [1, 2], "kind": "a"}},
        {"metrics": {"loss": 1, "acc": 0.5}, "step": 0, "time": 100},
        {"metrics": {"loss": 0.25}, "step": 5, "time": 101.5},
        {"status": "succeeded"},
    )
    return project, first, run({"params": {"optim": {"lr": 1}, "kind": 3}}, {"metrics": {"loss": "Infinity"}})


def test_runs_have_a_typed_column_for_each_param_and_metric(local, runs):
    project, first, second = runs

    frame = local.client.runs_frame(project)

    assert list(frame.index) == [second, first]
    assert list(frame["status"]) == ["running", "succeeded"]
    assert list(frame["params.optim.lr"]) == [1, 0.1]
    assert list(frame["params.kind"]) == [3, "a"]
    assert (frame.loc[first, "params.seed"], frame.loc[first, "params.layers"]) == (2**60 + 1, [1, 2])
    assert list(frame["metric.loss"]) == [math.inf, 0.25]
    assert frame.loc[second, ["params.seed", "metric.acc", "finished_at"]].isna().all()
    assert frame.loc[first, "finished_at"] == pd.Timestamp(local.get(first)["finished_at"])


def test_runs_are_filtered_and_their_columns_chosen(local, runs):
    project, first, _ = runs

    frame = local.client.runs_frame(project, query="status:succeeded", columns="max.loss")

    assert frame.filter(like=".").to_dict() == {"max.loss": {first: 1}}


def test_histories_have_a_row_for_each_point(local, runs):
    _, first, second = runs
    ids = local.client.runs_frame(runs[0]).index[::-1]

    frame = local.client.history_frame(ids, name="loss")

    points = [[first, 0, 1], [first, 5, 0.25], [second, 0, math.inf]]
    assert frame[["experiment", "step", "value"]].to_numpy().tolist() == points
    assert frame["time"][1] == pd.Timestamp("1970-01-01 00:01:41.5Z")


def test_a_history_has_the_metric_that_was_asked_for_as_x(local, runs):
    frame = local.client.history_frame(runs[1], runs[2], name="loss", x="acc")

    assert frame["x"].fillna(-1).tolist() == [0.5, 0.5, -1]


def test_an_empty_frame_has_its_columns(local, runs):
    assert local.client.runs_frame(runs[0], query="status:failed")["duration"].tolist() == []
    assert local.client.history_frame()["value"].tolist() == []
    assert local.client.history_frame(runs[1], name="other")["value"].tolist() == []


def test_only_frames_need_pandas(local):
    script = "import sys; sys.modules['pandas'] = None; from polyaxon.client import Client"
    script += f"; Client({local.client.url!r}, 'token').runs_frame()"

    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=False)

    assert result.stderr.splitlines()[-1].startswith("ModuleNotFoundError: Frames need pandas")
