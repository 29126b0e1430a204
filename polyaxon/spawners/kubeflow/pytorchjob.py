"""PyTorchJob: a master holds the store, or under an elastic policy the workers meet at a rendezvous."""

from polyaxon.spawners import pytorch
from polyaxon.spawners.plan import TEMPLATE_COMMAND, Duty, Launch, LaunchTarget, Replica
from polyaxon.spec.workload import Rendezvous, Workload


def duty(spec: Workload, replica: Replica) -> Duty:
    return Duty.LEADER if replica.role == spec.roles[0].name else Duty.WORKER


def launch(spec: Workload, replica: Replica, target: LaunchTarget) -> Launch:
    options, pods = spec.runtime_options, target.count("master") + target.count("worker")
    each = options.processes_per_node
    env = {"GLOO_SOCKET_IFNAME": pytorch.LOOPBACK_INTERFACE} if target.one_machine else {}
    if target.count("master"):
        env = pytorch.variables(replica, target) | {"WORLD_SIZE": str(pods * (int(each) if each.isdecimal() else 1))}
    env |= {"PYTHONUNBUFFERED": "1", "PET_NNODES": str(pods), "PET_NPROC_PER_NODE": each}
    return Launch(TEMPLATE_COMMAND, env | (_rendezvous(options.elastic, replica, target) if options.elastic else {}))


def _rendezvous(elastic: Rendezvous, replica: Replica, target: LaunchTarget) -> dict[str, str]:
    role = "worker" if target.count("worker") else "master"
    first = target.cluster[role][0]
    host, port, conf = elastic.host or first.host, elastic.port or first.port, elastic.conf
    if not elastic.host:
        port = first.port if target.one_machine else port  # only that one is known to be free
        if elastic.backend == "c10d":  # It would guess from its host name, which is not the name in the endpoint.
            conf = {"is_host": str(int((replica.role, replica.index) == (role, 0)))} | conf
    env = {
        "PET_NNODES": f"{elastic.min_replicas}:{elastic.max_replicas}",
        "PET_RDZV_BACKEND": elastic.backend,
        "PET_RDZV_ENDPOINT": f"{host}:{port}",
        "PET_RDZV_ID": elastic.id,
        "PET_RDZV_CONF": ",".join(f"{key}={value}" for key, value in conf.items()),
        "PET_MAX_RESTARTS": elastic.max_restarts,
        "PET_STANDALONE": "1" if elastic.standalone else None,  # torchrun cannot read the operator's empty value
        "PET_LOCAL_ADDR": target.address(replica).host if target.one_machine else None,
    }
    return {name: str(value) for name, value in env.items() if value not in (None, "")}
