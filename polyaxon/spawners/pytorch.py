"""PyTorch: the master is rank 0 and holds the rendezvous store."""

import json
import sys

from polyaxon.spawners.plan import Launch, LaunchTarget, Replica, script_of
from polyaxon.spec.workload import Role, Workload

LOOPBACK_INTERFACE = "lo0" if sys.platform == "darwin" else "lo"


def launch(spec: Workload, replica: Replica, target: LaunchTarget) -> Launch:
    env = {**variables(replica, target), "LOCAL_RANK": "0", **hooks(spec, replica, target)}
    return Launch(script_of(spec, replica, target), env)


def variables(replica: Replica, target: LaunchTarget) -> dict[str, str]:
    master = target.cluster["master"][0]
    size = 1 + target.count("worker")
    env = {
        # For `init_process_group` in a plain script, which is one process a replica.
        "MASTER_ADDR": master.host,
        "MASTER_PORT": str(master.port),
        "WORLD_SIZE": str(size),
        "RANK": str(replica.rank),
        # For Lightning, which starts one process a device itself.
        "NODE_RANK": str(replica.rank),
        # For a bare `torchrun script.py`, which starts one process a GPU.
        "PET_MASTER_ADDR": master.host,
        "PET_MASTER_PORT": str(master.port),
        "PET_NNODES": str(size),
        "PET_NODE_RANK": str(replica.rank),
        "PET_NPROC_PER_NODE": str(replica.processes),
    }
    if target.one_machine:
        env["GLOO_SOCKET_IFNAME"] = LOOPBACK_INTERFACE  # or it uses whatever the machine's name resolves to
    return env


def hooks(spec: Workload, replica: Replica, target: LaunchTarget, each: int | None = None) -> dict[str, str]:
    """Returns the variables for `agent/startup`. `each` is the processes of a replica, if not one for each GPU."""
    roles = sorted(spec.roles, key=lambda role: role.name != "master")
    processes = [count for role in roles for count in ([each] * role.count if each else _processes(role))]
    rank = replica.index + (0 if replica.role == "master" else target.count("master"))
    first = (target.cluster.get("master") or target.cluster["worker"])[0]
    gang = {"rank": rank, "processes": processes, "host": first.host, "port": first.port}
    return {"POLYAXON_HOOKS": "pytorch", "POLYAXON_PYTORCH_GANG": json.dumps(gang, separators=(",", ":"))}


def _processes(role: Role) -> list[int]:
    own = {index: Replica(role.name, index, settings).processes for index, settings in role.by_index.items()}
    usual = Replica(role.name, 0, role.default).processes
    return [own.get(index, usual) for index in range(role.count)]
