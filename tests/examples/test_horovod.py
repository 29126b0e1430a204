import pytest

from tests.examples.running import on, run_to_success

pytestmark = pytest.mark.frameworks

WORKERS_ON_BOTH_NODES = {"worker": [on("node-1", index=0), on("node-2", index=1)]}
ALL_REDUCE_WITH_MPI4PY = """mpirun python -c '
import os
from mpi4py.MPI import COMM_WORLD as world
total, tasks = world.allreduce(world.rank + 1), world.gather(os.environ["POLYAXON_TASK_INFO"])
if world.rank == 0:
    print(f"sum {total} from {len(set(tasks))} replicas")
'"""


@pytest.mark.parametrize(
    "changes",
    [{}, pytest.param({"run": {"cmd": "horovodrun -np 3 python train.py"}}, marks=pytest.mark.extended)],
    ids=["as shipped", "under horovodrun"],
)
def test_the_master_and_two_workers_train_one_model(platform, framework_path, override, changes):
    both_nodes = override(environment=on("node-1", replicas=WORKERS_ON_BOTH_NODES), **changes)

    run = run_to_success(platform, "horovod/polyaxonfile.yaml", both_nodes, path=framework_path("horovod"))

    accuracy, samples = run.last_report()
    assert run.each_jobs("status") == {"master-0": "succeeded", "worker-0": "stopped", "worker-1": "stopped"}
    assert run.with_equal_weights() == ["rank 0 on master-0", "rank 1 on worker-0", "rank 2 on worker-1"]
    assert samples == 3000
    assert accuracy > 90
    if platform.backend == "kubernetes":
        assert run.each_jobs("node") == {"master-0": "node-1", "worker-0": "node-1", "worker-1": "node-2"}


@pytest.mark.extended
def test_with_the_mpi_backend_the_users_own_mpirun_reaches_every_worker(platform, framework_path, override):
    both_nodes = override(environment={"replicas": WORKERS_ON_BOTH_NODES})

    run = run_to_success(platform, "horovod/mpi.yaml", both_nodes, path=framework_path("horovod"))

    accuracy, samples = run.last_report()
    assert run.each_jobs("status") == {"worker-0": "succeeded", "worker-1": "stopped"}
    assert run.with_equal_weights() == ["rank 0 on worker-0", "rank 1 on worker-1"]
    assert samples == 3000
    assert accuracy > 90
    if platform.backend == "kubernetes":
        assert run.each_jobs("node") == {"worker-0": "node-1", "worker-1": "node-2"}


@pytest.mark.extended
def test_open_mpi_works_as_mpich_does(platform, framework_path, override):
    open_mpi = override(
        environment={"replicas": {"n_workers": 3, **WORKERS_ON_BOTH_NODES}},
        build={"image": "openmpi:test"},
        run={"cmd": ALL_REDUCE_WITH_MPI4PY},
    )

    run = run_to_success(platform, "horovod/mpi.yaml", open_mpi, path=framework_path("openmpi"))

    assert "sum 6 from 3 replicas" in run.log
