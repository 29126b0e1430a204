from decimal import Decimal

import pytest

from polyaxon.spawners.plan import Duty, Launch, Runtime
from polyaxon.spawners.registry import SPAWNERS
from polyaxon.spec.resources import Bounds, Resources
from polyaxon.spec.workload import ReplicaSettings, Role
from tests.spawners.gangs import SCRIPT, duties, launches, plan_of

ROLES = {
    Runtime.NONE: ["master"],
    Runtime.PYTORCH: ["master", "worker"],
    Runtime.TENSORFLOW: ["master", "worker", "ps"],
    Runtime.MXNET: ["master", "worker", "server"],
    Runtime.HOROVOD: ["master", "worker"],
    Runtime.MPI: ["worker"],
}


def test_every_wiring_has_a_spawner():
    assert set(SPAWNERS) == set(Runtime)


def test_without_a_framework_the_command_runs_as_written():
    assert launches(plan_of(Runtime.NONE, master=1)) == {"master-0": Launch(SCRIPT)}


@pytest.mark.parametrize("runtime", ROLES)
def test_the_first_replica_alone_decides(runtime):
    plan = plan_of(runtime, **{role: 1 if role == "master" else 3 for role in ROLES[runtime]})

    assert [name for name, duty in duties(plan).items() if duty == Duty.LEADER] == [f"{ROLES[runtime][0]}-0"]


@pytest.mark.parametrize(
    ("runtime", "role"), [(runtime, role) for runtime, roles in ROLES.items() for role in roles if role != "master"]
)
def test_each_replica_gets_its_own_settings_and_no_other_replicas(runtime, role):
    usual, special = ReplicaSettings(node_selector={"disk": "hdd"}), ReplicaSettings(node_selector={"disk": "ssd"})
    roles = [
        Role(name=name, count=3, default=usual, by_index={1: special}) if name == role else Role(name=name)
        for name in ROLES[runtime]
    ]

    selectors = {replica.name: replica.settings.node_selector for replica in plan_of(runtime, *roles).replicas}

    assert {name: selector for name, selector in selectors.items() if selector} == {
        f"{role}-0": {"disk": "hdd"},
        f"{role}-1": {"disk": "ssd"},
        f"{role}-2": {"disk": "hdd"},
    }


def test_total_resources_are_the_exact_sum_over_all_roles():
    tenth = ReplicaSettings(resources=Resources(cpu=Bounds(requests=Decimal("0.1"))))
    roles = [Role(name=name, count=count, default=tenth) for name, count in [("master", 1), ("worker", 7), ("ps", 2)]]

    plan = plan_of(Runtime.TENSORFLOW, *roles)

    assert plan.role_counts == {"master": 1, "worker": 7, "ps": 2}
    assert plan.total_resources.as_json() == {"cpu": {"requests": 1}}
