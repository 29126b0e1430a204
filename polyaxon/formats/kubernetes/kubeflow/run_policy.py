"""From `runPolicy` to when a job is started, ended and cleaned up."""

from dataclasses import dataclass
from typing import Any

from polyaxon.formats.core.report import Cursor
from polyaxon.formats.kubernetes.kubeflow.sections import JobSpec, RunPolicy
from polyaxon.spec.quantities import MAX_SECONDS
from polyaxon.spec.workload import DEFAULT_SCHEDULER, Role, Scheduling, Termination


@dataclass(frozen=True)
class Policy:
    section: RunPolicy
    spec_at: Cursor

    def at(self, key: str) -> Cursor:
        return self.spec_at / key if (self.spec_at / key).is_written else self.spec_at / "runPolicy" / key


def find_policy(job: JobSpec, at: Cursor) -> Policy:
    older = {key: getattr(job, key) for key in job.written(*RunPolicy.model_fields)}
    for key in job.runPolicy.written(*older):
        if older[key] != getattr(job.runPolicy, key):
            (at / key).error(f"runPolicy has another {key}; keep one of them")
    policy = Policy(job.runPolicy.model_copy(update=older), at)
    if policy.section.managedBy:
        policy.at("managedBy").warning("no Kubeflow job is created for a controller to manage, so this is ignored")
    return policy


def make_termination(policy: Policy) -> Termination:
    written = policy.section
    ttl = MAX_SECONDS if written.ttlSecondsAfterFinished is None else min(written.ttlSecondsAfterFinished, MAX_SECONDS)
    return Termination(
        deadline=written.activeDeadlineSeconds,
        ttl=0 if written.cleanPodPolicy == "All" else ttl,
        keeps_stopped=written.cleanPodPolicy != "Running",
        forgives_stragglers=True,
        # Kubeflow fails the job as soon as the count of restarts reaches the limit.
        max_replica_restarts=None if written.backoffLimit is None else max(written.backoffLimit - 1, 0),
    )


def make_scheduling(policy: Policy, roles: list[Role], kueue: Cursor) -> Scheduling:
    """Takes out of the templates what all of them say alike."""
    written, at = policy.section.schedulingPolicy, policy.at("schedulingPolicy")
    pods = [role.template.pod for role in roles if role.template]
    schedulers = [pod.get("schedulerName") or DEFAULT_SCHEDULER for pod in pods]
    scheduler = next((name for name in schedulers if name != DEFAULT_SCHEDULER), None)
    for pod, name in zip(pods, schedulers, strict=True):
        pod["schedulerName"] = name
    _lift("schedulerName", pods)
    priority_class = written.priorityClass or _lift("priorityClassName", pods)

    queue, suspended = str(kueue.node.value or "") or None, policy.section.suspend
    if scheduler == "volcano":
        if queue:
            kueue.warning("a job waits in one queue, and under Volcano that is schedulingPolicy.queue; this is ignored")
        queue = written.queue
    else:
        if written.queue:
            (at / "queue").warning("this is Volcano's queue, and is ignored; add `schedulerName: volcano` to the pods")
        if queue and suspended:
            policy.at("suspend").warning(
                "this leaves the start to Kueue, so the pods are created at once, for it to admit"
            )
            suspended = False
    if written.minAvailable not in (None, size := sum(role.count for role in roles)):
        (at / "minAvailable").warning(f"this is ignored, since all {size} replicas are admitted together")
    if written.minResources:
        (at / "minResources").warning("this is ignored, since admission sums what the replicas ask for")
    timeout = written.scheduleTimeoutSeconds or Scheduling().placement_timeout
    return Scheduling(
        placement_timeout=min(timeout, MAX_SECONDS),
        scheduler_name=scheduler,
        priority_class_name=priority_class,
        queue=queue,
        suspended=suspended,
    )


def _lift(key: str, pods: list[dict[str, Any]]) -> str | None:
    if len({pod.get(key) for pod in pods}) != 1:
        return None
    values: list[str | None] = [pod.pop(key, None) for pod in pods]
    return values[0]
