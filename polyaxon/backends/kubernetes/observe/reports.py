"""Turns a pod's status into a report on its job."""

import re
from dataclasses import replace
from datetime import datetime, timedelta
from pathlib import Path

from polyaxon.agent.helper import CANNOT_START
from polyaxon.backends.kubernetes import naming
from polyaxon.backends.kubernetes.naming import HELPER, MAIN, Object
from polyaxon.backends.kubernetes.observe import disk_limits, pods
from polyaxon.lifecycle import diagnosis
from polyaxon.lifecycle.state import JobReport
from polyaxon.lifecycle.statuses import Reason, Status
from polyaxon.spec.messages import duration, on_node
from polyaxon.spec.resources import Resources
from polyaxon.storage.logs import files

IMAGE_PULL_REASONS = ("ErrImagePull", "ImagePullBackOff", "ImageInspectError", "RegistryUnavailable")
FATAL_IMAGE_REASONS = ("InvalidImageName", "ErrImageNeverPull")
CONFIG_ERROR_REASONS = ("CreateContainerConfigError", "CreateContainerError", "RunContainerError")
KILLED = (137, 143)
KILLED_RANK = re.compile(r"(local )?rank \d+ was killed by SIGKILL$")
FATAL_PROBES = ("startupProbe", "livenessProbe")
WHAT_HAPPENED = {
    Reason.EVICTED: "was evicted from {node}",
    Reason.PREEMPTED: "was preempted on {node}",
    Reason.NODE_LOST: "was lost with its node {node}",
    Reason.DELETED: "was deleted by someone else",
}


def report_on(pod: Object, resources: Resources, log: Path, now: datetime, stop_timeout: timedelta) -> JobReport:
    """Reports on a pod's job. If a pod that we stopped takes over `stop_timeout` to end, its node counts as lost."""
    job, node = naming.job_of(pod), pod["spec"].get("nodeName")
    ended = pods.exit_of(pod, MAIN) or {}
    seen = JobReport(node=node, started_at=pods.started_at(pod), image=pods.image_of(pod))
    seen = replace(seen, is_ready=bool(ended) or not pods.awaits_a_probe(pod))
    if not ended and (silent_since := pods.silent_since(pod)):
        seen = replace(seen, pauses=[(silent_since.timestamp(), now.timestamp())])
    stopped_at = pods.stopped_at(pod)

    if limit := disk_limits.exceeded(pod, resources):
        return _over_its_limit(f"{job} was evicted{f' from {node}' * bool(node)}: {limit}", pod, seen, log, now)
    overdue = stopped_at and not ended and now > stopped_at + stop_timeout
    if reason := pods.disruption(pod) or (Reason.NODE_LOST if overdue else None):
        if reason is Reason.DELETED and stopped_at:
            return replace(seen, status=Status.STOPPED, message=f"{job} was stopped", finished_at=now)
        return _disrupted(job, pod, replace(seen, status=Status.FAILED, reason=reason, finished_at=now), log)
    if stopped_at and pods.is_finished(pod) and not pods.has_log(pod):
        return replace(seen, status=Status.STOPPED, message=f"{job} was stopped", finished_at=now)
    if failure := _failure_to_start(job, pod):
        seen = replace(seen, exit_code=(_failed_init(pod) or {}).get("state", {}).get("terminated", {}).get("exitCode"))
        return replace(seen, status=Status.FAILED, reason=failure[0], message=failure[1], finished_at=now)
    if not ended:
        return _lost_helper_report(job, pod, seen, now) or _active_report(job, pod, seen)
    if not pods.end_of_work(pod) and not pods.is_finished(pod):
        saving = replace(seen, status=Status.RUNNING, reason=Reason.SAVING_OUTPUTS, exit_code=ended["exitCode"])
        return replace(saving, message=f"{job} has ended; saving its {pods.upload_kind(pod)}")
    if not files.is_closed(log):
        return replace(seen, status=Status.RUNNING, reason=Reason.STARTED, message=f"{job} has ended; saving its log")

    seen = replace(seen, exit_code=ended["exitCode"], finished_at=pods.parse_time(ended.get("finishedAt")) or now)
    if stopped_at:
        report = diagnosis.explain_stop(job, seen, files.last_lines(log, diagnosis.lines_to_read(seen)))
    else:
        report = _with_other_containers(job, pod, _explain_exit(job, pod, seen, resources, log))
    if not pods.waits_for_helper(pod) or not (loss := _helper_failure(pod)):
        return report
    if report.status is Status.SUCCEEDED:
        report = replace(report, status=Status.FAILED, reason=Reason.OUTPUTS_LOST, message=f"{job} ended well")
    return replace(report, message=f"{report.message}; its last {pods.upload_kind(pod)} could not be saved: {loss}")


