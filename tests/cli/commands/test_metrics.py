import httpx

from tests.server.tracked import lines


def test_metrics_are_shown_against_another(local):
    pk = local.client._json("POST", "projects/against/external-runs/", json={})["id"]
    calls = [(0, {"loss": 9}), (1, {"epoch": 1}), (5, {"loss": 4}), (6, {"epoch": 2}), (9, {"loss": 3})]
    records = [{"step": step, "time": 1000 + step, "metrics": metrics} for step, metrics in calls]
    local.client._request("POST", f"experiments/{pk}/tracking/", content=lines(*records, {"status": "succeeded"}))
    options = [("-x", "epoch"), ("--x", "epoch", "--name", "loss"), ("-x", "epochs")]
    commands = [local.spawn("metrics", pk, *more) for more in options]
    (overview, note), (history, _), (_, refusal) = (command.communicate() for command in commands)

    header, _, loss = (line.split() for line in overview.splitlines())
    assert (header[2], loss[2:]) == ("epoch", ["2", "3", "3", "4", "█▁"])
    assert note == "Points with no epoch are left out of loss; --name shows them.\n"
    assert [line.split()[3:6] for line in history.splitlines()] == [
        ["STEP", "epoch", "VALUE"],
        ["0", "-", "9.0"],
        ["5", "1.0", "4.0"],
        ["9", "2.0", "3.0"],
    ]
    assert f"Experiment {pk} has no epochs; it has " in refusal
    assert [command.returncode for command in commands] == [0, 0, 2]


def test_a_run_whose_children_have_the_metrics_points_to_them(local):
    url = f"{local.client.url}/api/2.0/mlflow/"
    headers = {"Authorization": f"Bearer {local.home.token_file.read_text()}"}
    with httpx.Client(base_url=url, headers=headers, trust_env=False) as mlflow:
        experiment = mlflow.post("experiments/create", json={"name": "has-children"}).json()
        run_id = mlflow.post("runs/create", json=experiment).json()["run"]["info"]["run_id"]
        mlflow.post("runs/create", json=experiment | {"tags": [{"key": "mlflow.parentRunId", "value": run_id}]})
    parent = min(run["id"] for run in local.client.experiments("has-children"))
    [child] = local.client.experiments("has-children", group=parent)

    assert f"`polyaxon metrics {child['id']}` shows one" in local.cli("metrics", parent).stderr
