"""MPI: the first replica runs the user's mpirun, and an agent on each other replica stands in for sshd.

MPICH, Open MPI 4 and Open MPI 5 each ignore the others' variables, so all are set.
"""

import json
import shlex
from collections.abc import Mapping, Sequence
from ipaddress import IPv4Address

from polyaxon.spawners.plan import Address, Duty, Launch, LaunchTarget, Replica, replicas_of, script_of
from polyaxon.spec.workload import Workload

LAUNCHER_ENV = {
    "HYDRA_LAUNCHER": "ssh",
    # Ranks keep their own replica's variables, such as CUDA_VISIBLE_DEVICES, as they do under Open MPI.
    "HYDRA_ENV": "none",
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    # Open MPI's daemons insist on finding such a program on the workers too, though they never run it.
    "OMPI_MCA_plm_rsh_agent": "ssh:false",
    "PRTE_MCA_plm_ssh_agent": "ssh:false",
    # Only the launcher can reach the agents, and what they start must stay theirs to stop.
    "OMPI_MCA_plm_rsh_no_tree_spawn": "1",
    "PRTE_MCA_plm_ssh_no_tree_spawn": "1",
    "OMPI_MCA_orte_leave_session_attached": "1",
    "PRTE_MCA_prte_leave_session_attached": "1",
    # Host names must reach the agent as they were written.
    "OMPI_MCA_orte_keep_fqdn_hostnames": "1",
    "PRTE_MCA_prte_keep_fqdn_hostnames": "1",
    "OMPI_MCA_regx": "naive",
    # Replicas that share a machine would all pin themselves to its first core.
    "OMPI_MCA_hwloc_base_binding_policy": "none",
    "PRTE_MCA_hwloc_default_binding_policy": "none",
}
LOOPBACK_ENV = {
    "OMPI_MCA_btl": "self,tcp",
    "OMPI_MCA_btl_tcp_if_include": "127.0.0.0/8",
    "OMPI_MCA_oob_tcp_if_include": "127.0.0.0/8",
}


def duty(spec: Workload, replica: Replica) -> Duty:
    return Duty.LEADER if _is_launcher(spec, replica) else Duty.SERVICE


def launch(spec: Workload, replica: Replica, target: LaunchTarget) -> Launch:
    return launch_script(script_of(spec, replica, target), spec, replica, target)


def launch_script(script: str, spec: Workload, replica: Replica, target: LaunchTarget) -> Launch:
    if not _is_launcher(spec, replica):
        return Launch(f"exec {agent(replica, target)}", rank_env(target))
    replicas = replicas_of(spec)
    slots = {name: peer.processes for name, peer in zip(host_names(replicas, target), replicas, strict=True)}
    return Launch(f"exec {launcher(script, target)}", launcher_env(slots, agents_of(replicas, target), target))


def rank_env(target: LaunchTarget) -> dict[str, str]:
    """With the start-up hooks, a rank that fails says which it is. The launcher has no agent, so its port is free."""
    launcher = next(iter(target.cluster.values()))[0]
    return {"POLYAXON_HOOKS": "mpi"} | ({"POLYAXON_MPI_STORE": str(launcher)} if target.one_machine else {})


def agent(replica: Replica, target: LaunchTarget) -> str:
    address = target.address(replica)
    return _python(
        target, "mpi_agent.py", "serve", address.host if target.one_machine else "0.0.0.0", str(address.port)
    )


def launcher(script: str, target: LaunchTarget) -> str:
    return _python(target, "mpi_launcher.py", script)


def host_names(replicas: Sequence[Replica], target: LaunchTarget) -> list[str]:
    """Returns each replica's host name. mpirun needs distinct names, so on one machine each gets a loopback alias."""
    if target.one_machine:
        return [str(IPv4Address("127.0.0.1") + position) for position in range(len(replicas))]
    return [target.address(replica).host for replica in replicas]


def agents_of(replicas: Sequence[Replica], target: LaunchTarget) -> dict[str, Address]:
    """Returns the agents' addresses by host name. The first replica is the launcher, which has no agent."""
    return dict(zip(host_names(replicas, target)[1:], map(target.address, replicas[1:]), strict=True))


def launcher_env(slots: Mapping[str, int], agents: Mapping[str, Address], target: LaunchTarget) -> dict[str, str]:
    return {
        **rank_env(target),
        **LAUNCHER_ENV,
        **(LOOPBACK_ENV if target.one_machine else {}),
        "POLYAXON_MPI_SIZE": str(sum(slots.values())),
        "POLYAXON_MPI_HOSTS": ",".join(f"{name}:{count}" for name, count in slots.items()),
        "POLYAXON_MPI_AGENTS": json.dumps({name: [agent.host, agent.port] for name, agent in agents.items()}),
    }


def _is_launcher(spec: Workload, replica: Replica) -> bool:
    return (replica.role, replica.index) == (spec.roles[0].name, 0)


def _python(target: LaunchTarget, file: str, *arguments: str) -> str:
    return shlex.join(["python3", "-I", f"{target.scripts_path}/{file}", *arguments])
