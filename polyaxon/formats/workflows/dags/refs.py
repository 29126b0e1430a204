"""Finds what an operation takes from other operations and from its dag, and puts a plain name in the place of each.

Its templates then get those values through their Scope, which knows that a value came from a run.
"""

import json
import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from polyaxon.formats.core.limits import MAX_STEPS
from polyaxon.formats.core.report import Cursor, did_you_mean, one_of
from polyaxon.formats.core.templates import NODE_COST, Sandbox, is_template
from polyaxon.formats.core.tree import Node
from polyaxon.formats.polyaxon.v1_1 import init, matrix
from polyaxon.formats.polyaxon.v1_1.patching import kind_of
from polyaxon.formats.workflows.references import ALIAS, in_templates, no_such_step
from polyaxon.spec.operation import Reference
from polyaxon.spec.placeholders import Placeholder
from polyaxon.spec.scalars import shown, typed
from polyaxon.spec.workload import Scope

_OF_THE_DAG = "dag_value_{}"
_VALUE = re.compile(r"[{\s]*(?P<section>\w++)(?:\.(?P<name>[\w./-]++))?[}\s]*")
_IN_A_TEMPLATE = re.compile(
    r""""(?:\\.|[^"\\])*+"|'(?:\\.|[^'\\])*+'|(?<![\w.])(?P<ref>dag|ops\.\w[\w-]*+)\.(?P<section>\w++)"""
    r"""(?:\.(?P<name>\w++(?:-[^\W\d]\w*+)*+)(?!\()|\[['"](?P<quoted>[\w./-]++)['"]\])?"""
)
_FACTS = ("uuid", "name", "status")
_SECTIONS = ("outputs", "inputs", "globals", "artifacts")
_ALIKE = {"metric": "float", "metadata": "dict"}


