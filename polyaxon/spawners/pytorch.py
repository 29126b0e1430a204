"""PyTorch: the master is rank 0 and holds the rendezvous store."""

import sys

from polyaxon.spawners.plan import Launch, LaunchTarget, Replica, script_of
from polyaxon.spec.workload import Workload

LOOPBACK_INTERFACE = "lo0" if sys.platform == "darwin" else "lo"


def launch(spec: Workload, replica: Replica, target: LaunchTarget) -> Launch:
    return Launch(script_of(spec, replica, target), {**variables(replica, target), "LOCAL_RANK": "0"})


def variables(replica: Replica, target: LaunchTarget) -> dict[str, str]:
    master = target.cluster["master"][0]
    rank = 0 if replica.role == "master" else replica.index + 1
    size = 1 + target.count("worker")
    env = {
        # For `init_process_group` in a plain script, which is one process a replica.
        "MASTER_ADDR": master.host,
        "MASTER_PORT": str(master.port),
        "WORLD_SIZE": str(size),
        "RANK": str(rank),
        # For a bare `torchrun script.py`, which starts one process a GPU.
        "PET_MASTER_ADDR": master.host,
        "PET_MASTER_PORT": str(master.port),
        "PET_NNODES": str(size),
        "PET_NODE_RANK": str(rank),
        "PET_NPROC_PER_NODE": str(replica.processes),
    }
    if target.one_machine:
        env["GLOO_SOCKET_IFNAME"] = LOOPBACK_INTERFACE  # or it uses whatever the machine's name resolves to
    return env
