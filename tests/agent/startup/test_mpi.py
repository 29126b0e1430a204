"""One rank of a plain `mpirun python train.py` fails, on a replica of its own, while the other waits for it."""

import pytest

pytestmark = [pytest.mark.frameworks, pytest.mark.extended]

SCRIPT = """
import os, sys
from mpi4py import MPI
if MPI.COMM_WORLD.rank == 1:
    {failure}
MPI.COMM_WORLD.barrier()
"""


@pytest.mark.parametrize("mpi", ["horovod", "openmpi"])
@pytest.mark.parametrize(
    ("failure", "words"),
    [
        ("raise KeyError('label')", "rank 1 raised KeyError: 'label'"),
        ("exit(3)", "rank 1 exited with code 3"),
        ("sys.exit(5)", "rank 1 exited with code 5"),
        ("os._exit(4)", "rank 1 exited with code 4"),
    ],
)
def test_the_run_fails_and_names_it(local, framework_path, mpi, failure, words):
    ended = local.run(
        "mpirun python train.py",
        files={"train.py": SCRIPT.format(failure=failure)},
        framework="pytorch",
        backend="mpi",
        workers=2,
        environment={"env": {"PATH": framework_path(mpi)}},
        termination={"grace_period": 1, "timeout": 90},
    )

    assert ended["status"] == "failed"
    assert words in ended["message"], local.logs(ended["id"])
    assert "SIGALRM" not in ended["message"]


def test_an_error_that_c_printed_and_survived_does_not_limit_the_wait_for_a_peer_that_saves(local, framework_path):
    script = """
        import ctypes, signal
        from mpi4py import MPI
        ctypes.pythonapi.PyRun_SimpleString(b"raise AttributeError('_ARRAY_API not found')")
        signal.setitimer = lambda *_: print("a limit was set")
        print("sum", MPI.COMM_WORLD.allreduce(1))
    """
    options = {"framework": "pytorch", "backend": "mpi", "environment": {"env": {"PATH": framework_path("openmpi")}}}

    ended = local.run("mpirun python train.py", files={"train.py": script}, workers=2, **options)

    assert ended["status"] == "succeeded"
    assert "sum 2" in (log := local.logs(ended["id"]))
    assert "a limit was set" not in log


def test_under_mpich_a_rank_that_never_used_mpi_leaves_the_others_to_finish(local, framework_path):
    script = """
        import os, pathlib, sys, time
        note = pathlib.Path("pid")
        if os.environ["PMI_RANK"] == "1":
            pathlib.Path("new").write_text(str(os.getppid()))
            os.rename("new", note)
            sys.exit(1)
        while not note.exists() or os.path.exists(f"/proc/{note.read_text()}"):  # until its proxy has gone
            time.sleep(0.1)
        print("saved")
    """
    options = {"framework": "pytorch", "backend": "mpi", "environment": {"env": {"PATH": framework_path("horovod")}}}

    ended = local.run("mpirun python train.py", files={"train.py": script}, workers=2, **options)

    assert ended["status"] == "failed"
    assert "saved" in local.logs(ended["id"])
