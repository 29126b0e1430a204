import pytest

from polyaxon.spawners.plan import Launch, Runtime
from tests.spawners.gangs import SCRIPT, duties, launches, plan_of

PLAN = plan_of(Runtime.MXNET, master=1, worker=2, server=1)


def test_the_scheduler_decides_the_workers_work_and_the_servers_serve():
    assert duties(PLAN) == {"master-0": "leader", "worker-0": "worker", "worker-1": "worker", "server-0": "service"}


@pytest.mark.parametrize(
    ("name", "identity"),
    [
        ("master-0", {"DMLC_ROLE": "scheduler"}),
        ("worker-0", {"DMLC_ROLE": "worker", "DMLC_WORKER_ID": "0"}),
        ("worker-1", {"DMLC_ROLE": "worker", "DMLC_WORKER_ID": "1"}),
        ("server-0", {"DMLC_ROLE": "server", "DMLC_SERVER_ID": "0"}),
    ],
)
def test_each_replica_is_told_its_role_and_where_the_scheduler_is(name, identity):
    shared = {
        "DMLC_PS_ROOT_URI": "master-0.gang",
        "DMLC_PS_ROOT_PORT": "2222",
        "DMLC_NUM_WORKER": "2",
        "DMLC_NUM_SERVER": "1",
        "DMLC_USE_KUBERNETES": "1",
    }

    assert launches(PLAN)[name] == Launch(SCRIPT, shared | identity)


def test_on_one_machine_every_replica_keeps_to_loopback():
    for launch in launches(PLAN, one_machine=True).values():
        assert launch.env["DMLC_NODE_HOST"] == launch.env["DMLC_PS_ROOT_URI"] == "127.0.0.1"
        assert "DMLC_USE_KUBERNETES" not in launch.env
