"""TFJob: everything is in TF_CONFIG, under the roles' own names."""

import json

from polyaxon.spawners.plan import TEMPLATE_COMMAND, Duty, Launch, LaunchTarget, Replica
from polyaxon.spec.workload import Workload

CHIEFS = {"chief", "master"}


def duty(spec: Workload, replica: Replica) -> Duty:
    roles = {role.name for role in spec.roles}
    if replica.role != "worker":
        return Duty.LEADER if replica.role in CHIEFS else Duty.SERVICE if replica.role == "ps" else Duty.WORKER
    if roles & CHIEFS:
        # Between a chief and parameter servers, workers may only execute what they are sent, and never exit.
        return Duty.SERVICE if "ps" in roles else Duty.WORKER
    return Duty.LEADER if replica.index == 0 or spec.runtime_options.needs_all_workers else Duty.WORKER


def launch(spec: Workload, replica: Replica, target: LaunchTarget) -> Launch:
    if sum(map(len, target.cluster.values())) == 1:
        return Launch(TEMPLATE_COMMAND)
    cluster: dict[str, object] = {role: list(map(str, addresses)) for role, addresses in target.cluster.items()}
    if replica.role == "worker" and spec.runtime_options.has_dynamic_workers:
        cluster = {"worker": {replica.index: str(target.address(replica))}, "ps": cluster.get("ps", [])}
    config = {"cluster": cluster, "task": {"type": replica.role, "index": replica.index}, "environment": "cloud"}
    return Launch(TEMPLATE_COMMAND, {"TF_CONFIG": json.dumps(config)})
