"""TensorFlow: everything is in TF_CONFIG."""

import json

from polyaxon.spawners.plan import Duty, Launch, LaunchTarget, Replica, script_of
from polyaxon.spec.workload import Workload


def duty(spec: Workload, replica: Replica) -> Duty:
    if replica.role == "master":
        return Duty.LEADER
    # Beside parameter servers the workers only execute what the chief sends, and never exit either.
    return Duty.SERVICE if any(role.name == "ps" for role in spec.roles) else Duty.WORKER


def launch(spec: Workload, replica: Replica, target: LaunchTarget) -> Launch:
    config = {
        "cluster": {_task_type(role): list(map(str, addresses)) for role, addresses in target.cluster.items()},
        "task": {"type": _task_type(replica.role), "index": replica.index},
        "model_dir": target.outputs_path,
        "environment": "cloud",
    }
    return Launch(script_of(spec, replica, target), {"TF_CONFIG": json.dumps(config)})


def _task_type(role: str) -> str:
    """Returns a role's name in TF_CONFIG. Current TensorFlow refuses the task type `master`."""
    return "chief" if role == "master" else role
