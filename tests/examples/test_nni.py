import json

import pytest
import yaml

from tests.examples.running import EXAMPLES
from tests.support.claims import make_claim

pytestmark = [pytest.mark.frameworks, pytest.mark.extended]

CONFIG = EXAMPLES / "nni/config.yml"
ODD_RESULTS = """
import nni, numpy
assert list(nni.get_next_parameter()) == ["zebra", "ant"]
print("a progress bar", end="")
nni.report_intermediate_result(numpy.float32(0.5))
nni.report_intermediate_result({"default": float("nan"), "loss": 2, "note": "it's {text}'"})
nni.report_final_result({"default": numpy.int64(3), "intermediate": 9})
raise SystemExit(7)
"""


def test_a_two_role_sweep_runs_an_unmodified_trial(platform, framework_path, tmp_path):
    roles = yaml.safe_load(CONFIG.read_text())["trainingService"]["taskRoles"]
    roles[1]["dockerImage"] = "nni:test"
    (tmp_path / "short.json").write_text(json.dumps({"maxTrialNumber": 2, "trainingService": {"taskRoles": roles}}))
    if platform.cluster:
        make_claim(platform.cluster, platform.namespace, "nni", tmp_path)
        platform.json("catalogue", "add", "volume", "nni", "--pvc=nni", "--mount-path=/tmp/mount", "--all-projects")

    files = ["-f", CONFIG, "-f", tmp_path / "short.json"]
    group = platform.json("run", *files, "--wait", env={"PATH": framework_path("nni")})

    assert (group["status"], group["counts"]) == ("succeeded", {"succeeded": 2}), group["message"]
    trials = sorted(platform.json("ls", "--group", group["id"]), key=lambda trial: trial["id"])
    for number, trial in enumerate(trials):
        curve = [point["value"] for point in platform.json("metrics", trial["id"])["intermediate"]]
        statuses = {job["name"]: job["status"] for job in platform.get(trial["id"])["jobs"]}
        assert f"trial {number} has 100 samples and {trial['params']}" in platform.logs(trial["id"])
        assert len(curve) == 10
        assert curve[0] == pytest.approx(4.06, abs=0.2)
        assert trial["metrics"].keys() == {"default", "intermediate", "slope"}
        assert statuses == {"feeder-0": "stopped", "worker-0": "succeeded"}
    assert group["best"]["value"] == min(trial["metrics"]["default"] for trial in trials)
    if not platform.cluster:
        skipped = "the roles' images, and the storage and service account that the file names"
        assert f"the local backend skips {skipped}" in group["notes"]


def test_results_in_every_form_become_metrics_and_the_exit_code_passes(local, framework_path, tmp_path):
    (tmp_path / "code").mkdir()
    (tmp_path / "code/trial.py").write_text(ODD_RESULTS)
    (tmp_path / "code/polyaxon.py").write_text("raise SystemExit('the code folder hides a module')")
    config = {
        "trainingServicePlatform": "local",
        "trialConcurrency": 1,
        "searchSpace": {name: {"_type": "choice", "_value": [1]} for name in ("zebra", "ant")},
        "tuner": {"builtinTunerName": "GridSearch"},
        "trial": {"command": "python3 trial.py", "codeDir": "code"},
    }
    (tmp_path / "config.json").write_text(json.dumps(config))

    group = local.json("run", "-f", tmp_path / "config.json", "--wait", env={"PATH": framework_path("nni")})

    (trial,) = local.json("ls", "--group", group["id"])
    curves = {
        name: [(p["step"], p["value"]) for p in found] for name, found in local.json("metrics", trial["id"]).items()
    }
    assert curves == {"intermediate": [(0, 0.5), (1, "NaN")], "loss": [(1, 2)], "default": [(0, 3)]}
    assert local.get(trial["id"])["jobs"][0]["exit_code"] == 7
    assert "a progress bar" in local.logs(trial["id"])
