import pytest

from tests.examples.running import EXAMPLES


@pytest.mark.slow
def test_a_resumed_run_goes_on_from_its_checkpoint(local):
    file = EXAMPLES / "checkpoints/polyaxonfile.yaml"
    first = local.json("run", "-f", file, "-P", "seconds_per_epoch=0", "--wait")

    resumed = local.json("resume", first["id"], "--wait")

    assert local.logs(first["id"]).endswith("epoch 20: y = 3.00x + 1.00\n")
    assert local.logs(resumed["id"], "master-0") == "resuming after epoch 20\n"
