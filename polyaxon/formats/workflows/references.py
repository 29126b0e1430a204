"""Finds a step's references to other steps, and puts a plain name in the place of each.

Jinja could not read `steps.my-step.outputs.model.pt`, and only the server knows what it stands for.
"""

import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from typing import Any

from polyaxon.formats.core.limits import MAX_STEPS
from polyaxon.formats.core.report import Cursor, did_you_mean, one_of
from polyaxon.formats.core.templates import is_template
from polyaxon.formats.core.tree import Node
from polyaxon.formats.polyaxon.v1.rendering import use_of
from polyaxon.lifecycle.triggers import ENDED
from polyaxon.spec.operation import Reference

FIELDS = ("outputs", "id", "status", "message")

ALIAS = "steps_output_{}"
_BLOCK = re.compile(r"\{%-?\s*raw\b.*?(?:endraw|\Z)|\{\{.*?(?:\}\}|\Z)|\{%.*?(?:%\}|\Z)", re.DOTALL)
_COMPARED_STATUS = re.compile(r"""\bsteps\.[\w-]++\.status *+[=!]= *+['"](\w++)['"]""")
_RAW = re.compile(r"\{%-?\s*raw\b")
_STEP = r"""(?<![\w.])steps(?:\.(?P<step>\w[\w-]*+)|\[['"](?P<quoted_step>[\w-]++)['"]\])(?:\.(?P<field>\w++))?"""
_WHOLE = re.compile(rf"\{{\{{\s*{_STEP}\.(?P<name>(?:(?!steps\.)[\w./-])++)(?P<quoted_name>)\s*\}}\}}")
# Within an expression, `/` and `-` belong to the name only before a letter, and a method's name is no part of it.
_WITHIN = re.compile(
    rf""""(?:\\.|[^"\\])*+"|'(?:\\.|[^'\\])*+'|{_STEP}(?:(?<=outputs)"""
    r"""(?:\.(?P<name>\w++(?:(?:\.|[/-](?=[^\W\d])(?!steps\.))\w++(?!\())*(?:/(?= *[|)}]))?)"""
    r"""|\[['"](?P<quoted_name>[^'"]++)['"]\]))?"""
)


class References:
    """The references of one step."""

    def __init__(self, steps: Collection[str], outer_steps: Collection[str]) -> None:
        self._steps, self._outer_steps = steps, outer_steps
        self._names: dict[str, str] = {}
        self.found: dict[str, Reference] = {}
        self.places: dict[Reference, Cursor] = {}

    def replaced_in(self, at: Cursor) -> Node:
        """Returns a copy of the tree, with a name in the place of each reference."""
        value: Any = at.node.value
        if isinstance(value, dict):
            value = {self._in_text(child.key, child): self.replaced_in(child) for child in at}
        elif isinstance(value, list):
            value = list(map(self.replaced_in, at))
        elif isinstance(value, str):
            is_bare_condition = at.path[-2:] == ("if", "cond") and "steps" in value and not is_template(value)
            value = self._in_text(f"{{{{ {value} }}}}" if is_bare_condition else value, at)
        return replace(at.node, value=value)

    def _in_text(self, text: str, at: Cursor) -> str:
        def in_block(block: str) -> str:
            if (whole := _WHOLE.fullmatch(block)) and whole["field"] == "outputs":
                return f"{{{{ {self._name_for(whole, at)} }}}}"
            return _WITHIN.sub(lambda found: self._name_for(found, at), block)

        if not ("steps" in text and is_template(text)):
            return text
        for status in set(_COMPARED_STATUS.findall(text)).difference(ENDED):
            at.error(f"a step's status is never {status}; {did_you_mean(status, ENDED) or f'write {one_of(ENDED)}'}")
        return in_templates(text, in_block)

    def _name_for(self, found: re.Match[str], at: Cursor) -> str:
        if not (found["step"] or found["quoted_step"]):
            return found[0]
        if found[0] not in self._names:
            if len(self._names) >= MAX_STEPS:
                at.error(f"this step has over {MAX_STEPS:,} references; gather the results of a for_each instead")
                raise at.report.failure()
            self._names[found[0]] = self._add(found, use_of(found[0].strip("{} "), at))
        return self._names[found[0]]

    def _add(self, found: re.Match[str], at: Cursor) -> str:
        step, field = found["step"] or found["quoted_step"], found["field"]
        name = found["name"] or found["quoted_name"] or ""
        if step not in self._steps and step in self._outer_steps:
            at.error(f"{step} is a step of the pipeline around this one; pass its value in this one's params")
        elif step not in self._steps:
            at.error(no_such_step(step, self._steps))
        elif field not in FIELDS:
            advice = did_you_mean(field or "", FIELDS) or f"write steps.{step}.outputs.{field or 'NAME'}"
            at.error(f"{found[0].strip('{} ')} is not a reference: a step has {one_of(FIELDS)}; {advice}")
        elif ".." in name.split("/") or name.startswith("/"):
            at.error(f"{name} is not within the outputs of {step}; write a path with no `..`")
        else:
            self.found[alias := ALIAS.format(len(self.found))] = reference = Reference(
                step=step, field=field, name=name
            )
            self.places.setdefault(reference, at)
            return alias
        return "none"


def in_templates(text: str, change: Callable[[str], str]) -> str:
    """Changes each expression and statement of a template, but for what is raw."""
    return _BLOCK.sub(lambda block: block[0] if _RAW.match(block[0]) else change(block[0]), text)


def no_such_step(name: str, steps: Collection[str]) -> str:
    listed = one_of(list(steps)[:10]) + ", ..." * (len(steps) > 10)
    return f"there is no step {name}; {did_you_mean(name, steps) or f'write {listed}'}"


def as_written(text: str, references: Mapping[str, Reference]) -> str:
    """Puts the references back into a text that is to be shown."""
    return re.sub(ALIAS.format(r"\d+"), lambda name: str(references.get(name[0], name[0])), text)
