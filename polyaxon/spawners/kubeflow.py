"""The spawners of Kubeflow's kinds of job, each with the variables and the success rule of its operator."""

import json
from dataclasses import replace
from pathlib import PurePosixPath

from polyaxon.spawners import batches, mpi, mxnet, pytorch
from polyaxon.spawners.plan import TEMPLATE_COMMAND, Address, Duty, Launch, LaunchTarget, Replica, replicas_of
from polyaxon.spec.pod_template import PodTemplate
from polyaxon.spec.workload import Rendezvous, Workload

TUNER_KEY = "tuner-server-key"
"""The annotation that names a TVM server to its tracker."""
CHIEFS = {"chief", "master"}
MPI_FOLDER = "/etc/mpi"
NEEDS_PYTHON = (
    "command -v python3 >/dev/null || { echo 'This image has no python3, which an MPIJob needs in place of ssh;"
    " add Python 3.7 or later to it'; exit 127; }; "
)


def mxjob_duty(spec: Workload, replica: Replica) -> Duty:
    if spec.runtime_options.needs_all_workers:
        return Duty.LEADER if replica.role == "worker" else Duty.SERVICE
    if replica.role in ("scheduler", "tuner") or len(spec.roles) == 1:
        return Duty.LEADER
    return Duty.WORKER if replica.role == "worker" else Duty.SERVICE


def launch_mxjob(spec: Workload, replica: Replica, target: LaunchTarget) -> Launch:
    """Starts MXNet's scheduler, servers and workers, or TVM's tracker, servers and tuner."""
    config = {
        "cluster": {
            role: [{"url": address.host, "port": address.port} for address in addresses]
            for role, addresses in target.cluster.items()
        },
        "labels": {role.name: role.default.annotations.get(TUNER_KEY, "") for role in spec.roles},
        "task": {"type": replica.role, "index": replica.index},
    }
    scheduler = target.cluster.get("scheduler", [Address("", 0)])[0]
    return Launch(TEMPLATE_COMMAND, {"MX_CONFIG": json.dumps(config), **mxnet.variables(replica, target, scheduler)})


def tfjob_duty(spec: Workload, replica: Replica) -> Duty:
    roles = {role.name for role in spec.roles}
    if replica.role != "worker":
        return Duty.LEADER if replica.role in CHIEFS else Duty.SERVICE if replica.role == "ps" else Duty.WORKER
    if roles & CHIEFS:
        # Between a chief and parameter servers, workers may only execute what they are sent, and never exit.
        return Duty.SERVICE if "ps" in roles else Duty.WORKER
    return Duty.LEADER if replica.index == 0 or spec.runtime_options.needs_all_workers else Duty.WORKER


def launch_tfjob(spec: Workload, replica: Replica, target: LaunchTarget) -> Launch:
    if sum(map(len, target.cluster.values())) == 1:
        return Launch(TEMPLATE_COMMAND)
    cluster: dict[str, object] = {role: list(map(str, addresses)) for role, addresses in target.cluster.items()}
    if replica.role == "worker" and spec.runtime_options.has_dynamic_workers:
        cluster = {"worker": {replica.index: str(target.address(replica))}, "ps": cluster.get("ps", [])}
    config = {"cluster": cluster, "task": {"type": replica.role, "index": replica.index}, "environment": "cloud"}
    return Launch(TEMPLATE_COMMAND, {"TF_CONFIG": json.dumps(config)})


def pytorchjob_duty(spec: Workload, replica: Replica) -> Duty:
    return Duty.LEADER if replica.role == spec.roles[0].name else Duty.WORKER


def launch_pytorchjob(spec: Workload, replica: Replica, target: LaunchTarget) -> Launch:
    """Points each replica at the master's store or, under an elastic policy, at the workers' rendezvous."""
    options, pods = spec.runtime_options, target.count("master") + target.count("worker")
    each = options.processes_per_node
    env = {"GLOO_SOCKET_IFNAME": pytorch.LOOPBACK_INTERFACE} if target.one_machine else {}
    if target.count("master"):
        env = pytorch.variables(replica, target) | {"WORLD_SIZE": str(pods * (int(each) if each.isdecimal() else 1))}
    env |= {"PYTHONUNBUFFERED": "1", "PET_NNODES": str(pods), "PET_NPROC_PER_NODE": each}
    env |= pytorch.hooks(spec, replica, target, int(each) if each.isdecimal() else None)
    return Launch(TEMPLATE_COMMAND, env | (_rendezvous(options.elastic, replica, target) if options.elastic else {}))


def mpijob_duty(spec: Workload, replica: Replica) -> Duty:
    return Duty.LEADER if replica.role == "launcher" else Duty.SERVICE


def launch_mpijob(spec: Workload, replica: Replica, target: LaunchTarget) -> Launch:
    launch = launch_under_mpi(spec, replica, target, "worker")
    return replace(launch, env={"K_MPI_JOB_ROLE": replica.role} | launch.env)


def launch_under_mpi(spec: Workload, replica: Replica, target: LaunchTarget, workers: str) -> Launch:
    """Starts the launcher's own mpirun, which reaches the role `workers` through the platform's agent."""
    if replica.role == "launcher":
        script = f'{NEEDS_PYTHON}exec {mpi.launcher(TEMPLATE_COMMAND, target)} "$@"'
        return Launch(script, _launcher_env(spec, target, workers), [MPI_FOLDER])
    agent, template = mpi.agent(replica, target), spec.role(workers).template
    # The agent outlives a command that only prepares the worker, or the launcher would wait for it for ever.
    script = f'{agent} & "$@" && wait $!' if template and runs_beside_the_agent(template) else f"exec {agent}"
    return Launch(NEEDS_PYTHON + script, mpi.rank_env(target))


def runs_beside_the_agent(worker: PodTemplate) -> bool:
    command = worker.main.get("command")
    return bool(command and PurePosixPath(command[0]).name != "sshd")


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


def _launcher_env(spec: Workload, target: LaunchTarget, workers: str) -> dict[str, str]:
    options, replicas = spec.runtime_options, [one for one in replicas_of(spec) if one.role in ("launcher", workers)]
    names, agents = mpi.host_names(replicas, target), mpi.agents_of(replicas, target)
    with_ranks = names[1:] if options.launcher_has_no_rank and agents else names
    for worker in replicas[1:]:  # A command may list the workers by the operator's names for them.
        agents |= dict.fromkeys(_operators_names(spec, worker), target.address(worker))
    hostfile = "POLYAXON_MPI_HOSTFILE" if options.mpi_implementation == "OpenMPI" else "HYDRA_HOST_FILE"
    files = {"hostfile": hostfile, "kubexec.sh": "ssh", "discover_hosts.sh": "list-hosts"}
    return mpi.launcher_env(dict.fromkeys(with_ranks, options.slots_per_worker), agents, target) | {
        "POLYAXON_MPI_COPIES": json.dumps({"folder": MPI_FOLDER, "is_mounted": not target.one_machine, "files": files})
    }


def _operators_names(spec: Workload, worker: Replica) -> list[str]:
    template = spec.role(worker.role).template
    if template and template.subdomain:
        name = batches.jobset_identity(spec, worker).hostname
        return [str(name), f"{name}.{template.subdomain}"]
    return [f"{template.host_prefix}-{worker.name}"] if template and template.host_prefix else []
