"""Plans and sites for the spawners' tests."""

from polyaxon.spawners.plan import Address, Launch, LaunchTarget, Plan, Runtime
from polyaxon.spawners.registry import make_plan
from polyaxon.spec.kinds import Kind
from polyaxon.spec.resources import Bounds, Resources
from polyaxon.spec.workload import ReplicaSettings, Role, Workload

SCRIPT = "python train.py"


def plan_of(runtime: Runtime, *roles: Role, script: str = SCRIPT, **counts: int) -> Plan:
    counted = [Role(name=name, count=count) for name, count in counts.items()]
    return make_plan(Workload(kind=Kind.EXPERIMENT, runtime=runtime, command=script, roles=[*roles, *counted]))


def with_gpus(count: int) -> ReplicaSettings:
    return ReplicaSettings(resources=Resources(gpu=Bounds(limits=count)))


def duties(plan: Plan) -> dict[str, str]:
    return {replica.name: plan.duty(replica) for replica in plan.replicas}


def launches(plan: Plan, one_machine: bool = False) -> dict[str, Launch]:
    """Replicas are at NAME.gang:2222, or on one machine at 127.0.0.1:5000 and up."""
    cluster: dict[str, list[Address]] = {}
    for port, replica in enumerate(plan.replicas, start=5000):
        address = Address("127.0.0.1", port) if one_machine else Address(f"{replica.name}.gang", 2222)
        cluster.setdefault(replica.role, []).append(address)
    target = LaunchTarget(cluster, "/outputs", "/scripts", one_machine)
    return {replica.name: plan.launch(replica, target) for replica in plan.replicas}
