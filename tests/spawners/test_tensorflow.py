import json

import pytest

from polyaxon.spawners.plan import Runtime
from tests.spawners.gangs import SCRIPT, duties, launches, plan_of

WITH_PS = plan_of(Runtime.TENSORFLOW, master=1, worker=2, ps=1)
MIRRORED = plan_of(Runtime.TENSORFLOW, master=1, worker=1)


def test_beside_parameter_servers_everything_but_the_chief_only_serves():
    assert duties(WITH_PS) == {"master-0": "leader", "worker-0": "service", "worker-1": "service", "ps-0": "service"}


def test_without_parameter_servers_the_workers_get_time_to_finish():
    assert duties(MIRRORED) == {"master-0": "leader", "worker-0": "worker"}


@pytest.mark.parametrize(
    ("name", "task_type", "index"),
    [("master-0", "chief", 0), ("worker-0", "worker", 0), ("worker-1", "worker", 1), ("ps-0", "ps", 0)],
)
def test_tf_config_holds_the_cluster_and_the_replicas_own_task(name, task_type, index):
    launch = launches(WITH_PS)[name]

    assert launch.command == SCRIPT
    assert json.loads(launch.env["TF_CONFIG"]) == {
        "cluster": {
            "chief": ["master-0.gang:2222"],
            "worker": ["worker-0.gang:2222", "worker-1.gang:2222"],
            "ps": ["ps-0.gang:2222"],
        },
        "task": {"type": task_type, "index": index},
        "model_dir": "/outputs",
        "environment": "cloud",
    }


def test_tf_config_names_no_role_without_replicas():
    config = json.loads(launches(MIRRORED, one_machine=True)["worker-0"].env["TF_CONFIG"])

    assert config["cluster"] == {"chief": ["127.0.0.1:5000"], "worker": ["127.0.0.1:5001"]}
