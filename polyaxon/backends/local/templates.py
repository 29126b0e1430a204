"""Applies to a local process what it can use of a pod template: the main container's command and plain variables."""

from collections.abc import Mapping

from polyaxon.backends.base import Review
from polyaxon.backends.command import keeps_entrypoint
from polyaxon.spawners.plan import Plan
from polyaxon.spec.pod_template import PodTemplate, expand

CONTAINER_FIELDS = ("envFrom", "workingDir", "lifecycle", "startupProbe", "livenessProbe", "securityContext")
POD_FIELDS = ("activeDeadlineSeconds", "terminationGracePeriodSeconds", "securityContext", "hostAliases", "dnsConfig")


def review(plan: Plan, review: Review) -> None:
    for role in plan.spec.roles:
        if not role.template:
            continue
        if keeps_entrypoint(plan, role):
            review.refusals.append(
                f"{role.name}: the container {role.template.container} has no `command`, and the local backend has no"
                " image to take one from: write one, or use POLYAXON_BACKEND=kubernetes"
            )
        if skipped := _skipped(role.template):
            review.warnings.append(f"{role.name}: the local backend skips {', '.join(skipped)}")
    if any(role.template for role in plan.spec.roles):
        review.notes.append("the local backend uses no images: each command runs as a process of this machine")


def variables(template: PodTemplate, ours: Mapping[str, str]) -> dict[str, str]:
    """Returns our variables with the template's. As in a pod, ours win, and a value may refer to those before it."""
    known = dict(ours)
    for variable in template.main.get("env", []):
        if "valueFrom" not in variable and variable["name"] not in ours:
            known[variable["name"]] = expand(variable.get("value", ""), known)
    return known


def _skipped(template: PodTemplate) -> list[str]:
    main = template.main
    return [
        *(f"the container {other['name']}" for other in template.containers if other is not main),
        *(f"the volume {volume['name']}" for volume in template.pod.get("volumes", [])),
        *(f"the variable {variable['name']}" for variable in main.get("env", []) if "valueFrom" in variable),
        *(key for key in CONTAINER_FIELDS if key in main),
        *(f"the pod's {key}" for key in POD_FIELDS if key in template.pod),
    ]
