"""XGBoost: one process a replica, and the master's holds the tracker. The variables are those of Kubeflow."""

from polyaxon.spawners.plan import Address, Launch, LaunchTarget, Replica, script_of
from polyaxon.spec.workload import Workload


def launch(spec: Workload, replica: Replica, target: LaunchTarget) -> Launch:
    env = variables(target.cluster["master"][0], 1 + target.count("worker"), replica.rank)
    return Launch(script_of(spec, replica, target), env)


def variables(tracker: Address, size: int, rank: int) -> dict[str, str]:
    return {
        "DMLC_TRACKER_URI": tracker.host,
        "DMLC_TRACKER_PORT": str(tracker.port),
        "DMLC_NUM_WORKER": str(size),
        "DMLC_TASK_ID": str(rank),
        "POLYAXON_HOOKS": "xgboost",
    }
