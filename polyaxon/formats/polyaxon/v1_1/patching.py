"""Applies a patch to a component or an operation, by one of the four strategies. No tree is changed in place."""

import json
from dataclasses import replace
from enum import StrEnum

from polyaxon.formats.core.tree import Node

ROLES = {
    "tfjob": ("chief", "worker", "ps", "evaluator"),
    "pytorchjob": ("master", "worker"),
    "mpijob": ("launcher", "worker"),
    "raycluster": ("head",),
}
REPLICA_KEYS = ("container", "environment", "connections", "volumes", "init", "sidecars")
MAX_WORKER_GROUPS = 32
_SECTIONS = {
    *("container", "environment", "termination", "plugins", "cache", "build", "template", "matrix", "schedule"),
    *("affinity", "securityContext", "dnsConfig", "schedulingPolicy", "elasticPolicy", "workers"),
    *(role for roles in ROLES.values() for role in roles),
}
"""The maps that are patched key by key, under every strategy. Any other is one field."""
_BY_NAME = {"inputs", "outputs", "env", "volumes"}
"""The lists in which an item takes the place of an earlier one with its name."""


class Strategy(StrEnum):
    POST_MERGE = "post_merge"
    PRE_MERGE = "pre_merge"
    REPLACE = "replace"
    ISNULL = "isnull"

    @property
    def lets_the_patch_win(self) -> bool:
        return self in (Strategy.POST_MERGE, Strategy.REPLACE)


def patched(base: Node, patch: Node, strategy: Strategy, *, of_sections: bool = False) -> Node:
    """Patches a section field by field. With `of_sections`, each of its fields is a section, whatever its name."""
    if not (isinstance(base.value, dict) and isinstance(patch.value, dict)) or _differ_in_kind(base, patch):
        return patch if base.value is None or strategy.lets_the_patch_win else base
    entries = dict(base.value)
    for key, new in patch.value.items():
        if key not in entries:
            entries[key] = new
        elif key in _SECTIONS or of_sections:
            entries[key] = patched(entries[key], new, strategy, of_sections=key == "workers")
        else:
            entries[key] = _field(key, entries[key], new, strategy)
    return replace(base, value=entries)


def patched_run(run: Node, patch: Node, strategy: Strategy) -> Node:
    """Patches a `run`. In a distributed one, what a patch says of a replica, and of no role, reaches all roles."""
    shared = {key: node for key, node in patch.entries.items() if key in (*REPLICA_KEYS, "replicas")}
    if kind_of(run) not in ROLES or not shared or _differ_in_kind(run, patch):
        return patched(run, patch, strategy)
    each = Node(shared, patch.place)
    for_all = {role: each for role in ROLES[kind_of(run)] if role in run.entries and run.entries[role].entries}
    if groups := list(run.entries.get("workers", Node(None)).entries)[: MAX_WORKER_GROUPS + 1]:
        for_all["workers"] = Node(dict.fromkeys(groups, each), patch.place)
    others = {key: node for key, node in patch.entries.items() if key not in shared}
    return patched(patched(run, Node(for_all, patch.place), strategy), Node(others, patch.place), strategy)


def kind_of(run: Node) -> str:
    return str(run.entries.get("kind", Node(None)).value or "")


def _differ_in_kind(base: Node, patch: Node) -> bool:
    return bool(kind_of(base) and kind_of(patch)) and kind_of(base) != kind_of(patch)


def _field(key: str, base: Node, patch: Node, strategy: Strategy) -> Node:
    weak, strong = (base, patch) if strategy.lets_the_patch_win else (patch, base)
    if base.value is None:
        return patch
    if strategy in (Strategy.REPLACE, Strategy.ISNULL):
        return strong
    if isinstance(weak.value, list) and isinstance(strong.value, list):
        first = set(map(_identity, weak.value))
        if key in _BY_NAME:  # here an item of the stronger list may be a repeat, since it replaces its namesake
            items = list({_name(item): item for item in (*weak.value, *strong.value)}.values())
        else:
            items = [*weak.value, *(item for item in strong.value if _identity(item) not in first)]
        return replace(base, value=items)
    if key == "params" and isinstance(weak.value, dict) and isinstance(strong.value, dict):
        return replace(base, value=weak.value | strong.value)
    return _merged(weak, strong)


def _merged(weak: Node, strong: Node) -> Node:
    if not (isinstance(weak.value, dict) and isinstance(strong.value, dict)):
        return strong
    both = {key: _merged(weak.value[key], node) for key, node in strong.value.items() if key in weak.value}
    return replace(weak, value=weak.value | strong.value | both)


def _identity(node: Node) -> str:
    return json.dumps(node.plain(), sort_keys=True)


def _name(node: Node) -> str:
    return _identity(node.entries.get("name", node))
