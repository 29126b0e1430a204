"""Reads what a JobSet says of its Jobs together: their order, their coordinator, their success and their failure."""

from collections.abc import Collection
from typing import Literal

from polyaxon.formats.core.report import Cursor, did_you_mean, one_of
from polyaxon.formats.kubernetes.jobset.sections import JobSetSpec
from polyaxon.spec.batches import Cause, Recovery
from polyaxon.spec.scalars import shown
from polyaxon.spec.workload import Role

_CAUSES = {
    "BackoffLimitExceeded": Cause.FAILURES,
    "DeadlineExceeded": Cause.DEADLINE,
    "PodFailurePolicy": Cause.EXIT_RULE,
    "FailedIndexes": Cause.FAILED_INDEXES,
    "MaxFailedIndexesExceeded": Cause.MAX_FAILED_INDEXES,
}
_ACTIONS = {
    "FailJobSet": Recovery(restarts="nothing"),
    "RestartJobSet": Recovery(),
    "RestartJobSetAndIgnoreMaxRestarts": Recovery(is_counted=False),
    "RestartJob": Recovery(restarts="batch"),
    "RestartJobAndIgnoreMaxRestarts": Recovery(restarts="batch", is_counted=False),
}


def awaited_roles(spec: JobSetSpec, position: int, at: Cursor) -> dict[str, Literal["ready", "complete"]]:
    """Returns what the replicated job at that position waits for. One with no replicas holds nothing up."""
    job, earlier = spec.replicatedJobs[position], spec.replicatedJobs[:position]
    if spec.startupPolicy.startupPolicyOrder == "InOrder":
        if job.dependsOn:
            (at / "dependsOn").error("this and a startupPolicy of InOrder exclude each other; keep one of them")
        return {other.name: "ready" for other in earlier if other.replicas}
    counts = {other.name: other.replicas for other in earlier}
    for need, place in zip(job.dependsOn, at / "dependsOn", strict=True):
        if _is_named(spec, need.name, place / "name") and need.name not in counts:
            (place / "name").error(f"a job waits only for those listed before it; move {need.name} up")
    needs = (need for need in job.dependsOn if counts.get(need.name))
    return {need.name: "ready" if need.status == "Ready" else "complete" for need in needs}


def deciding_roles(spec: JobSetSpec, at: Cursor) -> Collection[str]:
    running = [job.name for job in spec.replicatedJobs if job.replicas]
    targets = _targets(spec, spec.successPolicy.targetReplicatedJobs, at / "successPolicy") or running
    if not running:
        (at / "replicatedJobs").error("no job has a replica; give one replicas above 0")
    elif set(targets).isdisjoint(running):
        (at / "successPolicy" / "targetReplicatedJobs").error("none of these has a replica; name a job that runs")
    return targets


def recoveries(spec: JobSetSpec, at: Cursor) -> list[Recovery]:
    if spec.failurePolicy.restartStrategy == "InPlaceRestart":
        (at / "restartStrategy").warning("a restart makes new pods, as if this were BlockingRecreate")
    found = []
    for rule, place in zip(spec.failurePolicy.rules, at / "rules", strict=True):
        if rule.onJobFailureMessagePatterns:
            (place / "onJobFailureMessagePatterns").blocker(
                "there is no Job object whose message this could match; choose by onJobFailureReasons"
            )
        causes = [_CAUSES[reason] for reason in rule.onJobFailureReasons]
        roles = _targets(spec, rule.targetReplicatedJobs, place)
        found.append(_ACTIONS[rule.action].model_copy(update={"causes": causes, "roles": roles}))
    return found


def coordinator_of(spec: JobSetSpec, roles: list[Role], name: str, at: Cursor) -> str | None:
    """Returns the coordinator's address."""
    if not ((pod := spec.coordinator) and _is_named(spec, pod.replicatedJob, at / "replicatedJob")):
        return None
    role = next((role for role in roles if role.name == pod.replicatedJob), None)
    if not (role and role.batch and role.batch.is_indexed):
        (at / "replicatedJob").error("only a pod of an Indexed Job has an address; name such a job, with replicas")
    elif pod.jobIndex >= (jobs := role.count // role.batch.parallelism):
        (at / "jobIndex").error(f"{role.name} has no such Job; write {jobs - 1} or less")
    elif pod.podIndex >= role.batch.size:
        (at / "podIndex").error(f"{role.name} has no such pod; write {role.batch.size - 1} or less")
    return f"{name}-{pod.replicatedJob}-{pod.jobIndex}-{pod.podIndex}.{spec.network.subdomain or name}"


def _targets(spec: JobSetSpec, names: list[str], at: Cursor) -> list[str]:
    for name, place in zip(names, at / "targetReplicatedJobs", strict=True):
        _is_named(spec, name, place)
    return names


def _is_named(spec: JobSetSpec, name: str, at: Cursor) -> bool:
    if name not in (names := [job.name for job in spec.replicatedJobs]):
        at.error(f"no replicated job is named {shown(name)}; {did_you_mean(name, names) or f'write {one_of(names)}'}")
    return name in names
