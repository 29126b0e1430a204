"""The components of Polyaxon's hub that stand for something here. Nothing is fetched."""

from dataclasses import dataclass
from typing import Any

from polyaxon.formats.core.report import Cursor, did_you_mean, one_of
from polyaxon.formats.core.tree import Node, ReadBudget, from_value
from polyaxon.spec.kinds import Kind
from polyaxon.spec.scalars import shown

VSCODE_IMAGE = "codercom/code-server:latest"


@dataclass(frozen=True)
class HubComponent:
    kind: Kind
    file: dict[str, Any]
    """The component, as its file would have it."""
    backend: str | None = None
    secret_cookie: str = ""


def _optional(name: str, type_: str, value: Any = None, **others: Any) -> dict[str, Any]:
    return {"name": name, "type": type_, "isOptional": True, "value": value, **others}


def _service(*inputs: dict[str, Any], image: str | None = None, **container: Any) -> dict[str, Any]:
    run = {"kind": "service", "container": {"image": "{{ image or '' }}", **container}}
    return {"inputs": [_optional("image", "str", image), *inputs], "run": run}


_BUILDER = HubComponent(
    Kind.BUILD,
    {
        "inputs": [
            _optional("context", "str"),
            _optional("dockerfile", "str"),
            _optional("cache", "bool", True),
            _optional("nocache", "bool", False),
            _optional("cache_ttl", "str"),
        ],
        "outputs": [{"name": "destination", "type": "image"}],
        "run": {"kind": "job"},
    },
)
_LAB = HubComponent(Kind.NOTEBOOK, _service(), "lab")
_VSCODE = _service(
    image=VSCODE_IMAGE,
    # It gives a shell, and a machine's other users share the loopback. It takes this value in its cookie as a sign-in.
    command=["sh", "-c", 'HASHED_PASSWORD="$POLYAXON_GANG_SECRET" exec code-server "$@"', "code-server"],
    args=["--auth=password", "--bind-addr=127.0.0.1:{{ globals.ports[0] }}", "{{ globals.run_outputs_path }}"],
)
_VSCODE["run"]["ports"] = [8080]  # its image's user may not listen on 80
COMPONENTS = {
    "kaniko": _BUILDER,
    "dockerizer": _BUILDER,
    "tensorboard": HubComponent(
        Kind.TENSORBOARD, _service(_optional("uuid", "str"), _optional("uuids", "str", isList=True))
    ),
    "jupyterlab": _LAB,
    "jupyter-lab": _LAB,
    "notebook": HubComponent(Kind.NOTEBOOK, _service(), "notebook"),
    "jupyter-notebook": HubComponent(Kind.NOTEBOOK, _service(), "notebook"),
    "vscode": HubComponent(Kind.SERVICE, _VSCODE, secret_cookie="code-server-session"),
}
_TENSORBOARD_TAGS = ("", "latest", "single-run", "multi-run", "multi-runs")


def component_of(reference: object) -> HubComponent | None:
    """Looks up `[OWNER/]NAME[:TAG]`."""
    return COMPONENTS.get(str(reference).rpartition("/")[2].partition(":")[0])


def file_of(at: Cursor) -> Node | None:
    """Returns the component that a `hubRef` names, as if it were written on that line."""
    owner, _, rest = str(at.node.value).rpartition("/")
    name, _, tag = rest.partition(":")
    if not (component := component_of(name)):
        advice = did_you_mean(name, COMPONENTS) or f"save it as a file for pathRef, or use {one_of(COMPONENTS)}"
        at.refuse(f"there is no hub here, and {shown(at.node.value)} is not built in; {advice}")
        return None
    if component.kind is Kind.TENSORBOARD and tag not in _TENSORBOARD_TAGS:
        at.refuse(
            f"tensorboard:{tag} is not supported; use tensorboard with uuid, or tensorboard:multi-runs with uuids"
        )
        return None
    if owner not in ("", "polyaxon"):
        at.warning(f"there is no hub here, so the built-in {name} runs in place of {owner}'s")
    elif tag not in ("", "latest") and component.kind in (Kind.NOTEBOOK, Kind.SERVICE):
        at.warning(f"the tag {tag} is ignored; choose an image with -P image=NAME")
    return from_value(component.file, at.node.place, ReadBudget())
