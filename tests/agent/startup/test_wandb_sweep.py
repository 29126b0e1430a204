"""The real `wandb` client in a trial of a sweep. The cluster's network has no route out."""

import json

import pytest

from tests.agent.startup.test_wandb_client import KEY, account  # noqa: F401

pytestmark = [pytest.mark.frameworks, pytest.mark.extended]

SWEEP = """
program: train.py
method: grid
project: swept
metric: {name: val/acc.max, goal: maximize}
command: [python, '${program}']
parameters:
  lr: {value: 1e-5}
  note: {value: '$(HOME) é'}
  model.depth: {value: 4}
  opt: {parameters: {beta: {value: 0.5}}}
"""
SCRIPT = """
import os, wandb

wandb.login()
defaults = {"lr": 1, "model": {"depth": 2}, "opt": {"beta": 0.9, "eps": 1}}
run = wandb.init(project="own", config=defaults)
run.config.update({"lr": 2}, allow_val_change=True)
assert (run.config.lr, run.config["model.depth"], run.config.note) == (1e-5, 4, "$(HOME) é"), run.config
assert run.sweep_id == os.environ["WANDB_SWEEP_ID"] and run.id == os.environ["WANDB_RUN_ID"]
run.define_metric("val/*", summary="max")
run.define_metric("loss", summary="min,mean")
for value in (0.25, 0.75, float("nan"), 0.5):
    run.log({"val/acc": value, "loss": value})
run.summary["done"] = 1
run.finish()
"""
PARAMS = {"lr": 1e-5, "note": "$(HOME) é", "model.depth": 4, "opt": {"beta": 0.5, "eps": 1}}
METRICS = {"val/acc": 0.75, "val/acc.max": 0.75, "loss": 0.5, "loss.min": 0.25, "loss.mean": 0.5, "done": 1}


@pytest.fixture
def trial(framework_path, tmp_path):
    def trial(platform, **env):
        (tmp_path / "train.py").write_text(SCRIPT)
        (tmp_path / "sweep.yaml").write_text(SWEEP)
        variables = [f"--env={name}={value}" for name, value in {"PATH": framework_path("wandb"), **env}.items()]
        group = platform.json("run", "-f", tmp_path / "sweep.yaml", "--image=python:3.11-slim", *variables, "--wait")
        assert group["status"] == "succeeded", group["message"]
        assert group["best"]["value"] == 0.75
        return platform.get(group["best"]["id"])

    return trial


def test_the_sweeps_values_win_and_a_summary_ranks_the_trial(platform, trial):
    ended = trial(platform)

    assert (ended["params"], ended["param_conflicts"], ended["metrics"]) == (PARAMS, {}, METRICS)
    assert platform.warnings(ended["id"]) == []


def test_without_an_account_nothing_is_sent_and_no_file_for_a_later_sync_has_the_sweep(local, trial, account, tmp_path):  # noqa: F811
    ended = trial(local, HOME=tmp_path, HTTPS_PROXY=f"http://{account.host}")

    assert account.requests == []
    (saved,) = local.outputs(ended["id"]).rglob("*.wandb")
    assert f"polyaxon-{ended['group']}".encode() not in saved.read_bytes()


def test_an_account_gets_the_run_at_its_own_address_but_never_hears_of_the_sweep(local, trial, account, tmp_path):  # noqa: F811
    ended = trial(local, HOME=tmp_path, WANDB_BASE_URL=f"http://{account.host}", WANDB_API_KEY=KEY)

    runs = [json.loads(body)["variables"] for _, _, body in account.requests if b"upsertBucket" in body]
    assert {run.get("sweep") for run in runs} == {None}
    assert (runs[0]["project"], json.loads(runs[0]["config"])["lr"]) == ("swept", {"value": 1e-5})
    assert not [path for path, _, body in account.requests if f"polyaxon-{ended['group']}".encode() in body]
    assert ended["metrics"] == METRICS


WITH_AN_AGENT = """
import wandb

def train():
    run = wandb.init(id="mine")
    run.log({"loss": run.config.x})
    if run.config.x == 1:
        run.finish(exit_code=3)

wandb.login()
wandb.agent(wandb.sweep({"method": "grid", "parameters": {"x": {"values": [7, 8]}}}), function=train, count=2)
"""


def test_a_script_with_its_own_agent_runs_once_a_trial_and_a_run_that_says_it_failed_has(
    platform, framework_path, tmp_path
):
    (tmp_path / "train.py").write_text(WITH_AN_AGENT)
    sweep = "{program: train.py, method: grid, metric: {name: loss}, parameters: {x: {values: [2, 1]}}}"
    (tmp_path / "sweep.yaml").write_text(sweep)
    flags = ("--image=python:3.11-slim", f"--env=PATH={framework_path('wandb')}", "--concurrency=2")

    group = platform.json("run", "-f", tmp_path / "sweep.yaml", *flags, "--wait")

    assert (group["counts"], group["best"]["value"]) == ({"succeeded": 1, "failed": 1}, 2)
    (failed,) = (one for one in platform.json("ls", "--group", group["id"]) if one["status"] == "failed")
    assert "finished its W&B run with the exit code 3" in failed["message"]
