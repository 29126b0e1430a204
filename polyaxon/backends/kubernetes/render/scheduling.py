"""The parts of a pod that the scheduler reads."""

import math
from decimal import Decimal

from polyaxon.admission.amounts import UNITS
from polyaxon.admission.placement import PREFERRED
from polyaxon.backends.kubernetes.naming import Object
from polyaxon.spec.workload import DEFAULT_SCHEDULER, KUEUE_LABEL, ReplicaSettings, Scheduling, Workload

VOLCANO_ANNOTATION = "scheduling.volcano.sh/queue-name"
STRONGEST_PREFERENCE = 100


def is_left_to_others(spec: Workload) -> bool:
    has_queue = spec.scheduling.queue or any(KUEUE_LABEL in settings.labels for settings in spec.all_settings())
    return bool(has_queue) or spec.scheduling.scheduler_name not in (None, DEFAULT_SCHEDULER)


def queue_labels(scheduling: Scheduling) -> dict[str, str]:
    return {KUEUE_LABEL: scheduling.queue} if scheduling.queue and scheduling.scheduler_name != "volcano" else {}


def queue_annotations(scheduling: Scheduling) -> dict[str, str]:
    return {VOLCANO_ANNOTATION: scheduling.queue} if scheduling.queue and not queue_labels(scheduling) else {}


def node_affinity(settings: ReplicaSettings) -> Object:
    written = settings.affinity.get("nodeAffinity")
    return written if isinstance(written, dict) else {}


def affinity_preferring(settings: ReplicaSettings, node: str | None) -> Object:
    """Adds a preference for the node that admission chose. The scheduler would spread pods, and fragment the GPUs."""
    own = node_affinity(settings).get(PREFERRED, [])
    if not (node and settings.resources and isinstance(own, list)):
        return settings.affinity
    term = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": [node]}]}
    preferred = [*own, {"weight": STRONGEST_PREFERENCE, "preference": term}]
    return settings.affinity | {"nodeAffinity": node_affinity(settings) | {PREFERRED: preferred}}


def resource_name(settings: ReplicaSettings, name: str) -> str:
    accelerator = settings.accelerators.get(name)
    return accelerator.resource if accelerator and accelerator.resource else name


def resources(settings: ReplicaSettings) -> Object:
    rendered: Object = {}
    for name, bounds in settings.resources.items():
        for side, amount in bounds:
            if name not in UNITS:  # Kubernetes refuses a device request that differs from the limit
                rendered.setdefault(side, {})[resource_name(settings, name)] = str(settings.resources.devices(name))
            elif amount is not None:
                rendered.setdefault(side, {})[name] = _quantity(name, amount)
    return rendered


def _quantity(resource: str, amount: Decimal) -> str:
    if resource == "cpu":
        return str(int(amount)) if amount == int(amount) else f"{math.ceil(amount * 1000)}m"
    return f"{int(amount)}Mi" if amount == int(amount) else str(math.ceil(amount * 2**20))
