"""Reads a pod template, wherever a manifest has one."""

from dataclasses import dataclass
from typing import Any

from polyaxon.formats.core.report import Cursor, did_you_mean
from polyaxon.formats.core.validation import validate
from polyaxon.formats.core.values import LabelKey, LabelValue, OwnKey, Text
from polyaxon.formats.kubernetes.manifest import Metadata
from polyaxon.formats.kubernetes.pod_fields import typed_as
from polyaxon.formats.kubernetes.resources import pod_resources
from polyaxon.spec.fields import Section
from polyaxon.spec.quantities import MAX_SECONDS
from polyaxon.spec.resources import Resources
from polyaxon.spec.scalars import shown
from polyaxon.spec.workload import Accelerator, ReplicaSettings

_GRACE_PERIOD = "terminationGracePeriodSeconds"
_OUR_METADATA = ("name", "generateName", "namespace", "ownerReferences", "finalizers")


class PodMetadata(Metadata):
    labels: dict[OwnKey, LabelValue] = {}
    annotations: dict[OwnKey, Text] = {}


class Placement(Section):
    nodeSelector: dict[LabelKey, LabelValue] = {}


class TemplateSection(Section):
    metadata: PodMetadata = PodMetadata()
    spec: dict[str, Any]


@dataclass(frozen=True)
class Pod:
    """A template's `spec`, with Kubernetes' types, and what it takes of its node."""

    spec: dict[str, Any]
    resources: Resources
    accelerators: dict[str, Accelerator]


def read_pod(at: Cursor) -> Pod | None:
    """Reports every problem of a template's `spec`. Returns None if too little of it is left."""
    spec = typed_as("PodSpec", at) if isinstance(at.node.value, dict) else None
    _check_containers(at)
    resources, accelerators = pod_resources(at)
    return Pod(spec, resources, accelerators) if spec else None


def lift_settings(section: TemplateSection, pod: Pod, at: Cursor) -> ReplicaSettings:
    """Checks the template, and takes out of the pod what admission has to see: its resources and its placement."""
    _check_template(section, pod.spec, at)
    for volume in pod.spec.get("volumes", []):
        if volume.keys() == {"name"}:
            volume["emptyDir"] = {}
    return ReplicaSettings(
        resources=pod.resources,
        accelerators=pod.accelerators,
        node_selector=pod.spec.pop("nodeSelector", {}),
        affinity=pod.spec.pop("affinity", {}),
        tolerations=pod.spec.pop("tolerations", []),
        labels=section.metadata.labels,
        annotations=section.metadata.annotations,
    )


def containers_at(pod: Cursor) -> list[Cursor]:
    return [*pod / "initContainers", *pod / "containers"]


def _check_template(section: TemplateSection, pod: dict[str, Any], at: Cursor) -> None:
    ours = [at / "metadata" / key for key in section.metadata.written(*_OUR_METADATA)]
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
            if (volume := str((mount / "name").node.value)) not in volumes and (pod / "volumes").is_valid:
                advice = did_you_mean(volume, volumes) or "add it under volumes"
                (mount / "name").error(f"the pod has no volume {shown(volume)}; {advice}")
    validate(Placement, pod.with_keys(["nodeSelector"]))