class Refs:
    """The references of one operation."""

    def __init__(
        self, operations: Mapping[str, Cursor], dag: Scope, globals_: dict[str, Any], sandbox: Sandbox
    ) -> None:
        self.operations, self._dag, self._globals, self._sandbox = operations, dag, globals_, sandbox
        self._names: dict[Reference, str] = {}
        self._of_the_dag: dict[str, tuple[Any, list[str]]] = {}
        """Each such name's value, and the dag's params that it is made of."""
        self.found: dict[str, Reference] = {}
        self.places: dict[Reference, Cursor] = {}

    def replaced_in(self, at: Cursor) -> Node:
        """Returns a copy of a composed operation. What lies within an inner dag's operations is that one's own."""
        node = self._in_tree(at)
        if params := (at / "params").node.entries:
            written = at.with_node(node)
            entries = {entry.key: self._param(entry, written) for entry in written / "params"}
            node.entries["params"] = Node(params | entries, (at / "params").node.place)
        return node

    def in_text(self, text: str, at: Cursor) -> str:
        def replaced(found: re.Match[str]) -> str:
            name = found["name"] or found["quoted"] or ""
            return self._expression(found["ref"], found["section"], name, at) if found["ref"] else found[0]

        has_any = is_template(text) and ("ops." in text or "dag." in text)
        return in_templates(text, lambda block: _IN_A_TEMPLATE.sub(replaced, block)) if has_any else text

    def status_of(self, name: str, at: Cursor) -> str:
        return self._expression(f"ops.{name}", "globals", "status", at)

    def scope(self, body: Node, *texts: str) -> Scope:
        """Returns what the templates of this tree and these texts need, of the references and the dag's params."""
        words, dag = set(re.findall(r"\w+", json.dumps([body.plain(), texts], ensure_ascii=False))), self._dag
        inherited = {name: value for name, value in dag.inherited.items() if name in words}
        later = [name for name in self.found if name in words]
        own = {name: value for name, (value, _) in self._of_the_dag.items() if name in words}

        def among(names: list[str]) -> list[str]:
            made_of = (name for name in own if set(self._of_the_dag[name][1]).intersection(names))
            return [*(name for name in names if name in inherited), *made_of, *later]

        values = own | dict.fromkeys(later)
        return Scope(inherited=inherited, values=values, data=among(dag.data), unknown=among(dag.unknown))

    def _in_tree(self, at: Cursor) -> Node:
        value: Any = at.node.value
        if at.key == "description" or (at.key in ("operations", "components") and at.path[-2] == "run"):
            return at.node
        if isinstance(value, dict):
            value = {child.key: self._in_tree(child) for child in at}
        elif isinstance(value, list):
            value = list(map(self._in_tree, at))
        elif isinstance(value, str):
            value = self.in_text(value, at)
        return replace(at.node, value=value)

    def _param(self, at: Cursor, operation: Cursor) -> Node:
        """Turns a param with a `ref` into one whose value is a template. A `runs.` ref is the same outside a dag."""
        ref, value = str((at / "ref").node.value).strip("{} "), at / "value"
        if not (at / "ref").is_written or ref.startswith("runs."):
            return at.node
        taker = _declared(operation, "inputs", at.key)
        if ref != "dag" and not ref.startswith("ops."):
            (at / "ref").error(f"{shown(ref)} is not a reference; write ops.NAME, runs.UUID or dag")
            return at.node
        if value.node.entries and value.node.entries.keys() <= {"files", "dirs"}:
            node = self._under_the_run(value, self._expression(ref, "artifacts", "", at / "ref"))
        elif found := _VALUE.fullmatch(str(value.node.value or "")):
            section, name = found["section"], found["name"] or ""
            expression = self._expression(ref, section, name, value)
            if ref != "dag" and section in ("outputs", "inputs"):
                self._check_types(ref.removeprefix("ops."), section, name, taker, value)
                expression = self._or_the_default(expression, ref.removeprefix("ops."), taker, value)
            node = Node(f"{{{{ {expression} }}}}", value.node.place)
            if section == "artifacts" and taker and _type_of(taker)[0] == "artifacts":
                node = Node({"dirs": Node([node], node.place)}, node.place)
        else:
            value.error("this names nothing; write outputs.NAME, inputs.NAME, globals.NAME or artifacts.PATH")
            return at.node
        return replace(
            at.node, value={key: one for key, one in at.node.entries.items() if key != "ref"} | {"value": node}
        )

    def _under_the_run(self, at: Cursor, run: str) -> Node:
        def listed(paths: Cursor) -> Node:
            return Node([Node(f"{{{{ {run} }}}}/{one.node.value}", one.node.place) for one in paths], paths.node.place)

        return Node({paths.key: listed(paths) for paths in at}, at.node.place)

    def _or_the_default(self, expression: str, step: str, taker: Cursor | None, at: Cursor) -> str:
        """Lets an optional input have its default if the operation that it refers to did not succeed."""
        if not (taker and step in self.operations and typed((taker / "isOptional").node.value) is True):
            return expression
        default = typed((taker / "value").node.plain())
        if is_template(json.dumps(default)):
            return expression
        name = self._dag_value(default, [])
        return f"{expression} if {self.status_of(step, at)} == 'succeeded' else {name}"

    def _expression(self, ref: str, section: str, name: str, at: Cursor) -> str:
        if section in _FACTS and not name:
            section, name = "globals", section
        step = ref.removeprefix("ops.")
        giver = self.operations.get(step)
        self._sandbox.spend(
            NODE_COST * (5 + (sum(len(list(giver / key)) for key in ("inputs", "outputs", "params")) if giver else 0))
        )
        if section not in _SECTIONS:
            at.error(f"a run has no {section}; {did_you_mean(section, _SECTIONS) or f'write {one_of(_SECTIONS)}'}")
        elif ".." in name.split("/"):
            at.error(f"{name} is not within the outputs; write a path with no `..`")
        elif ref == "dag":
            return self._from_the_dag(section, name, at)
        elif step not in self.operations:
            at.error(no_such_step(step, self.operations))
        elif section == "globals":
            return self._global(step, name, at)
        elif section == "artifacts":
            uuid, inner = self._alias(step, "uuid", "", at), re.sub(r"^(outputs|base)\b[./]?", "", name)
            if inner:
                return f"({uuid} ~ '/outputs/' ~ {self._alias(step, 'path', inner, at)})"
            return f"({uuid} ~ '/outputs')" if name == "outputs" else uuid
        else:
            self._check_declared(step, section, name, at)
            return self._alias(step, "params" if section == "inputs" else "outputs" if name else "results", name, at)
        return "none"

    def _global(self, step: str, name: str, at: Cursor) -> str:
        if name in _FACTS:
            return self._alias(step, name, "", at)
        value = init.GLOBALS.get(name, "")
        if Placeholder.UUID in value:
            before, _, after = value.partition(Placeholder.UUID)
            return f"({self._dag_value(before, [])} ~ {self._alias(step, 'uuid', '', at)} ~ {after!r})"
        if name.startswith(("project_", "owner_", "artifacts_")) and value:  # which all operations share
            return self._dag_value(value, [])
        known = [*_FACTS, "run_outputs_path", "run_artifacts_path", "project_name", "owner_name"]
        at.error(f"globals.{name} of another operation is not known here; write {one_of(known)}")
        return "none"

    def _from_the_dag(self, section: str, name: str, at: Cursor) -> str:
        values = {"inputs": self._dag.inherited, "globals": self._globals}.get(section)
        if section == "artifacts" and name in ("", "base", "uploads"):
            return self._dag_value(Placeholder.PIPELINE_UUID + "/uploads" * (name == "uploads"), [])
        if values is None:
            at.error(f"a dag has no {section} of its own; refer to one of its operations with ops.NAME")
        elif name and name not in values:
            at.error(f"the dag has no {section}.{name}; {did_you_mean(name, values) or 'declare it under inputs'}")
        else:
            made_of = ([name] if name else list(values)) if section == "inputs" else []
            return self._dag_value(values[name] if name else values, made_of)
        return "none"

    def _dag_value(self, value: Any, made_of: list[str]) -> str:
        self._of_the_dag[name := _OF_THE_DAG.format(len(self._of_the_dag))] = value, made_of
        return name

    def _alias(self, step: str, field: Any, name: str, at: Cursor) -> str:
        if (reference := Reference(step=step, field=field, name=name)) not in self._names:
            if len(self._names) >= MAX_STEPS:
                at.error(f"this operation has over {MAX_STEPS:,} references; use fewer")
                raise at.report.failure()
            self._names[reference] = alias = ALIAS.format(len(self.found))
            self.found[alias], self.places[reference] = reference, at
        return self._names[reference]

    def _check_declared(self, step: str, section: str, name: str, at: Cursor) -> None:
        giver = self.operations[step]
        known = [str((entry / "name").node.value) for entry in giver / section]
        known += [*(giver / "params").node.entries, *matrix.searched(giver / "matrix")] if section == "inputs" else []
        if name and name not in known and not (section == "outputs" and kind_of((giver / "run").node) == "dag"):
            advice = did_you_mean(name, known) or f"declare it under that component's {section}"
            at.error(f"{step} declares no {section.removesuffix('s')} {name}; {advice}")

    def _check_types(self, step: str, section: str, name: str, taker: Cursor | None, at: Cursor) -> None:
        giver = self.operations.get(step)
        if not (taker and giver and (given := _declared(giver, section, name))) or (giver / "hubRef").is_written:
            return
        types = _type_of(given), _type_of(taker)
        if types[0] != types[1] and not {kind for kind, _ in types} & {"", "any"}:
            has, wants = (f"a list of {kind}" if is_list else kind for kind, is_list in types)
            at.error(f"{name} of {step} has the type {has}, but this input takes {wants}; give both the same type")


def _declared(operation: Cursor, section: str, name: str) -> Cursor | None:
    return next((entry for entry in operation / section if (entry / "name").node.value == name), None)


def _type_of(declaration: Cursor) -> tuple[str, bool]:
    """Returns the type of its value or of its items, and whether it is a list."""
    kind = str((declaration / "type").node.value or "").lower()
    return "" if "[" in kind else _ALIKE.get(kind, kind), typed((declaration / "isList").node.value) is True
