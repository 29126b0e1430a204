"""From replica specs to roles, each with its pod template."""

from typing import Any

from polyaxon.formats.core.limits import MAX_REPLICAS, MAX_ROLE_BYTES
from polyaxon.formats.core.report import Cursor, did_you_mean, one_of
from polyaxon.formats.core.validation import validate
from polyaxon.formats.kubernetes.kubeflow.kinds import JobKind
from polyaxon.formats.kubernetes.kubeflow.sections import JobSpec, MpiSpec, MxReplicaSpec, Placement, ReplicaSpec
from polyaxon.formats.kubernetes.pod_fields import typed_as
from polyaxon.formats.kubernetes.resources import pod_resources
from polyaxon.spec.kubeflow import TUNER_KEY
from polyaxon.spec.pod_template import PodTemplate
from polyaxon.spec.quantities import MAX_SECONDS
from polyaxon.spec.resources import Resources
from polyaxon.spec.scalars import shown
from polyaxon.spec.workload import Accelerator, ReplicaSettings, Restart, Role

RESTARTS = {
    "Never": Restart.NEVER,
    "OnFailure": Restart.ON_FAILURE,
    "Always": Restart.ALWAYS,
    "ExitCode": Restart.ON_SIGNAL,
}
_GRACE_PERIOD = "terminationGracePeriodSeconds"
_OUR_METADATA = ("name", "generateName", "namespace", "ownerReferences", "finalizers")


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
        pod = typed_as("PodSpec", pod_at) if isinstance(pod_at.node.value, dict) else None
        _check_containers(pod_at)
        resources, accelerators = pod_resources(pod_at)
        if not (job and pod and (section := sections.get(at.key)) and (main := _main(kind, job, name, pod, pod_at))):
            continue
        settings = _lift_settings(section, pod, resources, accelerators)
        _check_template(section, pod, at / "template")
        for volume in pod.get("volumes", []):
            if volume.keys() == {"name"}:
                volume["emptyDir"] = {}
        idle = isinstance(job, MpiSpec) and name == "worker"
        role = Role(
            name=name,
            count=int(not idle) if section.replicas is None else section.replicas,
            default=settings,
            restart=_restart(kind, section, pod, pod_at),
            port=_port(kind, main, pod_at),
            template=PodTemplate(pod=pod, container=main["name"], host_prefix=prefix),
        )
        if sum(other.count for other in roles) + role.count > MAX_REPLICAS:
            (at / "replicas").refuse(f"this makes over {MAX_REPLICAS:,} replicas in all, which is the limit")
        elif role.count * len(role.model_dump_json()) > MAX_ROLE_BYTES:
            (at / "template").error(f"repeated for {role.count:,} replicas, this is over 20 MB; make it smaller")
        elif role.count:
            roles.append(role)
    return roles


def containers_at(pod: Cursor) -> list[Cursor]:
    return [*pod / "initContainers", *pod / "containers"]


def _lift_settings(
    section: ReplicaSpec, pod: dict[str, Any], resources: Resources, accelerators: dict[str, Accelerator]
) -> ReplicaSettings:
    """Takes the placement out of the pod."""
    metadata = section.template.metadata
    tuner_key = {TUNER_KEY: section.label} if isinstance(section, MxReplicaSpec) and section.label else {}
    return ReplicaSettings(
        resources=resources,
        accelerators=accelerators,
        node_selector=pod.pop("nodeSelector", {}),
        affinity=pod.pop("affinity", {}),
        tolerations=pod.pop("tolerations", []),
        labels=metadata.labels,
        annotations=tuner_key | metadata.annotations,
    )


def _check_template(section: ReplicaSpec, pod: dict[str, Any], at: Cursor) -> None:
    ours = [at / "metadata" / key for key in section.template.metadata.written(*_OUR_METADATA)]
    for field in (*ours, *(at / "spec" / key for key in ("hostname", "subdomain") if key in pod)):
        field.warning(f"a pod's {field.key} is the platform's to set, so this is ignored")
    if not 0 <= pod.get(_GRACE_PERIOD, 0) <= MAX_SECONDS:
        (at / "spec" / _GRACE_PERIOD).error(f"this is out of range; write 0 to {MAX_SECONDS:,}")


def _check_containers(pod: Cursor) -> None:
    names, volumes = set(), [str((volume / "name").node.value) for volume in pod / "volumes"]
    for container in containers_at(pod):
        if (name := str((container / "name").node.value)) in names:
            (container / "name").error(f"another container is named {shown(name)}; rename one of them")
        names.add(name)
        if (container / "image").node.value in (None, ""):
            (container / "image").error("missing or empty; give every container an image")
        for mount in container / "volumeMounts":
            if (volume := str((mount / "name").node.value)) not in volumes and (pod / "volumes").is_sound:
                advice = did_you_mean(volume, volumes) or "add it under volumes"
                (mount / "name").error(f"the pod has no volume {shown(volume)}; {advice}")
    validate(Placement, pod.keeping(["nodeSelector"]))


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
