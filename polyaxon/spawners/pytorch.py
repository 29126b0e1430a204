"""PyTorch: the master is rank 0 and holds the rendezvous store."""

import json
import sys

from polyaxon.spawners.plan import Address, Launch, LaunchTarget, Replica, script_of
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
        **for_torchrun(master, size, replica.rank, str(replica.processes)),
    }
    if target.one_machine:
        env["GLOO_SOCKET_IFNAME"] = LOOPBACK_INTERFACE  # or it uses whatever the machine's name resolves to
    return env


def for_torchrun(first: Address, nodes: int, rank: int, each: str) -> dict[str, str]:
    """Returns the variables with which a bare `torchrun script.py` starts `each` processes on a replica."""
    return {
        "PET_MASTER_ADDR": first.host,
        "PET_MASTER_PORT": str(first.port),
        "PET_NNODES": str(nodes),
        "PET_NODE_RANK": str(rank),
        "PET_NPROC_PER_NODE": each,
    }


def hooks(spec: Workload, replica: Replica, target: LaunchTarget, each: int | None = None) -> dict[str, str]:
    """Returns the variables for `agent/startup`. `each` is the processes of a replica, if not one for each GPU."""
    roles = sorted(spec.roles, key=lambda role: role.name != "master")
    processes = [count for role in roles for count in ([each] * role.count if each else _processes(role))]
    rank = replica.index + (0 if replica.role == "master" else target.count("master"))
    return gang_hooks((target.cluster.get("master") or target.cluster["worker"])[0], rank, processes)


def gang_hooks(first: Address, rank: int, processes: list[int]) -> dict[str, str]:
    gang = {"rank": rank, "processes": processes, "host": first.host, "port": first.port}
    return {"POLYAXON_HOOKS": "pytorch", "POLYAXON_PYTORCH_GANG": json.dumps(gang, separators=(",", ":"))}


def _processes(role: Role) -> list[int]:
    own = {index: Replica(role.name, index, settings).processes for index, settings in role.by_index.items()}
    usual = Replica(role.name, 0, role.default).processes
    return [own.get(index, usual) for index in range(role.count)]
