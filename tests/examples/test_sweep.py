import pytest

from tests.examples.running import EXAMPLES


def sweep(platform, file):
    group = platform.json("run", "-f", EXAMPLES / "sweep" / file, "--wait")
    assert group["status"] == "succeeded", group["message"]
    return group, platform.json("ls", "--group", group["id"])


@pytest.mark.slow
def test_tpe_finds_the_line(local):
    group, trials = sweep(local, "polyaxonfile.yaml")

    assert group["counts"] == {"succeeded": 12}
    assert group["best"]["value"] == min(trial["metrics"]["loss"] for trial in trials) < 0.05


@pytest.mark.slow
def test_asha_goes_on_from_a_promoted_trials_checkpoint(local):
    group, trials = sweep(local, "asha.yaml")

    promoted = next(trial for trial in trials if trial["params"]["epochs"] == 3)
    assert group["counts"] == {"succeeded": 14}
    assert [line.partition(":")[0] for line in local.logs(promoted["id"], "master-0").splitlines()] == [
        "epoch 2",
        "epoch 3",
    ]
