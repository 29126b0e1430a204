"""MXNet: the master is the scheduler, which exits once every worker has finished."""

from polyaxon.spawners.plan import Address, Duty, Launch, LaunchTarget, Replica, script_of
from polyaxon.spec.workload import Workload

DUTIES = {"master": Duty.LEADER, "worker": Duty.WORKER, "server": Duty.SERVICE}


def duty(spec: Workload, replica: Replica) -> Duty:
    return DUTIES[replica.role]


def launch(spec: Workload, replica: Replica, target: LaunchTarget) -> Launch:
    return Launch(script_of(spec, replica, target), variables(replica, target, target.cluster["master"][0]))


def variables(replica: Replica, target: LaunchTarget, scheduler: Address) -> dict[str, str]:
    env = {
        "DMLC_ROLE": "scheduler" if replica.role == "master" else replica.role,
        "DMLC_PS_ROOT_URI": scheduler.host,
        "DMLC_PS_ROOT_PORT": str(scheduler.port),
        "DMLC_NUM_WORKER": str(target.count("worker")),
        "DMLC_NUM_SERVER": str(target.count("server")),
    }
    if replica.role in ("worker", "server"):
        env[f"DMLC_{replica.role.upper()}_ID"] = str(replica.index)
    if target.one_machine:
        env["DMLC_NODE_HOST"] = target.address(replica).host  # or it looks for an interface other than loopback
    else:
        env["DMLC_USE_KUBERNETES"] = "1"  # or the scheduler tries to bind to its DNS name
    return env
