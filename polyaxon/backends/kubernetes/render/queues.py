"""What a gang's pods tell Kueue or Volcano, so that it admits them together."""

from polyaxon.backends.base import Gang
from polyaxon.backends.kubernetes import naming
from polyaxon.backends.kubernetes.config import ClusterConfig
from polyaxon.backends.kubernetes.naming import Object
from polyaxon.spawners.plan import Replica
from polyaxon.spec.workload import DEFAULT_SCHEDULER, KUEUE_LABEL, VOLCANO_QUEUE, Restart, Workload

KUEUE_GROUP = "kueue.x-k8s.io/pod-group-name"
KUEUE_COUNT = "kueue.x-k8s.io/pod-group-total-count"
KUEUE_RETRIABLE = "kueue.x-k8s.io/retriable-in-group"
VOLCANO = "volcano"
VOLCANO_GROUP = "scheduling.k8s.io/group-name"


def is_left_to_others(spec: Workload) -> bool:
    return bool(kueue_queues(spec)) or spec.scheduling.scheduler_name not in (None, DEFAULT_SCHEDULER)


def kueue_queues(spec: Workload) -> list[str]:
    """Returns the queues of Kueue that the replicas name. One that names none goes with the others."""
    usual = None if spec.scheduling.scheduler_name == VOLCANO else spec.scheduling.queue
    return sorted({queue for settings in spec.all_settings() if (queue := settings.labels.get(KUEUE_LABEL, usual))})


def refusals(spec: Workload) -> list[str]:
    queues = kueue_queues(spec)
    return [f"Kueue admits a gang from one queue, and its replicas name {' and '.join(queues)}"] * (len(queues) > 1)


def warnings(spec: Workload) -> list[str]:
    written = {key for settings in spec.all_settings() for key in (*settings.labels, *settings.annotations)}
    replaced = [key for key in (KUEUE_GROUP, KUEUE_COUNT) if key in written and kueue_queues(spec)]
    return [f"{key} is set by the platform, which gives Kueue each attempt as a group of its own" for key in replaced]


def labels(gang: Gang, name: str) -> dict[str, str]:
    queues = kueue_queues(gang.plan.spec)
    # Kueue admits a group only once all its pods exist, and ends it once all have succeeded.
    return {KUEUE_LABEL: queues[0]} | ({KUEUE_GROUP: name} if gang.plan.is_lockstep else {}) if queues else {}


def annotations(gang: Gang, name: str, own: dict[str, str]) -> dict[str, str]:
    """Adds to a replica's `own`. One that names no group or queue of Volcano's goes with those that do."""
    spec, found = gang.plan.spec, dict(own)
    if kueue_queues(spec) and gang.plan.is_lockstep:
        found[KUEUE_COUNT] = str(len(gang.plan.replicas))
        # Otherwise Kueue holds a failed pod's quota for a replacement, and the pod itself with a finalizer.
        if all(role.restart is Restart.NEVER for role in spec.roles):
            found.setdefault(KUEUE_RETRIABLE, "false")
    if spec.scheduling.scheduler_name == VOLCANO:
        written = _written(spec)
        found.setdefault(VOLCANO_GROUP, written.get(VOLCANO_GROUP, name))
        if queue := written.get(VOLCANO_QUEUE, spec.scheduling.queue):
            found.setdefault(VOLCANO_QUEUE, queue)
    return found


def pod_group(gang: Gang, config: ClusterConfig) -> Object | None:
    """Returns the gang's PodGroup, if it is for Volcano and does not name a group of its own."""
    plan, spec = gang.plan, gang.plan.spec
    written = _written(spec)
    if spec.scheduling.scheduler_name != VOLCANO or VOLCANO_GROUP in written:
        return None
    fields = {
        "minMember": sum(_scheduler_of(spec, replica) == VOLCANO for replica in plan.replicas)
        if plan.is_lockstep
        else 1,
        "queue": written.get(VOLCANO_QUEUE, spec.scheduling.queue),
        "priorityClassName": spec.scheduling.priority_class_name,
    }
    name, ours = naming.gang_name(config.installation, gang.attempt), naming.labels(config.installation, gang.attempt)
    return {
        "apiVersion": "scheduling.volcano.sh/v1beta1",
        "kind": "PodGroup",
        "metadata": {"name": name, "namespace": config.namespace, "labels": ours},
        "spec": {key: value for key, value in fields.items() if value},
    }


def _written(spec: Workload) -> dict[str, str]:
    return {key: value for settings in spec.all_settings() for key, value in settings.annotations.items()}


def _scheduler_of(spec: Workload, replica: Replica) -> object:
    template = spec.role(replica.role).template
    return (template and template.pod.get("schedulerName")) or spec.scheduling.scheduler_name