def is_steady(pod: Object) -> bool:
    """Whether the pod is starting or running normally, so that a report would have nothing to add."""
    job = naming.job_of(pod)
    is_over = pods.is_finished(pod) or pods.exit_of(pod, MAIN) or pods.deletion_deadline(pod) or pods.stopped_at(pod)
    if is_over or _failure_to_start(job, pod) or _helper_failure(pod):
        return False
    report = _active_report(job, pod, JobReport(started_at=pods.started_at(pod)))
    return report.reason in (Reason.LAUNCHING, Reason.STARTED)


def _explain_exit(job: str, pod: Object, seen: JobReport, resources: Resources, log: Path) -> JobReport:
    report = diagnosis.explain_exit(job, seen, files.last_lines(log, diagnosis.lines_to_read(seen)))
    if late := _deadline_message(job, pod):
        return replace(report, status=Status.FAILED, reason=Reason.DEADLINE_EXCEEDED, message=late)
    if (pods.exit_of(pod, MAIN) or {}).get("reason") == "OOMKilled" and report.status is Status.FAILED:
        message = f"{job} ran out of memory ({_memory_limit(pod, resources)})"
        victim = KILLED_RANK.search(report.message)
        message += on_node(seen.node) + (f": {victim[0]}" if victim else "")
        return replace(report, reason=Reason.OOM_KILLED, message=message)
    probes = " or ".join(probe for probe in FATAL_PROBES if probe in pods.container_spec(pod, MAIN))
    if probes and report.exit_code in KILLED:
        return replace(report, message=f"{report.message}; its {probes} may have failed")
    if probes and pods.got_sigterm(pod):
        message = f"{job} got SIGTERM and exited with code {report.exit_code}; its {probes} may have failed"
        return replace(report, status=Status.FAILED, reason=Reason.ERROR, message=message)
    if pods.got_sigterm(pod):
        return replace(seen, status=Status.STOPPED, message=f"{job} was stopped")
    return report


def _with_other_containers(job: str, pod: Object, report: JobReport) -> JobReport:
    """Holds a success back until the containers that must succeed too have done so."""
    others = pods.awaited_containers(pod) if report.status is Status.SUCCEEDED else []
    if others and pods.is_stopped(pod) and all("terminated" in status["state"] for status in others):
        return replace(report, status=Status.STOPPED, message=f"{job} was stopped")  # their exit codes mean nothing
    if failed := next((status for status in others if _crash(status)), None):
        code, message = (
            failed["state"].get("terminated", {}).get("exitCode"),
            f"in {job}, the container {_crash(failed)}",
        )
        return replace(report, status=Status.FAILED, reason=Reason.ERROR, message=message, exit_code=code)
    if busy := next((status["name"] for status in others if "terminated" not in status["state"]), None):
        message = f"{job} waits for its container {busy}, which must end too unless it is made a sidecar"
        return replace(report, status=Status.RUNNING, reason=Reason.DRAINING, message=message, finished_at=None)
    return report


def _memory_limit(pod: Object, resources: Resources) -> str:
    if asked := resources.memory.as_json().get("limits"):
        return f"limit {asked} MiB"
    given = pods.container_spec(pod, MAIN).get("resources", {}).get("limits", {}).get("memory")
    return f"limit {given}, {diagnosis.DEFAULT_LIMIT}" if given else "it had no limit"


def _deadline_message(job: str, pod: Object) -> str | None:
    seconds = pods.passed_deadline(pod)
    return (
        f"{job} was active for longer than {duration(seconds)} (its pod's activeDeadlineSeconds)" if seconds else None
    )


def _helper_failure(pod: Object) -> str | None:
    helper = pods.exit_of(pod, HELPER) or {}
    if not helper.get("exitCode"):
        return None
    last_lines = helper.get("message", "").strip().splitlines()[-1:]
    return "".join(last_lines) or f"the helper ended with code {helper['exitCode']} ({helper.get('reason')})"


def _lost_helper_report(job: str, pod: Object, seen: JobReport, now: datetime) -> JobReport | None:
    if not (loss := _helper_failure(pod)):
        return None
    reason = Reason.OUTPUTS_LOST if pods.waits_for_helper(pod) else Reason.CONFIG_ERROR
    return replace(seen, status=Status.FAILED, reason=reason, message=f"{job} lost its helper: {loss}", finished_at=now)


def _disrupted(job: str, pod: Object, report: JobReport, log: Path) -> JobReport:
    message = f"{job} {WHAT_HAPPENED[report.reason].format(node=report.node or 'the queue')}"
    details = pod["status"].get("message") or pods.condition(pod, "DisruptionTarget").get("message")
    if details and report.reason in (Reason.EVICTED, Reason.PREEMPTED):
        message += f": {details}"
    lines = [line for _, line in files.last_lines(log, diagnosis.LINES_KEPT)]
    return replace(report, message=message, failed_at=pods.deleted_at(pod), last_lines=lines)


