"""The spawner of Kubeflow's TrainJob: a JobSet, whose trainer also has the variables of its framework."""

from dataclasses import replace

from polyaxon.spawners import batches, jax, kubeflow, pytorch, xgboost
from polyaxon.spawners.plan import TEMPLATE_COMMAND, Launch, LaunchTarget, Replica
from polyaxon.spec.workload import Workload

PORT = 29500
RESERVED = {
    "torch": ("PET_NNODES", "PET_NPROC_PER_NODE", "PET_NODE_RANK", "PET_MASTER_ADDR", "PET_MASTER_PORT"),
    "jax": ("JAX_NUM_PROCESSES", "JAX_PROCESS_ID", "JAX_COORDINATOR_ADDRESS"),
    "xgboost": ("DMLC_TRACKER_URI", "DMLC_TRACKER_PORT", "DMLC_TASK_ID", "DMLC_NUM_WORKER"),
    "mpi": ("OMPI_MCA_orte_default_hostfile", "OMPI_MCA_orte_keep_fqdn_hostnames", "OMPI_MCA_orte_set_default_slots"),
}
"""The variables that each policy of a runtime sets, and a TrainJob may not."""


def launch(spec: Workload, replica: Replica, target: LaunchTarget) -> Launch:
    in_set, role = batches.launch(spec, replica, target), spec.runtime_options.training_role
    if spec.framework == "mpi" and replica.role in ("launcher", role):
        own = kubeflow.launch_under_mpi(spec, replica, target, role)
    elif spec.framework and replica.role == role:
        own = Launch(TEMPLATE_COMMAND, _variables(spec, replica, target) | {"POLYAXON_TRAINING_ROLE": role})
    else:
        return in_set
    return replace(own, env=in_set.env | own.env)


def _variables(spec: Workload, replica: Replica, target: LaunchTarget) -> dict[str, str]:
    first, nodes = target.cluster[replica.role][0], target.count(replica.role)
    if spec.framework == "jax":
        return jax.variables(first, nodes, replica.index)
    if spec.framework == "xgboost":
        env = xgboost.variables(first, nodes * replica.processes, replica.index)
        # With a worker for each GPU the script starts the processes and numbers them, which the hook would not know.
        return env if replica.processes == 1 else env | {"POLYAXON_HOOKS": ""}
    each = spec.runtime_options.processes_per_node
    processes = [int(each) if each.isdecimal() else replica.processes] * nodes
    return pytorch.for_torchrun(first, nodes, replica.index, each) | pytorch.gang_hooks(first, replica.index, processes)
