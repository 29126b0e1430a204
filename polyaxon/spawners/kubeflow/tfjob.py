"""TFJob: everything is in TF_CONFIG, under the roles' own names."""

import json

from polyaxon.spawners.plan import AS_WRITTEN, Duty, Launch, Replica, Site
from polyaxon.spec.kubeflow import Kubeflow
from polyaxon.spec.model import Spec

CHIEFS = {"chief", "master"}


def duty(spec: Spec, replica: Replica) -> Duty:
    roles = {role.name for role in spec.roles}
    if replica.role != "worker":
        return Duty.DECIDES if replica.role in CHIEFS else Duty.SERVES if replica.role == "ps" else Duty.WORKS
    if roles & CHIEFS:
        # Between a chief and parameter servers, workers may only execute what they are sent, and never exit.
        return Duty.SERVES if "ps" in roles else Duty.WORKS
    return Duty.DECIDES if replica.index == 0 or (spec.kubeflow or Kubeflow()).needs_all_workers else Duty.WORKS


def launch(spec: Spec, replica: Replica, site: Site) -> Launch:
    if sum(map(len, site.cluster.values())) == 1:
        return Launch(AS_WRITTEN)
    cluster: dict[str, object] = {role: list(map(str, addresses)) for role, addresses in site.cluster.items()}
    if replica.role == "worker" and (spec.kubeflow or Kubeflow()).has_dynamic_workers:
        cluster = {"worker": {replica.index: str(site.address(replica))}, "ps": cluster.get("ps", [])}
    config = {"cluster": cluster, "task": {"type": replica.role, "index": replica.index}, "environment": "cloud"}
    return Launch(AS_WRITTEN, {"TF_CONFIG": json.dumps(config)})