def _over_its_limit(message: str, pod: Object, seen: JobReport, log: Path, now: datetime) -> JobReport:
    """Reports a failure whatever the exit code, since a script may well exit with 0 on kubelet's SIGTERM."""
    ended = pods.exit_of(pod, MAIN) or {}
    return replace(
        seen,
        status=Status.FAILED,
        reason=Reason.DISK_LIMIT_EXCEEDED,
        message=message,
        finished_at=pods.parse_time(ended.get("finishedAt")) or now,
        last_lines=[line for _, line in files.last_lines(log, diagnosis.LINES_KEPT)],
    )


def _failure_to_start(job: str, pod: Object) -> tuple[Reason, str] | None:
    if not pods.has_log(pod) and (late := _deadline_message(job, pod)):
        return Reason.DEADLINE_EXCEEDED, late
    for waiting in (status["state"].get("waiting", {}) for status in pods.statuses(pod)):
        if waiting.get("reason") in FATAL_IMAGE_REASONS:
            return Reason.IMAGE_PULL, f"{job} cannot use its image: {waiting.get('message')}"
    for container in (MAIN, HELPER):
        ended = pods.exit_of(pod, container) or {}
        if ended.get("reason") == "ContainerStatusUnknown":
            return Reason.NODE_LOST, f"{job} was lost: its node {pod['spec'].get('nodeName')} no longer knows it"
        if ended.get("reason") in pods.NEVER_RAN or (container == HELPER and ended.get("exitCode") == CANNOT_START):
            words = ended.get("message", "").strip() or f"its {container} container ended: {ended.get('reason')}"
            return Reason.CONFIG_ERROR, f"{job} could not start: {words}"
    if failed := _failed_init(pod):
        return Reason.CONFIG_ERROR, f"{job} could not start: its init container {_crash(failed)}"
    return None


def _failed_init(pod: Object) -> Object | None:
    has_failed = pods.is_finished(pod) and not pods.has_log(pod)
    return next(filter(_crash, _init_statuses(pod)), None) if has_failed else None


def _init_statuses(pod: Object) -> list[Object]:
    return [status for status in pod["status"].get("initContainerStatuses", []) if not _is_sidecar(pod, status)]


def _is_sidecar(pod: Object, status: Object) -> bool:
    return any(
        c["name"] == status["name"] and c.get("restartPolicy") == "Always" for c in pod["spec"]["initContainers"]
    )


def _crash(status: Object) -> str | None:
    """Describes how a container failed, or returns None if it has not or is running again."""
    state = status.get("lastState", {}) if "waiting" in status["state"] else status["state"]
    if not (ended := state.get("terminated", {})).get("exitCode"):
        return None
    if ended.get("reason") == "OOMKilled":
        return f"{status['name']} ran out of memory"
    words = "".join(f": {line}" for line in ended.get("message", "").strip().splitlines()[-1:])
    return f"{status['name']} exited with code {ended['exitCode']}{words}"


def _active_report(job: str, pod: Object, seen: JobReport) -> JobReport:
    if trouble := _waiting_reason(job, pod):
        return replace(seen, status=Status.STARTING, reason=trouble[0], message=trouble[1], started_at=None)
    if not pods.stopped_at(pod) and (crash := next(filter(None, map(_crash, pods.users_other_containers(pod))), None)):
        status = Status.RUNNING if seen.started_at else Status.STARTING
        return replace(seen, status=status, reason=Reason.CONFIG_ERROR, message=f"in {job}, the container {crash}")
    if busy := next((status["name"] for status in _init_statuses(pod) if "running" in status["state"]), None):
        message = f"{job} runs its init container {busy}"
        return replace(seen, status=Status.STARTING, reason=Reason.STARTED, message=message)
    if not seen.started_at:
        return replace(seen, status=Status.STARTING, reason=Reason.LAUNCHING, message=f"{job} is starting")
    if pods.node_is_silent(pod):
        message = f"the node of {job}, {seen.node}, has stopped answering; waiting for it to come back"
        return replace(seen, status=Status.RUNNING, reason=Reason.NODE_LOST, message=message)
    return replace(seen, status=Status.RUNNING, reason=Reason.STARTED, message=f"{job} is running")


def _waiting_reason(job: str, pod: Object) -> tuple[Reason, str] | None:
    scheduled = pods.condition(pod, "PodScheduled")
    if scheduled.get("reason") == "Unschedulable":
        words = scheduled.get("message", "")
        if "persistentvolumeclaim" in words.lower():
            return Reason.CONFIG_ERROR, f"{job} waits for a volume: {words}"
        return Reason.UNSCHEDULABLE, f"no node can take {job}: {words}"
    for status in pods.statuses(pod):
        waiting = status["state"].get("waiting", {})
        if waiting.get("reason") in IMAGE_PULL_REASONS:
            return Reason.IMAGE_PULL, f"{job} cannot pull the image {status['image']}: {waiting.get('message')}"
        if waiting.get("reason") in CONFIG_ERROR_REASONS:
            return Reason.CONFIG_ERROR, f"{job} cannot start: {waiting.get('message')}"
    return None
