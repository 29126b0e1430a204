import json

import pytest

from tests.examples.running import EXAMPLES, Run

pytestmark = pytest.mark.frameworks

RANKS_WITH_MPI4PY = """
import os
from mpi4py.MPI import COMM_WORLD as world
tasks = world.gather(os.environ["POLYAXON_TASK_INFO"])
if world.rank == 0:
    print(*tasks)
"""


def run(platform, example, code, *overrides, path=None):
    files = [word for file in (EXAMPLES / "kubeflow" / example, *overrides) for word in ("-f", file)]
    options = ["--code", EXAMPLES / code, "--env", "OMP_NUM_THREADS=1", "--wait"]
    experiment = platform.json("run", *files, *options, env={"PATH": path} if path else None)
    log = platform.logs(experiment["id"])
    assert experiment["status"] == "succeeded", f"{experiment['message']}\n{log}"
    return Run({job["name"]: job for job in experiment["jobs"]}, log)


def mpi_override(folder, image, launcher, **spec):
    main = {"name": "main", "image": image, "imagePullPolicy": "IfNotPresent"}
    roles = {
        role: {"template": {"spec": {"containers": [main | container]}}}
        for role, container in (("Launcher", {"command": launcher}), ("Worker", {}))
    }
    (folder / "override.json").write_text(json.dumps({"spec": {"mpiReplicaSpecs": roles, **spec}}))
    return folder / "override.json"


@pytest.mark.extended
@pytest.mark.cluster
def test_an_mxjob_trains_one_model_and_its_scheduler_decides(kubernetes):
    done = run(kubernetes, "mxjob.yaml", "mxnet")

    statuses = done.each_jobs("status")
    assert statuses.pop("server-0") in {"succeeded", "stopped"}
    assert statuses == dict.fromkeys(["scheduler-0", "worker-0", "worker-1"], "succeeded")
    assert done.with_equal_weights() == ["rank 0", "rank 1"]
    assert done.last_report()[0] > 90


@pytest.mark.extended
@pytest.mark.cluster
def test_a_tuner_times_kernels_on_the_server_that_the_tracker_has_under_the_key(kubernetes):
    done = run(kubernetes, "tune/mxjob.yaml", "kubeflow/tune")

    assert done.each_jobs("status") == {"tuner-0": "succeeded", "tunertracker-0": "stopped", "tunerserver-0": "stopped"}
    assert done.log.count(" on small-cpu: ") == done.log.count(f"sum {4095 * 4096}") == 3


@pytest.mark.extended
@pytest.mark.cluster
def test_a_tfjob_keeps_its_weights_on_the_parameter_server(kubernetes):
    done = run(kubernetes, "tfjob.yaml", "tensorflow")

    assert done.each_jobs("status") == {"chief-0": "succeeded", "worker-0": "stopped", "ps-0": "stopped"}
    assert "the weights are on /job:ps/replica:0/task:0" in done.log
    assert done.last_report() == (pytest.approx(99.4, abs=0.2), 3000)


@pytest.mark.extended
@pytest.mark.cluster
@pytest.mark.parametrize("example", ["pytorchjob.yaml", "elastic.yaml"])
def test_a_pytorchjob_trains_one_model(kubernetes, example):
    done = run(kubernetes, example, "pytorch")

    assert done.with_equal_weights() == ["rank 0", "rank 1"]
    assert done.last_report()[1] == 3000
    assert set(done.each_jobs("restart").values()) == {0}


@pytest.mark.extended
def test_an_mpijob_has_its_ranks_on_the_workers_alone(platform, framework_path):
    done = run(platform, "mpijob.yaml", "horovod", path=framework_path("horovod"))

    assert done.each_jobs("status") == {"launcher-0": "succeeded", "worker-0": "stopped", "worker-1": "stopped"}
    assert done.with_equal_weights() == ["rank 0 on worker-0", "rank 1 on worker-1"]
    assert done.last_report()[1] == 3000


@pytest.mark.extended
def test_open_mpi_fills_each_workers_slots_from_kubeflows_hostfile(platform, framework_path, tmp_path):
    command = ["mpirun", "--hostfile", "/etc/mpi/hostfile", "python", "-c", RANKS_WITH_MPI4PY]
    open_mpi = mpi_override(tmp_path, "openmpi:test", command, slotsPerWorker=2)

    done = run(platform, "mpijob.yaml", "horovod", open_mpi, path=framework_path("openmpi"))

    assert " ".join(json.dumps({"type": "worker", "index": index}) for index in (0, 0, 1, 1)) in done.log


@pytest.mark.cluster
@pytest.mark.extended
def test_an_mpijob_whose_image_has_no_python_says_so(kubernetes, tmp_path):
    busybox = mpi_override(tmp_path, "busybox:latest", ["mpirun"])

    ended = kubernetes.json("run", "-f", EXAMPLES / "kubeflow/mpijob.yaml", "-f", busybox, "--wait")

    assert ended["status"] == "failed"
    assert "This image has no python3" in ended["message"] + kubernetes.logs(ended["id"])
