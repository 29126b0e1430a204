"""MPIJob: the launcher runs its own mpirun, which reaches the workers through our agent."""

import json
from pathlib import PurePosixPath

from polyaxon.spawners import mpi
from polyaxon.spawners.plan import TEMPLATE_COMMAND, Duty, Launch, LaunchTarget, Replica, replicas_of
from polyaxon.spec.pod_template import PodTemplate
from polyaxon.spec.workload import Workload

FOLDER = "/etc/mpi"
NEEDS_PYTHON = (
    "command -v python3 >/dev/null || { echo 'This image has no python3, which an MPIJob needs in place of ssh;"
    " add Python 3.7 or later to it'; exit 127; }; "
)


def duty(spec: Workload, replica: Replica) -> Duty:
    return Duty.LEADER if replica.role == "launcher" else Duty.SERVICE


def launch(spec: Workload, replica: Replica, target: LaunchTarget) -> Launch:
    role = {"K_MPI_JOB_ROLE": replica.role}
    if replica.role == "launcher":
        script = f'{NEEDS_PYTHON}exec {mpi.launcher(TEMPLATE_COMMAND, target)} "$@"'
        return Launch(script, role | _launcher_env(spec, target), [FOLDER])
    agent, template = mpi.agent(replica, target), spec.role("worker").template
    # The agent outlives a command that only prepares the worker, or the launcher would wait for it for ever.
    script = f'{agent} & "$@" && wait $!' if template and runs_beside_the_agent(template) else f"exec {agent}"
    return Launch(NEEDS_PYTHON + script, role)


def runs_beside_the_agent(worker: PodTemplate) -> bool:
    command = worker.main.get("command")
    return bool(command and PurePosixPath(command[0]).name != "sshd")


def _launcher_env(spec: Workload, target: LaunchTarget) -> dict[str, str]:
    options, replicas = spec.runtime_options, replicas_of(spec)
    names, agents = mpi.host_names(replicas, target), mpi.agents_of(replicas, target)
    with_ranks = names[1:] if options.launcher_has_no_rank and agents else names
    template = spec.role("launcher").template
    if template and template.host_prefix:  # A command may list the workers by the operator's names for them.
        agents |= {f"{template.host_prefix}-{worker.name}": target.address(worker) for worker in replicas[1:]}
    hostfile = "POLYAXON_MPI_HOSTFILE" if options.mpi_implementation == "OpenMPI" else "HYDRA_HOST_FILE"
    files = {"hostfile": hostfile, "kubexec.sh": "ssh", "discover_hosts.sh": "list-hosts"}
    return mpi.launcher_env(dict.fromkeys(with_ranks, options.slots_per_worker), agents, target) | {
        "POLYAXON_MPI_COPIES": json.dumps({"folder": FOLDER, "is_mounted": not target.one_machine, "files": files})
    }
