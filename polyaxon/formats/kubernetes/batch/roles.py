"""Turns a Job into a role, whether it stands alone or a JobSet repeats it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from polyaxon.formats.core.limits import MAX_REPLICAS
from polyaxon.formats.core.report import Cursor
from polyaxon.formats.kubernetes.batch.policies import make_batch
from polyaxon.formats.kubernetes.batch.sections import JobSpec
from polyaxon.formats.kubernetes.pod_template import Pod, lift_settings
from polyaxon.formats.kubernetes.workloads import fits
from polyaxon.spawners.batches import INDEX_KEY, INDEX_VARIABLE, JOB, MAX_LABEL
from polyaxon.spec.batches import Batch, ExitAction
from polyaxon.spec.pod_template import DNS_LABEL, PodTemplate
from polyaxon.spec.scalars import shown
from polyaxon.spec.workload import ReplicaSettings, Restart, Role, Termination

DEFAULT_CONTAINER = "kubectl.kubernetes.io/default-container"
EXCLUSIVE = "alpha.jobset.sigs.k8s.io/"
NOT_EXCLUSIVE = "exclusive placement is not done, so this is ignored; place the pods with nodeSelector or affinity"
_GIVEN_LABELS = [prefix + key for prefix in ("", JOB) for key in ("controller-uid", "job-name")]
_WITHOUT_LIMIT = 2**31


@dataclass(frozen=True)
class Job:
    """A Job's `spec` that has been validated, with where it is written."""

    section: JobSpec
    pod: Pod
    at: Cursor
    name: str
    """Its name in Kubernetes. Of a JobSet's copies, that of the last."""
    copies: int = 1
    is_in_set: bool = False


def make_role(name: str, job: Job, others: list[Role], subdomain: str | None, main: str | None = None) -> Role | None:
    """Returns the role, or None if it is too large beside the others. `main` names the main container, if it exists."""
    section, pod, template_at = job.section, job.pod.spec, job.at / "template"
    if not (container := _main(section, pod, main, template_at / "spec" / "containers")):
        return None
    hostname, _ = pod.pop("hostname", None), pod.pop("subdomain", None)
    settings = _without_foreign_keys(lift_settings(section.template, job.pod, template_at), template_at / "metadata")
    template = PodTemplate(pod=pod, container=container, subdomain=subdomain, needs_all_containers=True)
    batch = make_batch(section, template, job.at, is_in_set=job.is_in_set)
    if batch.is_indexed:
        _give_index(template)
        if len(longest := f"{job.name}-{batch.size - 1}") > MAX_LABEL:
            job.at.error(f"the host name {longest} is over {MAX_LABEL} characters; shorten the names in it")
    if hostname and (batch.is_indexed or batch.parallelism * job.copies > 1):
        (template_at / "spec" / "hostname").warning("each of these pods has a host name of its own, so this is ignored")
    elif hostname and is_dns_label(hostname, template_at / "spec" / "hostname"):
        template.pod["hostname"] = hostname
    _warn_of_ignored(section, job.at)
    role = Role(
        name=name,
        count=batch.parallelism * job.copies,
        default=settings,
        template=template,
        restart=Restart.ON_FAILURE if batch.max_failures != 0 or batch.exit_rules else Restart.NEVER,
        batch=batch,
    )
    if not fits(role, others, job.at / "parallelism", template_at):
        return None
    if sum(map(_completions, [*others, role])) > MAX_REPLICAS:
        problem = f"this makes over {MAX_REPLICAS:,} completions in all, which is the limit"
        (job.at / "completions").error(f"{problem}; give each more of the work")
    return role


def max_disruptions(roles: Sequence[Role]) -> int:
    """Returns the limit on disruptions, which a rule that ignores them lifts."""
    rules = (rule for role in roles if role.batch for rule in role.batch.exit_rules)
    is_ignored = any(rule.on_disruption and rule.action is ExitAction.IGNORE for rule in rules)
    return _WITHOUT_LIMIT if is_ignored else Termination().max_disruptions


def is_dns_label(name: str, at: Cursor) -> bool:
    if not (is_valid := bool(re.fullmatch(DNS_LABEL, name))):
        at.error(f"{shown(name)} is not a DNS label; use up to {MAX_LABEL} lower-case letters, digits and `-`")
    return is_valid


def _completions(role: Role) -> int:
    batch = role.batch or Batch()
    return role.count // batch.parallelism * batch.size


def _main(section: JobSpec, pod: dict[str, Any], wanted: str | None, at: Cursor) -> str | None:
    names: list[str] = [container["name"] for container in pod["containers"]]
    if not names and not any(container.node.failed for container in at):
        at.error("this is empty; a Job needs a container")
    choices = (wanted, section.template.metadata.annotations.get(DEFAULT_CONTAINER), *names)
    return next((name for name in choices if name in names), None)


def _give_index(template: PodTemplate) -> None:
    """Gives the index to the other containers, as Kubernetes does. The spawner gives it to the main one."""
    source = {"fieldRef": {"fieldPath": f"metadata.annotations['{INDEX_KEY}']"}}
    for container in template.containers:
        variables = container.get("env", [])
        if container["name"] != template.container and all(found["name"] != INDEX_VARIABLE for found in variables):
            container["env"] = [*variables, {"name": INDEX_VARIABLE, "valueFrom": source}]


def _without_foreign_keys(settings: ReplicaSettings, at: Cursor) -> ReplicaSettings:
    """Drops what would hand the pods to a real controller, such as the labels of a Job that `kubectl get` printed."""
    for key in (key for key in _GIVEN_LABELS if key in settings.labels):
        (at / "labels" / key).warning("the platform sets this label, which replaces this value")
    exclusive = [key for key in settings.annotations if key.startswith(EXCLUSIVE)]
    for key in exclusive:
        (at / "annotations" / key).warning(NOT_EXCLUSIVE)
    labels = {key: value for key, value in settings.labels.items() if key not in _GIVEN_LABELS}
    annotations = {key: value for key, value in settings.annotations.items() if key not in exclusive}
    return settings.model_copy(update={"labels": labels, "annotations": annotations})


def _warn_of_ignored(section: JobSpec, at: Cursor) -> None:
    for key in ("selector", "manualSelector", "managedBy"):
        if getattr(section, key):
            (at / key).warning("no Job object is created, only its pods, so this is ignored")
    if section.podReplacementPolicy != "Failed":
        (at / "podReplacementPolicy").warning("a pod is replaced only once it has ended, as if this were Failed")
