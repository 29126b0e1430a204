"""Turns the keys of a job, or of one role, into a Kubernetes pod template, and that into a Role."""

from dataclasses import dataclass, replace
from typing import Any

from polyaxon.formats.core.report import Cursor
from polyaxon.formats.core.tree import Node
from polyaxon.formats.core.validation import validate
from polyaxon.formats.kubernetes.pod_fields import typed_as
from polyaxon.formats.kubernetes.pod_template import TemplateSection, lift_settings, read_pod
from polyaxon.formats.polyaxon.v1_1 import init
from polyaxon.formats.polyaxon.v1_1.relay import Renames, relayed, tree
from polyaxon.formats.polyaxon.v1_1.sections import Replica
from polyaxon.formats.polyaxon.v1_1.spelling import respelled
from polyaxon.spec.pod_template import PodTemplate
from polyaxon.spec.workload import Role

MAIN = "main"
_NO_IMAGE = "built-or-default"
_METADATA = ("labels", "annotations")
TEMPLATE_KEYS: Renames = (
    (r"\.template\.spec\.containers\[0\]", ".container"),
    (r"\.template\.spec\.containers\[(\d+)\]", lambda found: f".sidecars[{int(found[1]) - 1}]"),
    (r"\.template\.spec\.initContainers\[\d+\]", ".init.container"),
    (r"\.template\.spec\.volumes", ".volumes"),
    (r"\.template\.(spec|metadata)\.", ".environment."),
    (r"\.template(\.spec)?$", ""),
)


@dataclass(frozen=True)
class Shared:
    """What all roles of a run have."""

    init: init.Init
    """That of the params with `toInit`."""
    variables: dict[str, str]
    """Those through which scripts get what came from a run."""
    has_build: bool


@dataclass(frozen=True)
class PodSource:
    """A replica's keys, with the pod template that they stand for."""

    at: Cursor
    section: Replica
    init: init.Init
    template: Node

    @property
    def connections(self) -> list[str]:
        return [*self.section.connections, *self.init.connections]

    def completed(self, role: Role) -> Role:
        """Gives the role that was read from the template what a template cannot say."""
        if role.template and role.template.main.get("image") == _NO_IMAGE:
            del role.template.main["image"]
        return role.model_copy(update={"init": self.init.steps})


def source_of(at: Cursor, section: Replica, shared: Shared, main_name: str = MAIN) -> PodSource:
    """Makes the template of a rendered replica. What has failed, or is not known yet, is left out of it."""
    prepared = shared.init + init.read(at / "init")
    with relayed(Node({"volumes": (at / "volumes").node}), at, as_blockers=True) as scratch:
        if isinstance((scratch / "volumes").node.value, list):
            typed_as("[Volume]", scratch / "volumes")  # the original leaves these to the cluster, so a file is valid
    has_volumes = (at / "volumes").is_valid

    def container(node: Node, name: str, variables: dict[str, str]) -> Node:
        entries = {"name": Node(name, node.place)} | _known(node).entries
        if not has_volumes:
            entries.pop("volumeMounts", None)
        if variables:
            added = [{"name": key, "value": text.replace("$", "$$")} for key, text in variables.items()]
            entries["env"] = tree([*added, *entries.get("env", Node(None)).children], at)
        if (at.with_node(node) / "image").node.failed:
            entries["image"] = Node(_NO_IMAGE, node.place)
        return Node(entries, node.place)

    main = container((at / "container").node, main_name, {})
    main.entries["name"] = Node(main_name, main.place)
    if shared.has_build or not main.entries.get("image", Node(None)).value:
        main.entries["image"] = Node(_NO_IMAGE, main.place)
    sidecars = [container(one.node, f"sidecar-{one.key}", shared.variables) for one in _items(at / "sidecars")]
    before = [container(respelled(one, "container"), "init", shared.variables) for one in prepared.containers]
    settings = _known((at / "environment").node).entries
    pod: dict[str, Any] = {key: node for key, node in settings.items() if key not in (*_METADATA, "restartPolicy")}
    if secrets := section.environment.imagePullSecrets:
        pod["imagePullSecrets"] = tree([{"name": name} for name in secrets], at / "environment" / "imagePullSecrets")
    pod |= {"containers": [main, *sidecars]} | ({"initContainers": before} if before else {})
    pod |= {"volumes": (at / "volumes").node} if has_volumes and section.volumes else {}
    metadata = {key: settings[key] for key in _METADATA if key in settings}
    return PodSource(at, section, prepared, tree({"metadata": metadata, "spec": pod}, at))


def role_of(source: PodSource, name: str = "master", count: int = 1) -> Role | None:
    with relayed(Node({"template": source.template}), source.at, TEMPLATE_KEYS) as scratch:
        at = scratch / "template"
        pod, section = read_pod(at / "spec"), validate(TemplateSection, at)
        if pod and section and not scratch.report.errors:
            settings = lift_settings(section, pod, at)
            template = PodTemplate(pod=pod.spec, container=MAIN)
            return source.completed(Role(name=name, count=count, default=settings, template=template))
    return None


def _items(at: Cursor) -> list[Cursor]:
    return (
        [item for item in at if not item.node.failed] if isinstance(at.node.value, list) and not at.node.failed else []
    )


def _known(node: Node, key: str = "") -> Node:
    """Returns a copy without what has failed. A word that waits for a value stays as it is written, for a preview."""
    if node.failed:
        return Node(None, node.place)
    if isinstance(node.value, dict):
        return replace(node, value={name: _known(one, name) for name, one in node.value.items() if not one.failed})
    if isinstance(node.value, list) and key in ("command", "args"):
        return replace(node, value=[replace(word, failed=False) for word in node.value if isinstance(word.value, str)])
    if isinstance(node.value, list):
        return replace(node, value=[_known(item) for item in node.value if not _has_failed(item)])
    return replace(node)


def _has_failed(node: Node) -> bool:
    return node.failed or any(map(_has_failed, node.children))
