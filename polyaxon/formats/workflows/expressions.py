"""Compiles a step's `when` and `for_each`, and evaluates them once the steps before it have ended."""

import json
from contextlib import suppress
from typing import Any

from polyaxon.formats.core.limits import MAX_ITEMS
from polyaxon.formats.core.report import Cursor, ProblemReport
from polyaxon.formats.core.templates import Sandbox
from polyaxon.formats.core.tree import Node, deserialize, serialize
from polyaxon.formats.polyaxon.v1.reader import within_limits
from polyaxon.formats.polyaxon.v1.rendering import AlreadyReported
from polyaxon.formats.workflows import children
from polyaxon.spec.scalars import shown, typed
from polyaxon.spec.workload import Scope, Template

_NOT_FINITE = ("NaN", "Infinity", "-Infinity")


def compiled(at: Cursor, scope: Scope) -> Template:
    return Template(dialect=children.DIALECT, content=json.dumps([at.key, serialize(at.node)]), scope=scope)


def load(template: Template, values: Scope) -> tuple[Cursor, Scope]:
    key, tree = json.loads(template.content)
    root = Cursor(Node({key: deserialize(tree)}), ProblemReport())
    return root / key, children.completed(template.scope, values)


def with_numbers(values: dict[str, Any]) -> dict[str, Any]:
    """A metric that is not finite is stored as text, and is a number again in a condition."""
    return {name: float(value) if value in _NOT_FINITE else value for name, value in values.items()}


def holds(at: Cursor, scope: Scope, sandbox: Sandbox) -> bool:
    scope = scope.model_copy(update={"values": with_numbers(scope.values)})
    params = children.params_of(at.with_node(Node({})), scope, sandbox)
    with within_limits(at), suppress(AlreadyReported):
        return params.renderer.holds(str(at.node.value), at)
    return False


def items(at: Cursor, scope: Scope, sandbox: Sandbox) -> tuple[list[Any], bool]:
    """Evaluates a list. Also says whether it came from a run."""
    renderer = children.params_of(at.with_node(Node({})), scope, sandbox).renderer
    with within_limits(at):
        rendered = at.with_node(renderer.render(at))
    if not rendered.is_valid:
        return [], True
    if not isinstance(value := typed(rendered.node.plain()), list):
        at.error(f"{shown(value)} is not a list; give a list, or an output that is a list, a folder or a file of items")
        return [], True
    if len(value) > MAX_ITEMS:
        at.error(f"there are {len(value):,} items; the limit is {MAX_ITEMS:,}")
    return value, renderer.has_data_under(at)
