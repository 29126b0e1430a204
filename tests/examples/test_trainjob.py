import json

import pytest

from tests.examples.running import EXAMPLES, Run

pytestmark = [pytest.mark.frameworks, pytest.mark.extended]


def pulling_nothing(folder, *jobs):
    """Some stock images have the tag `latest`, which kubelet would always pull."""
    pod = {"spec": {"containers": [{"name": "node", "imagePullPolicy": "IfNotPresent"}]}}
    patch = {"targetJobs": [{"name": job} for job in jobs], **pod}
    (folder / "patch.json").write_text(json.dumps({"spec": {"podTemplateOverrides": [patch]}}))
    return folder / "patch.json"


@pytest.mark.parametrize(
    ("example", "code", "framework", "statuses"),
    [
        ("torch.yaml", "pytorch", "pytorch", {"node-0": "succeeded", "node-1": "succeeded"}),
        ("jax.yaml", "jax", "jax", {"node-0": "succeeded", "node-1": "succeeded"}),
        ("xgboost.yaml", "xgboost", "xgboost", {"node-0": "succeeded", "node-1": "succeeded"}),
        ("deepspeed.yaml", "deepspeed", "deepspeed-mpi", {"launcher-0": "succeeded", "node-0": "stopped"}),
    ],
    ids=["torch", "jax", "xgboost", "deepspeed"],
)
def test_a_stock_runtime_trains_one_model_on_two_nodes(
    platform, framework_path, tmp_path, example, code, framework, statuses
):
    patch = pulling_nothing(tmp_path, *{name.removesuffix("-0") for name in statuses if name.endswith("-0")})
    files = ["-f", EXAMPLES / "trainjob" / example, "-f", patch, "--code", EXAMPLES / code]

    result = platform.cli("run", *files, "--wait", "--json", env={"PATH": framework_path(framework)})

    assert result.stdout, result.stderr
    experiment = json.loads(result.stdout)
    run = Run({job["name"]: job for job in experiment["jobs"]}, platform.logs(experiment["id"]))
    assert run.each_jobs("status") == statuses, f"{experiment['message']}\n{run.log}"
    assert experiment["status"] == "succeeded"
    assert set(run.each_jobs("restart").values()) == {0}
    assert run.with_equal_weights() == ["rank 0", "rank 1"]
    assert run.last_report()[0] > 90
