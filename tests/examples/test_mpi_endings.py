"""mpirun's daemons put ranks in process groups of their own, which is how ranks get left behind."""

import pytest

pytestmark = [pytest.mark.frameworks, pytest.mark.parametrize("mpi", ["horovod", "openmpi"]), pytest.mark.extended]

IMAGES = {"horovod": "horovod/horovod:0.28.1", "openmpi": "openmpi:test"}


@pytest.fixture
def submit(platform, framework_path, mpi):
    def on_two_workers(rank_script):
        file = platform.write(
            "mpirun sh rank.sh",
            files={"rank.sh": rank_script},
            backend="mpi",
            framework="horovod",
            environment={"replicas": {"n_workers": 2}},
            build={"image": IMAGES[mpi]},
        )
        return platform.json("run", "-f", file, env={"PATH": framework_path(mpi)})["id"]

    return on_two_workers


def test_a_rank_that_fails_on_another_replica_fails_the_experiment(platform, submit):
    pk = submit('test "${PMI_RANK:-$OMPI_COMM_WORLD_RANK}" = 0 || exit 7')

    experiment = platform.end_of(pk)

    assert (experiment["status"], experiment["reason"]) == ("failed", "error")
    assert {job["name"]: job["exit_code"] for job in experiment["jobs"]}["worker-0"] == 7
    assert platform.leftovers(pk) == []


def test_stopping_leaves_no_rank_behind(platform, submit):
    pk = submit("echo training; sleep 600")
    platform.until_logged(pk, "training", count=2)

    assert platform.json("stop", pk)["status"] == "stopped"
    assert platform.leftovers(pk) == []
