import csv
import io
import json

import httpx

from tests.server.tracked import lines


def tracked(local, project, name, *records):
    pk = local.client._json("POST", f"projects/{project}/external-runs/", json={"name": name})["id"]
    local.client._request("POST", f"experiments/{pk}/tracking/", content=lines(*records, {"status": "succeeded"}))


def printed(local, *commands):
    """Runs the commands side by side. Gives each one's output, or its refusal."""
    started = [local.spawn(*command) for command in commands]
    return ["".join(command.communicate()) for command in started]


def test_a_view_is_saved_shown_narrowed_replaced_and_deleted(local):
    for name, lr, loss in [("slow", 0.001, 0.5), ("good", 0.01, 0.125), ("wild", 1, 0.01)]:
        tracked(local, "viewed", name, {"params": {"optim": {"lr": lr, "kind": "sgd"}}}, {"metrics": {"loss": loss}})
    here, ls = ("-p", "viewed"), ("ls", "-p", "viewed", "--view", "my best")
    save = ("view", "save", "my best", *here, "-q", "params.optim.lr:<1", "-s", "min.loss", "-c", "params.*,min.loss")

    assert "`polyaxon ls -p viewed --view 'my best'` shows it" in printed(local, save)[0]
    shown, narrowed, listed, again, misspelt = printed(
        local, ls, (*ls, "-q", "name:slow", "--csv"), ("view", "ls", *here), save, (*ls[:-1], "my bets")
    )

    assert [line.split()[-3:] for line in shown.splitlines()] == [
        ["params.optim.kind", "params.optim.lr", "min.loss"],
        ["sgd", "0.01", "0.125"],
        ["sgd", "0.001", "0.5"],
    ]
    assert [(row["name"], row["params.optim.lr"]) for row in csv.DictReader(io.StringIO(narrowed))] == [
        ("slow", "0.001")
    ]
    assert "my best" in listed
    assert "sort min.loss" in listed
    assert "already. --replace replaces it." in again
    assert "did you mean 'my best'?" in misspelt
    view = local.client.save_view("viewed", "my best", replace=True, sort="-min.loss")
    assert [run["name"] for run in local.client.experiments("viewed", **view["filters"])] == ["slow", "good", "wild"]
    printed(local, ("view", "save", "my best", *here, "--replace", "--group-by", "optim.kind", "-c", "metric.loss"))
    assert printed(local, ls)[0].splitlines()[1].startswith("sgd         0.211667 ± 0.256 (n=3)")
    printed(local, ("view", "delete", "my best", *here))
    assert list(local.client.views("viewed")) == []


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
