"""Reads a pod's status."""

from datetime import datetime, timedelta

from polyaxon.backends.kubernetes.naming import (
    ALL_CONTAINERS,
    CONTAINER,
    GRACE_PERIOD,
    HELPER,
    MAIN,
    STOPPED_AT,
    Object,
    container_in,
)
from polyaxon.lifecycle.statuses import Reason

DISRUPTION_REASONS = {
    "PreemptionByScheduler": Reason.PREEMPTED,
    "EvictionByEvictionAPI": Reason.EVICTED,
    "TerminationByKubelet": Reason.EVICTED,
    "DeletionByTaintManager": Reason.NODE_LOST,
    "DeletionByPodGC": Reason.NODE_LOST,
}
NEVER_RAN = ("StartError", "ContainerCannotRun", "ContainerStatusUnknown")


def statuses(pod: Object) -> list[Object]:
    return [*pod["status"].get("initContainerStatuses", []), *pod["status"].get("containerStatuses", [])]


def container_state(pod: Object, container: str) -> Object:
    """Returns a container's state. For a helper that kubelet has restarted, it is that of its first end."""
    name = container_in(pod, container)
    status = next((status for status in statuses(pod) if status["name"] == name), {})
    state: Object = (container == HELPER and status.get("lastState")) or status.get("state", {})
    return state


def container_spec(pod: Object, container: str) -> Object:
    name, spec = container_in(pod, container), pod["spec"]
    return next(
        (found for found in (*spec.get("containers", []), *spec.get("initContainers", [])) if found["name"] == name), {}
    )


def image_of(pod: Object) -> str:
    """Returns the main container's image as NAME@DIGEST, once the node has it. A tag alone may be moved later."""
    name = container_in(pod, MAIN)
    status = next((status for status in statuses(pod) if status["name"] == name), {})
    if not status.get("imageID"):
        return ""
    image = container_spec(pod, MAIN).get("image") or status["image"]  # a deleted pod's spec is not stored
    return f"{image.partition('@')[0]}@{status['imageID'].rpartition('@')[2]}"


def users_other_containers(pod: Object) -> list[Object]:
    """Returns the statuses of a template's init containers and sidecars."""
    ours = (container_in(pod, MAIN), container_in(pod, HELPER))
    return [status for status in statuses(pod) if status["name"] not in ours and CONTAINER in pod["metadata"]["labels"]]


def awaited_containers(pod: Object) -> list[Object]:
    """Returns the statuses of the containers that must succeed beside the main one."""
    regular = pod["status"].get("containerStatuses", []) if ALL_CONTAINERS in pod["metadata"]["labels"] else []
    return [status for status in users_other_containers(pod) if status in regular]


def awaits_a_probe(pod: Object) -> bool:
    probed = {c["name"] for c in pod["spec"].get("containers", []) if c.keys() & {"startupProbe", "readinessProbe"}}
    return any(status["name"] in probed and not status.get("ready") for status in statuses(pod))


def passed_deadline(pod: Object) -> int | None:
    """Returns the template's activeDeadlineSeconds, if that ended the pod. A deadline of 1 is how we stop one."""
    seconds, began = pod["spec"].get("activeDeadlineSeconds", 1), parse_time(pod["status"].get("startTime"))
    if seconds == 1 or not began:
        return None
    if has_log(pod):  # kubelet gives its reason only once every container has ended
        finished = parse_time((exit_of(pod, MAIN) or {}).get("finishedAt"))
        return seconds if finished and (finished - began).total_seconds() >= seconds else None
    return seconds if pod["status"].get("reason") == "DeadlineExceeded" else None


def exit_of(pod: Object, container: str) -> Object | None:
    return container_state(pod, container).get("terminated")


def got_sigterm(pod: Object) -> bool:
    """Whether launch.sh has noted a stop in the termination message. Kubernetes knows only of those that it makes."""
    return "polyaxon: got SIGTERM" in (exit_of(pod, MAIN) or {}).get("message", "")


