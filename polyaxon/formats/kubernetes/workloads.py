"""What the readers of all jobs share: the limits on size, the scheduling, the ttl, and the Reading."""

import shlex
from typing import Annotated, Any

from pydantic import Field

from polyaxon.formats.core.limits import MAX_REPLICAS, MAX_ROLE_BYTES
from polyaxon.formats.core.reading import Given, Reading
from polyaxon.formats.core.report import Cursor, ProblemReport
from polyaxon.formats.core.tree import Place
from polyaxon.spec.quantities import MAX_SECONDS
from polyaxon.spec.scalars import shown
from polyaxon.spec.workload import DEFAULT_SCHEDULER, Role, Scheduling, Workload

VOLCANO = "volcano"
Ttl = Annotated[int, Field(ge=0)]
Limit = Annotated[int, Field(ge=0, lt=2**31)]


def check_version(at: Cursor, *versions: str) -> None:
    """Raises InvalidSpec for another apiVersion, as every key would then be an error."""
    if (version := (at / "apiVersion").node.value) not in versions:
        kind = (at / "kind").node.value
        (at / "apiVersion").error(f"{shown(version)} is not a version of {kind} that is read; write {versions[0]}")
        raise at.report.failure()


def fits(role: Role, others: list[Role], count_at: Cursor, template_at: Cursor) -> bool:
    """Says whether the role is within the limits beside the others, and reports it if not."""
    if sum(other.count for other in others) + role.count > MAX_REPLICAS:
        count_at.refuse(f"this makes over {MAX_REPLICAS:,} replicas in all, which is the limit")
    elif role.count * len(role.model_dump_json()) > MAX_ROLE_BYTES:
        template_at.error(f"repeated for {role.count:,} replicas, this is over 20 MB; make it smaller")
    else:
        return True
    return False


def ttl_of(seconds: int | None) -> int:
    """Returns how long ended pods are kept. As in Kubernetes, that is for good unless the file says otherwise."""
    return MAX_SECONDS if seconds is None else min(seconds, MAX_SECONDS)


def make_scheduling(
    roles: list[Role], kueue: Cursor, suspend: Cursor | None, priority_class: str | None = None
) -> Scheduling:
    """Returns the job's Scheduling, and removes from the pod templates the settings on which they all agree.

    `kueue` is at the job's label for Kueue's queue, and `suspend` at that key if it is true.
    """
    pods = [role.template.pod for role in roles if role.template]
    schedulers = [pod.get("schedulerName") or DEFAULT_SCHEDULER for pod in pods]
    scheduler = next((name for name in schedulers if name != DEFAULT_SCHEDULER), None)
    for pod, name in zip(pods, schedulers, strict=True):
        pod["schedulerName"] = name
    _lift("schedulerName", pods)
    queue = str(kueue.node.value or "") or None
    if queue and scheduler == VOLCANO:
        kueue.warning("a job waits in one queue, and under Volcano that is Volcano's own; this is ignored")
        queue = None
    if queue and suspend:
        suspend.warning("this leaves the start to Kueue, so the pods are created at once, for it to admit")
    return Scheduling(
        scheduler_name=scheduler,
        priority_class_name=priority_class or _lift("priorityClassName", pods),
        queue=queue,
        suspended=bool(suspend and not queue),
    )


def refuse_params(given: Given, report: ProblemReport) -> None:
    for param in given.params:
        report.error("a manifest has no params; pass a variable with --env, or edit the file", Place("-P"), (param,))


def reading_of(spec: Workload, report: ProblemReport) -> Reading:
    commands = [shlex.join(role.template.arguments) for role in spec.roles if role.template and role.template.arguments]
    return Reading(
        operation=spec,
        warnings=report.in_order(report.warnings),
        blockers=report.in_order(report.blockers),
        commands=list(dict.fromkeys(commands)),
        code_folder=None,
    )


def _lift(key: str, pods: list[dict[str, Any]]) -> str | None:
    if len({pod.get(key) for pod in pods}) != 1:
        return None
    values: list[str | None] = [pod.pop(key, None) for pod in pods]
    return values[0]
