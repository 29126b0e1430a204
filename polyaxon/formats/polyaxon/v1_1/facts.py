"""Finds a template that computes with a fact of its run. It would get the placeholder, and give a wrong result."""

import json
import re
from collections.abc import Mapping
from typing import Any

from jinja2 import nodes

from polyaxon.formats.core.templates import NODE_COST, Compiled, OutOfBudget, Sandbox
from polyaxon.spec.placeholders import Placeholder, fill, used_in

_ONLY_PRINTS = re.compile(r"\{\{-?\s*+[\w.]++\s*+-?\}\}")
_SAMPLES = {one: f"9-8_7.6:+Ab!{number}" for number, one in enumerate(Placeholder)}
"""Each has whatever a template may look for in a name or a time. Like a placeholder, it needs quotes in a shell."""
_NUMBERS = {Placeholder.ITERATION: "7", Placeholder.PORT: "8"}
_MAY_BE_FALSE = (Placeholder.ITERATION, Placeholder.SCHEDULED_AT)


def why_too_early(compiled: Compiled, text: str, values: Mapping[str, Any], sandbox: Sandbox) -> str:
    """Returns nothing if it makes no difference whether the facts are filled in before the template or after it."""
    if not re.search(r"\{[{%]", _ONLY_PRINTS.sub("", text)):
        return ""
    if not used_in(dumped := json.dumps(values, default=repr)):
        return ""
    sandbox.spend(len(dumped) + len(text) + NODE_COST * text.count("{"))
    result = _result(compiled, values, {})
    is_same = all(fill(result, facts) == _result(compiled, values, facts) for facts in (_SAMPLES, _SAMPLES | _NUMBERS))
    if is_same and not _tests_a_fact(sandbox.parse(text), values.get("globals")):
        return ""
    return (
        "this computes with a value of globals that exists only once the run starts;"
        " print it as it is, and let the command do the rest"
    )


def _result(compiled: Compiled, values: Mapping[str, Any], facts: Mapping[Placeholder, str]) -> Any:
    try:
        return fill(compiled.evaluate(fill(dict(values), facts)), {})
    except OutOfBudget:
        raise
    except Exception:  # which the renderer reports
        return None


def _tests_a_fact(tree: nodes.Template, globals_: Any) -> bool:
    """Finds what no sample shows, such as `globals.iteration == 3`."""

    def value_of(node: nodes.Node) -> str:
        match node:
            case nodes.Getattr(node=nodes.Name(name="globals"), attr=name) if isinstance(globals_, dict):
                return str(globals_.get(name))
            case nodes.Not():
                return value_of(node.node)
        return ""

    compared = [node for test in tree.find_all(nodes.Compare) for node in test.find_all(nodes.Getattr)]
    asked = [node.test for node in tree.find_all(nodes.If)] + [node.test for node in tree.find_all(nodes.CondExpr)]
    asked += [node.left for node in tree.find_all(nodes.BinExpr) if isinstance(node, nodes.Or | nodes.And)]
    return any(used_in(value_of(node)) for node in compared) or any(value_of(node) in _MAY_BE_FALSE for node in asked)
