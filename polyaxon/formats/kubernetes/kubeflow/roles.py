"""From replica specs to roles, each with its pod template."""

from typing import Any

from polyaxon.formats.core.limits import MAX_REPLICAS, MAX_ROLE_BYTES
from polyaxon.formats.core.report import Cursor, did_you_mean, one_of
from polyaxon.formats.kubernetes.kubeflow.kinds import JobKind
from polyaxon.formats.kubernetes.kubeflow.sections import JobSpec, MpiSpec, MxReplicaSpec, ReplicaSpec
from polyaxon.formats.kubernetes.pod_template import lift_settings, read_pod
from polyaxon.spawners.kubeflow.mxjob import TUNER_KEY
from polyaxon.spec.pod_template import PodTemplate
from polyaxon.spec.workload import Restart, Role

RESTARTS = {
    "Never": Restart.NEVER,
    "OnFailure": Restart.ON_FAILURE,
    "Always": Restart.ALWAYS,
    "ExitCode": Restart.ON_SIGNAL,
}


def find_roles(kind: JobKind, at: Cursor) -> dict[str, Cursor]:
    """Where each role is written, by its name in lower case and in rank order."""
    known, found = [name.lower() for name in kind.roles], {}
    for role in at:
        if role.key.lower() not in known:
            advice = did_you_mean(role.key, kind.roles) or f"write {one_of(kind.roles)}"
            role.refuse(f"{kind.name} has no such role; {advice}")
        elif role.key.lower() in found:
            role.refuse("this role is already given, in another case; keep one of the two")
        else:
            found[role.key.lower()] = role
    return {name: found[name] for name in known if name in found}


def make_roles(kind: JobKind, job: JobSpec | None, places: dict[str, Cursor], prefix: str | None) -> list[Role]:
    sections: dict[str, ReplicaSpec] = getattr(job, kind.roles_key, {})
    roles: list[Role] = []
    for name, at in places.items():
        pod_at = at / "template" / "spec"
        pod, section = read_pod(pod_at), sections.get(at.key)
        if not (job and pod and section and (main := _main(kind, job, name, pod.spec, pod_at))):
            continue
        settings = lift_settings(section.template, pod, at / "template")
        if isinstance(section, MxReplicaSpec) and section.label:
            settings = settings.model_copy(update={"annotations": {TUNER_KEY: section.label} | settings.annotations})
        idle = isinstance(job, MpiSpec) and name == "worker"
        # The template's own affinities may select by the operator's labels.
        own = {"replica-type": name, "replica-index": "{index}", "job-name": prefix or ""}
        labels = {f"training.kubeflow.org/{key}": value for key, value in own.items()}
        role = Role(
            name=name,
            count=int(not idle) if section.replicas is None else section.replicas,
            default=settings,
            restart=_restart(kind, section, pod.spec, pod_at),
            port=_port(kind, main, pod_at),
            template=PodTemplate(pod=pod.spec, container=main["name"], host_prefix=prefix, labels=labels),
        )
        if sum(other.count for other in roles) + role.count > MAX_REPLICAS:
            (at / "replicas").refuse(f"this makes over {MAX_REPLICAS:,} replicas in all, which is the limit")
        elif role.count * len(role.model_dump_json()) > MAX_ROLE_BYTES:
            (at / "template").error(f"repeated for {role.count:,} replicas, this is over 20 MB; make it smaller")
        elif role.count:
            roles.append(role)
    return roles


def _main(kind: JobKind, job: JobSpec, role: str, pod: dict[str, Any], at: Cursor) -> dict[str, Any] | None:
    containers: dict[str, dict[str, Any]] = {container["name"]: container for container in pod["containers"]}
    wanted = kind.framework
    if isinstance(job, MpiSpec):
        is_named = job.mainContainer in containers or role == "worker"
        wanted = (job.mainContainer if is_named else None) or next(iter(containers), "")
    if wanted not in containers and not any(container.node.failed for container in at / "containers"):
        problem = f"none is named {wanted}" if containers else "this is empty"
        (at / "containers").error(f"{problem}; {kind.name} needs {f'a container named {wanted}' if wanted else 'one'}")
    return containers.get(wanted)


def _restart(kind: JobKind, section: ReplicaSpec, pod: dict[str, Any], at: Cursor) -> Restart:
    policy = section.restartPolicy or kind.restart_policy
    if pod.pop("restartPolicy", policy) != policy:
        advice = "write restartPolicy beside replicas"
        (at / "restartPolicy").warning(f"as under Kubeflow, the role's policy ({policy}) replaces this one; {advice}")
    return RESTARTS[policy]


def _port(kind: JobKind, main: dict[str, Any], at: Cursor) -> int:
    ports = main.setdefault("ports", [])
    if not any(port.get("name") == kind.port_name for port in ports):
        ports.append({"name": kind.port_name, "containerPort": kind.port})
    number: int = next(port["containerPort"] for port in ports if port.get("name") == kind.port_name)
    if not 0 < number < 2**16:
        (at / "containers").error(f"{kind.port_name} is {number}, which is no port; write 1 to 65535")
    return number
