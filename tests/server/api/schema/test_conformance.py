"""schemathesis against a real server, which holds real runs. POLYAXON_TEST_EXAMPLES=200 makes a long pass of it."""

import contextlib
import json
import os
import subprocess
import sys
from collections import defaultdict

import httpx
import pytest
from django.core.management import call_command

from polyaxon.client import Client, Unreachable
from tests.rig.services import free_port
from tests.rig.waiting import wait_until
from tests.server.api.schema import confined
from tests.support.platform import polyaxonfile

EXAMPLES = os.environ.get("POLYAXON_TEST_EXAMPLES")
CHECKS = ["not_a_server_error", "status_code_conformance", "content_type_conformance"]
CHECKS += ["response_headers_conformance", "response_schema_conformance"]
CONFIG = """
hooks = "tests.server.api.schema.hooks"
seed = {seed}
max-redirects = 0
continue-on-failure = true
suppress-health-check = ["all"]
cache.enabled = false
auth.auto-signup = false
generation = {{ max-examples = {examples}, no-shrink = true, database = "none" }}
phases.coverage = {{ enabled = {is_long}, unexpected-methods = [] }}
phases.stateful.enabled = false
"""
TRAIN = """
    from polyaxon import tracking
    tracking.log_metrics(loss=0.5, odd=float("nan"))
    tracking.log_params(layers=[1, 2])
    for name in ("a.txt", "b.png", "c.csv", "d.html"):
        print("saving", name, file=open(f"{tracking.get_outputs_path()}/{name}", "w"))
    print("trained")
"""


def test_the_schema_is_valid_and_is_made_without_a_warning(tmp_path):
    call_command("spectacular", "--validate", "--fail-on-warn", "--file", tmp_path / "schema.yaml")


@pytest.mark.slow
@pytest.mark.timeout(3600 if EXAMPLES else 600)
def test_every_answer_is_as_the_schema_says_and_none_is_a_server_error(request, own_platform, tmp_path):
    settings = {"POLYAXON_SECRET_KEY": "only for tests", "POLYAXON_APP_DOMAIN": "localhost"}
    if request.config.getoption("--postgres"):
        settings["POLYAXON_DATABASE_URL"] = request.getfixturevalue("postgres").new_database()
    platform = own_platform(**settings)
    runs, token = run_experiments(platform), platform.home.token_file.read_text()
    platform.cli("server", "stop")

    with confined_api(platform, token, tmp_path / "server.log") as client:
        runs |= add_what_never_runs(client, runs)
        world = {"url": client.url, "token": token, "runs": runs, "digest": client.get(runs["done"])["code"]}
        world["logged_model"] = logged_model(client, token)
        result, statuses = run_schemathesis(world, tmp_path, request.config.rootpath)

        log = (tmp_path / "server.log").read_text()
        assert result.returncode == 0, f"{result.stdout}\n{result.stderr}\n{log[-5000:]}"
        assert confined.ALARM not in log
        paths = httpx.get(f"{client.url}/api/v1/schema/?format=json", trust_env=False).json()["paths"]
        operations = [f"{method.upper()} {path}" for path, methods in paths.items() for method in methods]
        assert {one: statuses[one] for one in operations if not any(status < 300 for status in statuses[one])} == {}
        everything = [status for found in statuses.values() for status in found]
        assert sum(status < 300 for status in everything) > len(everything) / 4
        assert {400, 404, 409} <= set(everything)
        assert [client.get(pk)["id"] for pk in runs.values()] == list(runs.values())
        assert client.get(runs["waiting"])["started_at"] is None
        assert platform.job_processes() == []


def run_experiments(platform):
    platform.client.create_project("team")
    file = platform.write("python train.py", files={"train.py": TRAIN})
    hptuning = {"matrix": {"x": {"values": [1]}}, "grid_search": {"metric": {"name": "x", "optimization": "minimize"}}}
    trial = "python -c 'from polyaxon import tracking; tracking.log_metrics(x={{ x }})'"
    runs = {
        "done": platform.json("run", "-p", "team", "-f", file)["id"],
        "failed": platform.client.submit("team", polyaxonfile("echo no; exit 3", workers=1))["id"],
        "group": platform.client.submit("team", polyaxonfile(trial, kind="group", hptuning=hptuning))["id"],
    }
    steps = {
        "a": {"for_each": [None], "run": {"cmd": "true"}},
        "b": {"needs": "a", "when": False, "run": {"cmd": "true"}},
    }
    runs["pipeline"] = platform.client.submit("team", json.dumps({"version": 1, "kind": "pipeline", "steps": steps}))[
        "id"
    ]
    assert [platform.end_of(pk)["status"] for pk in runs.values()] == ["succeeded", "failed", "succeeded", "succeeded"]
    return runs


def add_what_never_runs(client, runs):
    for username in ("bob", "carol"):
        client.create_user(username)
    client.create_project("limited")
    client.add_member("limited", "bob")
    client.put_entry("volume", "data", location={"pvc": "data"})
    board = {"version": 1, "kind": "tensorboard", "environment": {"outputs": {"experiments": [runs["done"]]}}}
    files = {"board": json.dumps(board), "notebook": "{version: 1, kind: notebook}"}
    files |= dict.fromkeys(["waiting", "doomed"], polyaxonfile("true"))
    files["schedule"] = polyaxonfile("true", schedule={"every": "1d"})
    made = {name: client.submit("team", content)["id"] for name, content in files.items()}
    return made | {"external": client._json("POST", "projects/team/external-runs/", json={})["id"]}


def logged_model(client, token):
    url, headers = f"{client.url}/api/2.0/mlflow/logged-models", {"Authorization": f"Bearer {token}"}
    answer = httpx.post(url, json={"experiment_id": "0"}, headers=headers, trust_env=False)
    return answer.json()["model"]["info"]["model_id"]


@contextlib.contextmanager
def confined_api(platform, token, log):
    def answers():
        with contextlib.suppress(Unreachable):
            return client.me()

    client = Client(f"http://127.0.0.1:{(port := free_port())}", token)
    env = os.environ | platform.env | {"DJANGO_SETTINGS_MODULE": "polyaxon.server.core.settings"}
    env["POLYAXON_JOB_API_URL"] = client.url
    command = [sys.executable, "-P", confined.__file__, str(port)]
    with log.open("w") as output, subprocess.Popen(command, env=env, stdout=output, stderr=output) as server:
        try:
            wait_until(answers, "the API")
            yield client
        finally:
            server.kill()


def run_schemathesis(world, folder, root):
    """Gives also the statuses with which each operation answered."""
    seed = os.environ.get("POLYAXON_TEST_SEED", 1)
    config = CONFIG.format(seed=seed, examples=EXAMPLES or 12, is_long=json.dumps(bool(EXAMPLES)))
    (folder / "schemathesis.toml").write_text(config)
    command = [sys.executable, "-m", "schemathesis.cli", "run", f"{world['url']}/api/v1/schema/", "--no-color"]
    command += ["--checks", ",".join(CHECKS), "--header", f"Authorization: Bearer {world['token']}"]
    env = {"SCHEMA_TEST_WORLD": json.dumps(world | {"tally": str(folder / "tally")}), "PYTHONPATH": str(root)}
    (folder / "tally").touch()
    result = subprocess.run(command, env=env, cwd=folder, capture_output=True, text=True)
    print(result.stdout[-3000:])
    statuses = defaultdict(list)
    for status, _, operation in (line.partition(" ") for line in (folder / "tally").read_text().splitlines()):
        statuses[operation].append(int(status))
    return result, statuses
