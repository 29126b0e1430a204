"""MXJob: MXNet's scheduler, servers and workers, or TVM's tracker, servers and tuner."""

import json

from polyaxon.spawners import mxnet
from polyaxon.spawners.plan import TEMPLATE_COMMAND, Address, Duty, Launch, LaunchTarget, Replica
from polyaxon.spec.workload import Workload

TUNER_KEY = "tuner-server-key"
"""The annotation that names a TVM server to its tracker."""


def duty(spec: Workload, replica: Replica) -> Duty:
    if spec.runtime_options.needs_all_workers:
        return Duty.LEADER if replica.role == "worker" else Duty.SERVICE
    if replica.role in ("scheduler", "tuner") or len(spec.roles) == 1:
        return Duty.LEADER
    return Duty.WORKER if replica.role == "worker" else Duty.SERVICE


def launch(spec: Workload, replica: Replica, target: LaunchTarget) -> Launch:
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
