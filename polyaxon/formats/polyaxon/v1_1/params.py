"""Gathers an operation's params from its declarations, its file, its matrix and what is given with it."""

import json
import posixpath
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

from polyaxon.formats.core.reading import AcceptedParams, CommandLineText, Given
from polyaxon.formats.core.report import Cursor, did_you_mean
from polyaxon.formats.core.tree import Node, Place, ReadBudget, from_value
from polyaxon.formats.core.validation import Reference, VariableName, validate
from polyaxon.formats.polyaxon.v1_1.declarations import RESERVED, Declaration, declarations_in
from polyaxon.formats.polyaxon.v1_1.jinja import Jinja
from polyaxon.spec.fields import Section
from polyaxon.spec.scalars import bare_if_lossless, shown, typed

_MAX_SUGGESTIONS = 20
_OF_A_RUN = re.compile(r"(\{\{)?\s*((outputs|inputs|artifacts)\.(?P<name>[\w./-]+)|globals\.(?P<uuid>uuid))\s*(\}\})?")


class ParamSection(Section):
    value: Any = None
    ref: str | None = None
    contextOnly: bool | None = None
    connection: Reference | None = None
    toInit: bool = False
    toEnv: VariableName | None = None


@dataclass(frozen=True)
class Param:
    name: str
    at: Cursor
    """Its value, as it is written or given."""
    declaration: Declaration | None = None
    section: ParamSection = field(default_factory=ParamSection)
    is_output: bool = False
    is_supplied: bool = False
    """Whether more than its declaration has given the value."""
    output_of: tuple[str, str] | None = None
    """The earlier run, and the name of its output, that will give the value."""
    is_searched: bool = False
    unless_drawn: "Param | None" = None
    """What a searched param is in a trial whose point lacks it, as one of a mapping may."""

    def option(self, key: str) -> Any:
        """Returns toEnv, toInit or connection, which the param or its declaration may set."""
        return getattr(self.section, key) or getattr(self.declaration, key, None)


def gather(at: Cursor, given: Given, searched: Mapping[str, Cursor], jinja: Jinja) -> dict[str, Param]:
    """Returns the params of a composed file, the declared ones first. What is given wins over the matrix."""
    params = dict(_declared(at, jinja))
    if (at / "params").is_written and not isinstance((at / "params").node.value, dict):
        (at / "params").refuse("this is not a map; write indented `name: value` lines")
    for entry in at / "params" if (at / "params").node.entries else ():
        param = params.get(entry.key) or Param(entry.key, entry)
        section = validate(ParamSection, entry) or ParamSection()
        if section.value is not None or entry.key not in params or not entry.is_valid:
            param = replace(param, at=entry / "value" if entry.is_valid else _failed(entry), is_supplied=True)
        params[entry.key] = replace(param, section=section)
        if section.ref and entry.key not in given.params and entry.key not in given.scope.unknown:
            params[entry.key] = _referring(params[entry.key], entry)
    for name, axis in searched.items():
        if name in params and params[name].is_supplied and name not in given.params and "values" not in axis.path:
            params[name].at.warning(f"the matrix sets {name}, so this is ignored; keep one of them")
        usual = params.get(name)
        params[name] = replace(usual or Param(name, axis), at=_failed(axis), is_searched=True, unless_drawn=usual)
    budget = ReadBudget()
    for name in (*given.params, *(name for name in given.scope.literal if name in given.scope.unknown)):
        param = params.get(name) or Param(name, at)
        value = _given(name, given.params.get(name), param.declaration, at, budget)
        value = _failed(value) if name in given.scope.unknown else value
        params[name] = replace(param, at=value, is_supplied=True, output_of=None)
    _check(params, at, given)
    return params


def with_point(params: Mapping[str, Param], point: Mapping[str, Any]) -> dict[str, Param]:
    """Returns the params of one trial."""
    drawn = {}
    for name, param in params.items():
        if name in point:
            try:
                node = from_value(point[name], param.at.node.place, ReadBudget())
                drawn[name] = replace(param, at=param.at.with_node(node), output_of=None)
            except ValueError as error:
                param.at.with_node(Node(None, param.at.node.place)).error(str(error))
        elif not param.is_searched:
            drawn[name] = param
        elif param.unless_drawn:
            drawn[name] = param.unless_drawn
            _check_required(param.unless_drawn)
    return drawn


def words_in_templates(node: Node) -> set[str]:
    """Returns all words between the braces of a tree's templates."""
    if isinstance(node.value, str):
        expressions = " ".join(re.findall(r"\{[{%][^}]*", node.value))
        return {*re.findall(r"\w+", expressions), *re.findall(r"[\w-]+", expressions)}
    return set().union(*map(words_in_templates, node.children))


