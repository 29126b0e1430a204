import csv
import io
import json

import httpx

from tests.server.tracked import lines


def test_ls_filters_sorts_shows_chosen_columns_and_exports(local):
    api = f"{local.client.url}/api/v1"
    headers = {"Authorization": f"Bearer {local.home.token_file.read_text()}"}
    with httpx.Client(base_url=api, headers=headers, trust_env=False, verify=False) as http:
        for name, lr, loss in [("slow", 0.001, 0.5), ("=best", 0.01, -0.125), ("wild", 1, 0.01)]:
            pk = http.post("projects/listed/external-runs/", json={"name": name}).json()["id"]
            records = {"params": {"lr": lr, "a,b": "x"}}, {"metrics": {"loss": loss, "acc": 1}}, {"status": "succeeded"}
            http.post(f"experiments/{pk}/tracking/", content=lines(*records)).raise_for_status()
    ls = ("ls", "-p", "listed", "-q", "params.lr:0.001..0.1", "-s", "metric.loss")
    options = [("--params", '"a,b"', "--limit", 1), ("--json",), ("--csv", "--metrics", "acc"), ("-q", "staus:x")]
    commands = [local.spawn(*ls, *more) for more in options]
    (shown, note), (listed, _), (exported, _), (_, refusal) = (command.communicate() for command in commands)

    header, row = (line.split() for line in shown.splitlines())
    assert header[-3:] == ["params.lr", "metric.loss", "params.a,b"]
    assert row[-3:] == ["0.01", "-0.125", "x"]
    assert note == "These are the first 1; --limit shows more.\n"
    assert [(e["name"], e["metrics"]) for e in json.loads(listed)] == [
        ("=best", {"loss": -0.125, "acc": 1}),
        ("slow", {"loss": 0.5, "acc": 1}),
    ]
    rows = csv.DictReader(io.StringIO(exported))
    assert [(r["name"], r["metric.loss"], r["metric.acc"]) for r in rows] == [
        ("'=best", "-0.125", "1.0"),
        ("slow", "0.5", "1.0"),
    ]
    assert "did you mean `status`?" in refusal
    assert [command.returncode for command in commands] == [0, 0, 0, 2]
