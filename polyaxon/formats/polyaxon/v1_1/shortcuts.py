"""Turns the top-level keys of Polyaxon 2.18, such as `cmd` and `resources`, into patches of `run`."""

from polyaxon.formats.core.report import Cursor, did_you_mean
from polyaxon.formats.core.tree import Node
from polyaxon.formats.polyaxon.v1_1.patching import REPLICA_KEYS, Strategy, patched_run

SHORTCUTS = ("ports", "cmd", "env", "resources", *REPLICA_KEYS)
_RESOURCES = {"cpu": "cpu", "memory": "memory", "gpu": "nvidia.com/gpu"}


def with_shortcuts(run: Node, at: Cursor, strategy: Strategy) -> Node:
    """Applies a file's shortcuts. Without a `run`, they make a job, or with `ports` a service."""
    if run.value is None and (written := [key for key in SHORTCUTS if (at / key).is_written]):
        place = (at / written[0]).node.place
        run = Node({"kind": Node("service" if "ports" in written else "job", place)}, place)
    for key in ("ports", *REPLICA_KEYS):
        if (at / key).is_written:
            run = patched_run(run, Node({key: (at / key).node}, at.node.place), strategy)
    for key, convert in (("cmd", _command), ("env", _variables), ("resources", _resources)):
        if (at / key).is_written and (container := convert(at / key)):
            whole = Strategy.REPLACE if strategy.lets_the_patch_win else Strategy.ISNULL
            patch = Node({"container": Node(container, (at / key).node.place)}, at.node.place)
            if key != "cmd" or strategy.lets_the_patch_win or not _has_a_command(run):
                run = patched_run(run, patch, whole if key == "cmd" else strategy)
    return run


def _has_a_command(run: Node) -> bool:
    containers = (part.entries.get("container", Node(None)) for part in (run, *run.children))
    return any(container.entries.keys() & {"command", "args"} for container in containers)


def _command(at: Cursor) -> dict[str, Node]:
    lines, place = [line.node.value for line in list(at) or [at]], at.node.place
    if at.node.entries or not all(isinstance(line, str) and line.strip() for line in lines):
        at.error("this takes a command, or a list of them; put one that holds `: ` in quotes, and leave none empty")
        return {}
    script = Node("\n".join(["set -e", *map(str, lines)]), place, at.node.span)
    return {"command": Node([Node("/bin/sh", place), Node("-c", place)], place), "args": Node([script], place)}


def _variables(at: Cursor) -> dict[str, Node]:
    if not isinstance(at.node.value, dict):
        at.error("this is not a map; write indented `NAME: value` lines, or move the list to container.env")
        return {}
    listed = [Node({"name": Node(one.key, one.node.place), "value": one.node}, one.node.place) for one in at]
    return {"env": Node(listed, at.node.place)}


def _resources(at: Cursor) -> dict[str, Node]:
    if not isinstance(at.node.value, dict):
        at.error("this is not a map; write indented lines such as `cpu: 1..2` and `gpu: 1`")
        return {}
    sides: dict[str, dict[str, Node]] = {"requests": {}, "limits": {}}
    for one in at:
        if one.key not in _RESOURCES and "/" not in one.key:
            advice = did_you_mean(one.key, _RESOURCES) or "write cpu, memory or gpu, or move it to container.resources"
            one.error(f"this is no resource; {advice}")
        elif not isinstance(one.node.value, str) or not one.node.value.strip(". "):
            one.error("this takes an amount, or a request and a limit; write one such as 2 or 1..2")
        else:
            request, is_range, limit = one.node.value.partition("..")
            limit = limit if is_range or one.key in ("cpu", "memory") else request
            for side, amount in zip(sides.values(), (request.strip(), limit.strip()), strict=True):
                side |= {_RESOURCES.get(one.key, one.key): Node(amount, one.node.place)} if amount else {}
    return {"resources": Node({key: Node(side, at.node.place) for key, side in sides.items() if side}, at.node.place)}