def _declared(at: Cursor, jinja: Jinja) -> Iterator[tuple[str, Param]]:
    seen = set()
    for key in ("inputs", "outputs"):
        for declaration, entry in declarations_in(at / key, jinja):
            name = declaration.name if declaration else str((entry / "name").node.value)
            if name in seen:
                (entry / "name").error(f"{name} is declared twice; keep one")
            seen.add(name)
            value = entry / "value" if entry.is_valid else _failed(entry)
            yield name, Param(name, value, declaration, is_output=key == "outputs")


def _referring(param: Param, at: Cursor) -> Param:
    kind, _, run = str(param.section.ref).partition(".")
    found = _OF_A_RUN.fullmatch(str(param.section.value))
    if kind != "runs" or not re.fullmatch(r"[\w-]+", run):
        (at / "ref").error(f"{shown(param.section.ref)} names nothing outside a dag; write runs.ID for an earlier run")
    elif not found:
        (at / "value").error("this names nothing of that run; write outputs.NAME, inputs.NAME or artifacts.PATH")
    elif found["uuid"]:
        return replace(param, at=param.at.with_node(Node(run, at.node.place)))
    elif found[3] == "artifacts":  # as in a dag, that is the path by which `init` copies it
        path = posixpath.normpath(f"{run}/outputs/{re.sub(r'^outputs(/|$)', '', found['name'])}")
        return replace(param, at=param.at.with_node(Node(path, at.node.place)))
    else:
        param = replace(param, output_of=(f"experiments.{run}", found["name"]))
    return replace(param, at=_failed(at), is_supplied=True)


def _given(name: str, value: Any, declaration: Declaration | None, file: Cursor, budget: ReadBudget) -> Cursor:
    place = Place("-P" if isinstance(value, CommandLineText) else None)
    at = Cursor(Node(None, place), file.report, ("params", name))
    if isinstance(value, CommandLineText):
        value = str(value) if declaration and declaration.takes_text else _parsed(str(value))
    try:
        return at.with_node(from_value({name: value}, place, budget).entries[name])
    except ValueError as error:
        at.refuse(str(error))
        return at


def _parsed(text: str) -> Any:
    if text.startswith(("[", "{")):
        with suppress(ValueError, RecursionError):
            return json.loads(text)
    return None if text == "null" else bare_if_lossless(text)


def _check(params: Mapping[str, Param], at: Cursor, given: Given) -> None:
    for name, param in params.items():
        _check_required(param)
        if name in RESERVED:
            param.at.error(f"templates have {name} already; choose another name")
    if isinstance(given.params, AcceptedParams):
        return
    is_strict, used = typed((at / "strictParams").node.value) is True, words_in_templates(at.node)
    declared = [name for name, param in params.items() if param.declaration]
    for count, (name, param) in enumerate(params.items()):
        section, is_faulty = param.section, param.at.node.failed and not param.output_of
        is_destination = name == "destination" and (at / "hubRef").is_written  # which has a warning of its own
        if param.option("connection") and not (param.option("toInit") or "connection" in used or is_destination):
            advice = "add `toInit: true` to fetch from it, or name it under run.connections"
            param.at.warning(f"the connection of {name} is not attached; {advice}")
        if param.declaration or param.is_searched or is_faulty or section.contextOnly:
            continue
        is_refused = is_strict or section.contextOnly is False
        is_used = section.toEnv or section.toInit or name in given.scope.literal or used & {name, "as_args"}
        if is_refused or not is_used:
            near = did_you_mean(name, declared) if count < len(declared) + _MAX_SUGGESTIONS else None
            advice = near or "declare it under inputs, or give it `contextOnly: true`"
            if is_refused:
                param.at.error(f"{name} is not declared; {advice}")
            else:
                param.at.warning(f"{name} is not declared, and no template uses it; {advice}")


def _check_required(param: Param) -> None:
    declaration, name, entry = param.declaration, param.name, param.at.parent
    if not declaration or param.is_output or param.at.is_written:
        return
    has_null_default = declaration.isOptional is None and entry is not None and "value" in entry.node.entries
    is_optional = declaration.isOptional or declaration.value is not None or has_null_default
    if not (is_optional or declaration.delayValidation or declaration.validation.delay):
        message = f"the input {name} needs a value; pass -P {name}=VALUE, or give it one under params"
        (entry or param.at).error(message)


def _failed(at: Cursor) -> Cursor:
    return at.with_node(Node(None, at.node.place, failed=True))
