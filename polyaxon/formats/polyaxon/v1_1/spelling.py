"""Gives a file one spelling: camelCase keys, and the long form of each param and variable."""

import re
from dataclasses import replace

from polyaxon.formats.core.tree import Node

_SNAKE_CASE = re.compile(r"[a-z]+(_[a-z]+)+")
_PARAM_KEYS = {"value", "ref", "toInit", "toEnv", "contextOnly", "connection"}
_IRREGULAR = {"host_pid": "hostPID", "downward_api": "downwardAPI"}
_HOLD_DATA = {
    *("value", "values", "options", "contains", "excludes", "labels", "annotations", "nodeSelector", "matchLabels"),
    *("limits", "requests", "env", "metadata", "runtimeEnv", "rayStartParams", "volumeAttributes", "minResources"),
    "sweep",  # our own section
}
"""The keys under which a map's keys are the user's own."""
_LISTS = {"env", "envFrom", "volumeMounts"}
"""The keys of a container that take one item in place of a list."""


def respelled(node: Node, key: str = "") -> Node:
    """Returns a copy of the tree. The original takes each key in snake_case too, and so do its Kubernetes models."""
    if key == "env" and isinstance(node.value, list):
        return replace(node, value=list(map(_variable, node.value)))
    if key in _HOLD_DATA:
        return node
    if isinstance(node.value, list):
        return replace(node, value=[respelled(item, "container" * (key == "sidecars")) for item in node.value])
    if not isinstance(node.value, dict):
        return replace(node)
    if key in ("params", "axes", "workers"):
        each = _param if key == "params" else respelled
        return replace(node, value={name: each(child) for name, child in node.value.items()})
    entries = {}
    for written, child in node.value.items():
        # With both spellings there, the second stays an unknown key.
        name = written if _camel_case(written) in node.value else _camel_case(written)
        is_one_item = key == "container" and name in _LISTS and isinstance(child.value, dict)
        role = "axes" if (key, name) == ("matrix", "params") else name
        entries[name] = respelled(_as_list(child, name) if is_one_item else child, role)
    return replace(node, value=entries)


def _camel_case(key: str) -> str:
    if not _SNAKE_CASE.fullmatch(key):
        return key
    return _IRREGULAR.get(key) or re.sub(r"_(.)", lambda found: found[1].upper(), key)


def _as_list(node: Node, key: str) -> Node:
    if key == "env" and "name" not in node.entries:
        return Node([Node({name: value}, value.place) for name, value in node.entries.items()], node.place)
    return Node([node], node.place)


def _param(node: Node) -> Node:
    is_long = any(_camel_case(key) in _PARAM_KEYS for key in node.entries)
    return respelled(node) if is_long or node.value == {} else Node({"value": node}, node.place)


def _variable(node: Node) -> Node:
    if len(node.entries) != 1 or "name" in node.entries:
        return respelled(node)
    ((name, value),) = node.entries.items()
    return Node({"name": Node(name, node.place), "value": value}, node.place)
