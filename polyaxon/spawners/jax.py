"""JAX: one process a replica, and the master is the coordinator."""

from polyaxon.spawners.plan import Address, Launch, LaunchTarget, Replica, script_of
from polyaxon.spec.workload import Workload


def launch(spec: Workload, replica: Replica, target: LaunchTarget) -> Launch:
    env = variables(target.cluster["master"][0], 1 + target.count("worker"), replica.rank)
    return Launch(script_of(spec, replica, target), env)


def variables(coordinator: Address, size: int, rank: int) -> dict[str, str]:
    return {
        "JAX_COORDINATOR_ADDRESS": str(coordinator),
        # Kubeflow's names, which JAX itself does not read: the hook passes them on.
        "JAX_NUM_PROCESSES": str(size),
        "JAX_PROCESS_ID": str(rank),
        "POLYAXON_HOOKS": "jax",
    }
