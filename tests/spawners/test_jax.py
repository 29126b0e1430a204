import pytest

from polyaxon.spawners.plan import Launch, Runtime
from tests.spawners.gangs import SCRIPT, duties, launches, plan_of
from tests.spawners.running import submit

PLAN = plan_of(Runtime.JAX, master=1, worker=2)


def test_the_master_decides_and_the_workers_may_finish():
    assert duties(PLAN) == {"master-0": "leader", "worker-0": "worker", "worker-1": "worker"}


@pytest.mark.parametrize(("name", "process"), [("master-0", "0"), ("worker-0", "1"), ("worker-1", "2")])
def test_each_replica_is_one_process_and_knows_the_coordinator(name, process):
    env = {"JAX_COORDINATOR_ADDRESS": "master-0.gang:2222", "JAX_NUM_PROCESSES": "3", "JAX_PROCESS_ID": process}

    assert launches(PLAN)[name] == Launch(SCRIPT, env | {"POLYAXON_HOOKS": "jax"})


@pytest.mark.frameworks
@pytest.mark.extended
class TestWithJax:
    @pytest.fixture
    def run(self, local, framework_path):
        return lambda script, **options: local.end_of(submit(local, "jax", framework_path("jax"), script, **options))

    @pytest.mark.parametrize(
        ("arguments", "expected"),
        [
            ("num_processes=3", "has num_processes=3, but this run has 2 replicas"),
            ("process_id=0", "has process_id=0, but this replica is process 1"),
        ],
    )
    def test_a_wrong_count_ends_in_a_sentence(self, run, arguments, expected):
        ended = run(f"import jax; jax.distributed.initialize({arguments})", termination={"grace_period": 1})

        assert ended["status"] == "failed"
        assert expected in ended["message"]

    def test_an_error_fails_the_run_without_waiting_for_the_peer(self, run, local):
        script = """
            import atexit, time
            atexit.register(print, "flushed the metrics")
            import jax
            jax.distributed.initialize()
            if jax.process_index() == 1:
                raise KeyError("no such column")
            time.sleep(600)
        """

        ended = run(script, termination={"grace_period": 1})

        assert (ended["status"], ended["culprit"]) == ("failed", "worker-0")
        assert "KeyError: 'no such column'" in ended["message"]
        assert "flushed the metrics" in local.logs(ended["id"], "worker-0")

    def test_an_exit_with_an_error_does_not_wait_for_the_peer_either(self, run):
        script = """
            import sys, time, jax
            jax.distributed.initialize()
            if jax.process_index() == 1:
                sys.exit("no data for this shard")
            time.sleep(600)
        """

        ended = run(script, termination={"grace_period": 1})

        assert (ended["status"], ended["culprit"]) == ("failed", "worker-0")
        assert ended["message"] == "worker-0 exited with code 1; its last line was: no data for this shard"

    def test_an_error_that_c_printed_and_survived_is_no_failure(self, run):
        script = """
            import ctypes, jax
            jax.distributed.initialize()
            ctypes.pythonapi.PyRun_SimpleString(b"raise AttributeError('_ARRAY_API not found')")
        """

        assert run(script)["status"] == "succeeded"

    def test_a_script_for_kubeflow_runs_and_asks_neither_a_proxy_nor_kubernetes(self, run):
        script = """
            import os, socket, jax
            from jax.experimental.multihost_utils import process_allgather
            proxy = socket.create_server(("127.0.0.1", 0))  # it never answers
            os.environ["https_proxy"] = f"http://127.0.0.1:{proxy.getsockname()[1]}"
            os.environ["no_proxy"] = ""
            given = [os.environ[f"JAX_{name}"] for name in ("COORDINATOR_ADDRESS", "NUM_PROCESSES", "PROCESS_ID")]
            jax.distributed.initialize(given[0], int(given[1]), int(given[2]), initialization_timeout=60)
            assert process_allgather(jax.process_index() + 5).tolist() == [5, 6]
        """
        client = {"kubernetes.py": "raise RuntimeError('this pod has no token')"}

        ended = run(script, files=client, environment={"env": {"KUBERNETES_SERVICE_HOST": "127.0.0.1"}})

        assert ended["status"] == "succeeded", ended["message"]
