"""W&B sweeps, with scripts that use the real client and have no account."""

import pytest

from tests.examples.running import EXAMPLES

pytestmark = [pytest.mark.frameworks, pytest.mark.extended]

FOLDER = EXAMPLES / "wandb"
BOWL = """
import wandb

with wandb.init(config={"x": 9, "y": 9}) as run:
    run.log({"loss": (run.config.x - 0.3) ** 2 + (run.config.y + 1) ** 2})
"""
BOWLS_SWEEP = """
program: bowl.py
method: bayes
metric: {name: loss, target: 0.01}
run_cap: 40
parameters: {x: {min: -2.0, max: 2.0}, y: {min: -3, max: 3}}
sweep: {seed: 1}
"""


def test_the_digits_are_learnt(platform, framework_path, tmp_path):
    further = tmp_path / "installed.yaml"
    further.write_text("build: {build_steps: []}\nsweep: {seed: 1}")
    files = ("-f", FOLDER / "sweep.yaml", "-f", FOLDER / "cluster.yaml", "-f", further)

    group = platform.json("run", *files, "--max-trials", 4, "--env", f"PATH={framework_path('wandb')}", "--wait")

    assert (group["status"], sum(group["counts"].values())) == ("succeeded", 4), group["message"]
    assert group["counts"].keys() <= {"succeeded", "stopped"}
    best = platform.get(group["best"]["id"])
    history = platform.json("metrics", best["id"], "--name", "val.accuracy")["val.accuracy"]
    assert len(history) == best["params"]["epochs"] == 15
    assert group["best"]["value"] == max(point["value"] for point in history) > 0.9
    assert best["params"]["optimizer"].keys() == {"lr", "batch_size", "weight_decay"}
    assert (platform.warnings(best["id"]), best["param_conflicts"]) == ([], {})


def test_bayes_finds_the_bottom_of_a_bowl(local, framework_path, tmp_path):
    (tmp_path / "bowl.py").write_text(BOWL)
    (tmp_path / "bowl.yaml").write_text(BOWLS_SWEEP)

    pk = local.json("run", "-f", tmp_path / "bowl.yaml", "--env", f"PATH={framework_path('wandb')}")["id"]

    group = local.end_of(pk, timeout=600)
    assert (group["status"], group["reason"]) == ("succeeded", "target_reached"), group["message"]
    assert group["best"]["params"] == {"x": pytest.approx(0.3, abs=0.1), "y": -1}
    assert group["counts"]["succeeded"] < 30
