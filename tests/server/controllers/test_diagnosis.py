"""Real PyTorch replicas all die when one does. Only one of them is to blame."""

import pytest

TRAIN = """
    import torch
    import torch.distributed as dist

    dist.init_process_group("gloo")
    for step in range(100_000):
        if dist.get_rank() == 2 and step == 5:
            raise ValueError("the batch is empty")
        dist.all_reduce(torch.ones(10))
"""


@pytest.mark.extended
@pytest.mark.frameworks
@pytest.mark.parametrize("trial", range(10))
def test_the_worker_that_raised_is_named_and_its_peers_are_not(platform, framework_path, trial):
    image = {"image": "pytorch/pytorch:2.8.0-cuda12.8-cudnn9-runtime"}
    file = platform.write("python train.py", workers=2, build=image, files={"train.py": TRAIN})

    experiment = platform.json("run", "-f", file, "--wait", env={"PATH": framework_path("pytorch")})

    assert (experiment["reason"], experiment["culprit"]) == ("error", "worker-1"), platform.logs(experiment["id"])
    assert "ValueError: the batch is empty" in experiment["message"]
    assert [job["reason"] for job in experiment["jobs"]] == ["peer_failed", "peer_failed", "error"]
    assert platform.leftovers(experiment["id"]) == []