def waits_for_helper(pod: Object) -> bool:
    return GRACE_PERIOD in pod["metadata"]["labels"]


def upload_kind(pod: Object) -> str:
    """Returns what the pod's helper uploads, for a message."""
    words = container_spec(pod, HELPER)["command"]
    return "outputs" if any(word.startswith("--save-as=") for word in words) else "metrics"


def end_of_work(pod: Object) -> Object | None:
    """Returns the final container state, once both the command and the saving that follows it have ended."""
    return exit_of(pod, MAIN) and exit_of(pod, HELPER if waits_for_helper(pod) else MAIN)


def grace_period(pod: Object) -> int:
    """Returns the command's grace period, without the time that the pod gets for saving."""
    return int(pod["metadata"]["labels"].get(GRACE_PERIOD, pod["spec"]["terminationGracePeriodSeconds"]))


def has_log(pod: Object) -> bool:
    ended = exit_of(pod, MAIN)
    return ended.get("reason") not in NEVER_RAN if ended else "running" in container_state(pod, MAIN)


def started_at(pod: Object) -> datetime | None:
    state = exit_of(pod, MAIN) or container_state(pod, MAIN).get("running", {})
    return parse_time(state.get("startedAt")) if has_log(pod) else None


def is_finished(pod: Object) -> bool:
    return pod["status"].get("phase") in ("Succeeded", "Failed")


def condition(pod: Object, kind: str) -> Object:
    return next((found for found in pod["status"].get("conditions", []) if found["type"] == kind), {})


def node_is_silent(pod: Object) -> bool:
    """Whether the pod's node has stopped answering. Only then is a pod with ready containers and gates not Ready."""
    ready = condition(pod, "Ready")
    is_marked = ready.get("status") == "False" and ready.get("reason") != "ReadinessGatesNotReady"
    return is_marked and condition(pod, "ContainersReady").get("status") == "True"


def silent_since(pod: Object) -> datetime | None:
    return parse_time(condition(pod, "Ready").get("lastTransitionTime")) if node_is_silent(pod) else None


def is_stopped(pod: Object) -> bool:
    """Whether we have stopped the pod, even if only after its command had ended."""
    return bool(pod["spec"].get("activeDeadlineSeconds") == 1)


def stopped_at(pod: Object) -> datetime | None:
    return parse_time(pod["metadata"].get("annotations", {}).get(STOPPED_AT))


def deletion_deadline(pod: Object) -> datetime | None:
    return parse_time(pod["metadata"].get("deletionTimestamp"))


def deleted_at(pod: Object) -> datetime | None:
    deadline = deletion_deadline(pod)
    return deadline and deadline - timedelta(seconds=pod["metadata"].get("deletionGracePeriodSeconds", 0))


def disruption(pod: Object) -> Reason | None:
    """Returns what took the pod away before its work was done, if anything. Its exit code then means nothing."""
    target, deleted = condition(pod, "DisruptionTarget"), deleted_at(pod)
    is_target = target.get("status") == "True" and (deleted or is_finished(pod))
    began = parse_time(target.get("lastTransitionTime")) if is_target else deleted
    finished = parse_time((end_of_work(pod) or {}).get("finishedAt"))
    if began and finished and finished < began and target.get("reason") != "TerminationByKubelet":
        return None
    if is_target:
        return DISRUPTION_REASONS.get(target.get("reason", ""), Reason.EVICTED)
    if deleted:
        return Reason.NODE_LOST if node_is_silent(pod) else Reason.DELETED
    if is_finished(pod) and pod["status"].get("reason", "DeadlineExceeded") != "DeadlineExceeded":
        return Reason.EVICTED  # kubelet turned it away or threw it out
    return None


def parse_time(text: str | None) -> datetime | None:
    return datetime.fromisoformat(text) if text else None
