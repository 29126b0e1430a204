"""Finds where each param's value comes from, checks the names, and computes the values for one trial."""

import re
from collections import ChainMap
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any

from jinja2 import StrictUndefined

from polyaxon.formats.core.limits import MAX_DEPTH
from polyaxon.formats.core.parsing import NULLS, parse
from polyaxon.formats.core.reading import CommandLineText, Given
from polyaxon.formats.core.report import Cursor, ProblemReport, did_you_mean
from polyaxon.formats.core.templates import OutOfBudget, Sandbox, is_template
from polyaxon.formats.core.tree import Node, Place, ReadBudget, from_value
from polyaxon.formats.polyaxon.v1.inputs import TEXT_TYPES, Declaration
from polyaxon.formats.polyaxon.v1.rendering import AlreadyReported, MissingValue, Renderer, Usage
from polyaxon.formats.polyaxon.v1.sections import Polyaxonfile
from polyaxon.spec import nested
from polyaxon.spec.problems import InvalidSpec, Source
from polyaxon.spec.scalars import Bare, bare_if_lossless, number, shown, typed
from polyaxon.spec.search import WITH_A_RESOURCE
from polyaxon.spec.workload import Scope

_OUTPUT_OF_A_RUN = re.compile(r"\{\{\s*((?:experiments|jobs)\.[\w-]+)\.outputs\.([\w./-]+)\s*\}\}")
_LOOKS_LIKE_A_VERSION = re.compile(r"[1-9][0-9]?\.[1-9]0")
_SOME_NUMBERS = [0]  # Stands for a range or a distribution, of which only the type matters.
_HAS_A_SIGNED_EXPONENT = re.compile(r"[-+]?[0-9.]+[eE][-+][0-9]+")  # Which no commit, such as 1234e56, has.
MAX_NAMES_SHOWN = 10


@dataclass(frozen=True)
class ParamSources:
    """The sources of params, from the weakest to the strongest. The matrix ranks between `written` and `given`."""

    declared: dict[str, Declaration]
    defaults: dict[str, Cursor]
    written: dict[str, Cursor]
    given: dict[str, Cursor]
    usage: Usage
    inherited: dict[str, Cursor] = field(default_factory=dict)
    """The params of its pipeline, which are weaker still."""
    scope: Scope = field(default_factory=Scope)

    def has(self, name: str) -> bool:
        return any(name in names for names in (self.declared, self.defaults, self.written, self.inherited))

    def root_of(self, name: str, searched: Collection[str]) -> str | None:
        """Returns `optim` for `optim.lr`, if the file has or uses that param and has none with the whole name."""
        if self.has(name):
            return None
        heads = [head for head, _ in islice(nested.splits(name), MAX_DEPTH)]
        own = [head for head in heads if self.has(head)] or [head for head in heads[::-1] if head in searched]
        return next(iter(own or filter(self.usage.uses, heads[-1:])), None)


class Params:
    """The params of one trial. Each is computed on first use, so that they can use each other in any order."""

    def __init__(self, sources: ParamSources, searched: Mapping[str, Cursor], sandbox: Sandbox) -> None:
        self._declared = sources.declared
        self._given = sources.given
        self._scope = scope = sources.scope
        own = sources.defaults | sources.written | dict(searched) | sources.given
        self._origins = sources.inherited | own
        self._literal = (searched.keys() - sources.given.keys()) | (sources.inherited.keys() - own.keys())
        self._literal |= sources.given.keys() & scope.literal
        self.data = self._literal.intersection(scope.data)
        """The params whose values came from a run, as far as they have been computed."""
        self._values: dict[str, Any] = {}
        self._failed: set[str] = set()
        self._waiting: list[str] = []
        self._parts: dict[str, list[str]] = {}
        """For each map, the dotted names that set a value within it, the outer ones first."""
        self.nested: set[str] = set()
        """The dotted names that have been set within a map."""
        for name in sorted({**searched, **sources.given}, key=len):
            if root := sources.root_of(name, searched):
                self._parts.setdefault(root, []).append(name)
                self._origins.setdefault(
                    root, self._origins[name].with_node(Node(None, self._origins[name].node.place))
                )
        blank = {name for name, at in sources.written.items() if at.node.is_blank and self._origins[name] is at}
        names = ChainMap(self._origins, scope.values)
        self.renderer = Renderer(sandbox, names, self._for_template, blank - self._parts.keys(), self._is_data)
        self.added: dict[str, list[str]] = {}
        """For each dotted name that adds a key to a map, the keys that the map had."""

    def values(self, names: Collection[str] | None = None) -> dict[str, Any]:
        """Returns the values of all params, or of those named. Those that have failed are left out."""
        values = {}
        for name in self._origins if names is None else names:
            with suppress(AlreadyReported):
                values[name] = self._value(name)
        return {name: value for name, value in values.items() if names is not None or name not in self.nested}

    def given(self) -> dict[str, Any]:
        """Returns the passed params, typed. A template stays one, since another trial may give it another value."""
        written = {name: typed(at.node.plain()) for name, at in self._given.items()}
        return self.values(self._given) | {name: value for name, value in written.items() if _has_template(value)}

    @property
    def unknown(self) -> list[str]:
        """The params that have no value. In a valid file, those that wait for an earlier step or a due time."""
        return [name for name in self._origins if name in self._failed and name not in self.nested]

    def _for_template(self, name: str) -> Any:
        if self._is_outer(name):
            if name in self._scope.unknown:
                raise AlreadyReported
            if why := self._scope.missing.get(name):
                return StrictUndefined(why, exc=MissingValue)
            return ChainMap(self._scope.inherited, self._scope.values)[name]
        value = self._value(name)
        if self._is_flag(name) and not isinstance(value, str):
            return f"--{name}" if value else ""
        return value

    def _is_outer(self, name: str) -> bool:
        """Says whether a name means its scope's value, as the second does in a step's `lr: "{{ lr }}"`."""
        return name not in self._origins or (self._waiting[-1:] == [name] and name in self._scope.inherited)

    def _is_flag(self, name: str) -> bool:
        return name in self._declared and self._declared[name].is_flag

    def _is_data(self, name: str) -> bool:
        if self._is_outer(name):
            return name in self._scope.data
        return name in self.data and not (self._is_flag(name) and not isinstance(self._values[name], str))

    def _value(self, name: str) -> Any:
        if name in self._failed:
            raise AlreadyReported
        if name not in self._values:
            self._check_for_a_loop(name)
            self._waiting.append(name)
            try:
                self._values[name] = self._resolve(name)
            except AlreadyReported:
                self._failed.add(name)
                raise
            finally:
                self._waiting.pop()
        return self._values[name]

    def _check_for_a_loop(self, name: str) -> None:
        if name in self._waiting:
            loop = " -> ".join([*self._waiting[self._waiting.index(name) :], name])
            self._origins[name].error(f"the params form a loop ({loop}); give one of them a plain value")
            raise AlreadyReported
        if len(self._waiting) > MAX_DEPTH:
            self._origins[name].error(f"params wait for each other over {MAX_DEPTH} deep; define them in order")
            raise AlreadyReported

    def _resolve(self, name: str) -> Any:
        at = self._origins[name]
        if isinstance(at.node.value, str) and _OUTPUT_OF_A_RUN.fullmatch(at.node.value):
            return str(at.node.value)  # the template is instantiated again once the value is known
        node = at.node if name in self._literal else self.renderer.render(at)
        if not at.with_node(node).is_valid:
            raise AlreadyReported
        if name not in self._literal and self.renderer.has_data_under(at):
            self.data.add(name)
        if name in self._declared:
            is_made_of_parts = node.value is None and name in self._parts
            value = None if is_made_of_parts else self._converted(name, node.plain(), at)
        else:
            if isinstance(node.value, Bare) and _LOOKS_LIKE_A_VERSION.fullmatch(node.value):
                at.warning(f"{node.value} is read as the number {float(node.value)}; put it in quotes if it is text")
            value = typed(node.plain())
        # Beside `model: resnet`, `model.depth` is a name of its own.
        if name not in self._parts or not isinstance(value, dict | list | None):
            return value
        whole = value
        for part in self._parts[name]:
            keys = self._keys_within(name, whole, part)
            value = nested.with_value(value, keys, self._value(part))
            self.nested.add(part)
            self.data |= {name} if part in self.data else set()
        return self._converted(name, value, self._origins[part]) if name in self._declared else value

    def _converted(self, name: str, written: Any, at: Cursor) -> Any:
        try:
            return self._declared[name].convert(written)
        except ValueError as error:
            at.error(str(error))
            raise AlreadyReported from None

    def _keys_within(self, root: str, whole: Any, part: str) -> nested.Keys:
        if keys := nested.keys_of(whole, rest := part.removeprefix(f"{root}.")):
            return keys
        keys, inner, reached = tuple(rest.split(".")), whole, root
        for key in keys:
            if not isinstance(inner, dict) or key not in inner:
                break
            inner, reached = inner[key], f"{reached}.{key}"
        if not isinstance(inner, dict | None):
            self._origins[part].error(f"{reached} is {shown(inner)}, not a map; give {reached} its whole value")
        elif not all(keys) or len(keys) > MAX_DEPTH:
            self._origins[part].error(
                f"this names no value in {root}; write up to {MAX_DEPTH} keys, with a dot between"
            )
        else:
            self.added[part] = [f"{reached}.{key}" for key in inner or ()]
            return keys
        raise AlreadyReported


def gather_sources(head: Polyaxonfile, at: Cursor, given: Given) -> ParamSources:
    if (at / "params").is_written and (at / "declarations").is_written:
        (at / "declarations").error("declarations is the old name of params, and both are here; keep params")
    written = {param.key: param for key in ("declarations", "params") for param in at / key if (at / key).node.entries}
    declared, defaults = {}, {}
    for section in ("inputs", "outputs"):
        for declaration, entry in zip(getattr(head, section), at / section, strict=False):
            if declaration.name in declared:
                (entry / "name").error(f"{declaration.name} is declared twice; keep one")
            declared[declaration.name] = declaration
            if declaration.default is not None or (declaration.is_optional and section == "inputs"):
                defaults[declaration.name] = entry / "default"
        if not (at / section).is_valid:
            defaults |= _placeholders(at / section, declared)
    typed_in = [name for name, value in given.params.items() if isinstance(value, CommandLineText)]
    replaced, budget = _replaced_values(typed_in, defaults | written, at / "hptuning"), ReadBudget()
    passed = {
        name: _given(name, value, declared.get(name), replaced.get(name, []), at.report, budget)
        for name, value in given.params.items()
    }
    scope = given.scope
    inherited = {
        name: _given(name, value, None, [], at.report, ReadBudget()) for name, value in scope.inherited.items()
    }
    for name in scope.unknown:
        pending = Cursor(Node(None, failed=True), at.report, ("params", name))
        inherited |= {name: pending} if name in inherited else {}
        passed |= {name: pending} if name in scope.literal else {}
    rendered = [node for key, node in at.node.entries.items() if key != "description"]
    usage = Usage([*rendered, *(p.node for name, p in passed.items() if name not in scope.literal)], given.sandbox)
    return ParamSources(declared, defaults, written, passed, usage, inherited, scope)


def check_declared(sources: ParamSources, searched: Collection[str], at: Cursor) -> None:
    supplied = sources.written | sources.given
    for name, param in (sources.defaults | sources.written).items():
        if name in searched and name not in sources.given and param.is_written:
            param.warning(f"{name} is also searched by hptuning, whose values win; pass -P {name}=VALUE to pin it")
    if not (at / "inputs").is_valid or not (at / "outputs").is_valid:
        return
    for name, param in supplied.items():
        if sources.declared and (sources.root_of(name, searched) or name) not in {*sources.declared, *searched}:
            advice = did_you_mean(name, sources.declared) or "declare it there, or remove it"
            _by_name(param).error(f"{name} is not among the inputs or outputs; {advice}")
    roots = {sources.root_of(name, searched) for name in (*searched, *sources.given)}
    for entry in at / "inputs":
        name = str((entry / "name").node.value)
        if not any(name in names for names in (supplied, sources.defaults, sources.inherited, searched, roots)):
            entry.error(f"the input {name} has no value; add it to params, or pass -P {name}=VALUE")
            sources.defaults[name] = entry.with_node(Node(None, failed=True))


def output_params(values: Mapping[str, Any], data: Collection[str]) -> dict[str, tuple[str, str]]:
    """Finds the params that name an earlier run's output. What came from a run names nothing, whatever it says."""
    written = {name: value for name, value in values.items() if name not in data}
    texts = {name: value for name, value in nested.walk(written) if isinstance(value, str)}
    matches = {name: _OUTPUT_OF_A_RUN.fullmatch(text) for name, text in texts.items()}
    return {name: (match[1], match[2]) for name, match in matches.items() if match}


def check_names(sources: ParamSources, searched: Mapping[str, Cursor], params: Params) -> None:
    """Refuses a `-P` name that would set nothing. An axis only gets a warning: the script may read it."""
    values = params.values()
    for name, at in sources.given.items():
        root = sources.root_of(name, searched)
        if name in searched or sources.has(name) or (root and root not in values):  # that one has its own error
            continue
        if sources.declared and not root:  # it has been reported as undeclared
            continue
        if not (_is_known_key(name, sources, searched, params) if name in params.nested else sources.usage.uses(name)):
            advice = _name_advice(name, _known_names(sources, searched, params), sources.usage.words)
            _by_name(at).error(f"the file neither has nor uses a param {name}; {advice}")
    for name, at in searched.items():
        if name in params.nested and not _is_known_key(name, sources, searched, params):
            advice = _name_advice(name, params.added[name])
            at.warning(f"this adds a key that {sources.root_of(name, searched)} does not have; {advice}")


def _by_name(param: Cursor) -> Cursor:
    """Returns a cursor for errors about a param's name, which count even if its value is not known yet."""
    return param if param.parent or param.node.place.file else param.with_node(Node(None))


def _placeholders(section: Cursor, declared: Collection[str]) -> dict[str, Cursor]:
    """Returns failed values for declarations with mistakes, so that their names are not also called undefined."""
    names = {str((entry / "name").node.value): entry for entry in section}
    return {
        name: entry.with_node(Node(None, failed=True))
        for name, entry in names.items()
        if name not in declared or not entry.is_valid
    }


def _replaced_values(names: list[str], origins: dict[str, Cursor], hptuning: Cursor) -> dict[str, list[Any]]:
    """Returns the values that each param could have without its `-P`. Mistakes in those are not reported."""
    heads = [head for name in names for head, _ in islice(nested.splits(name), MAX_DEPTH)]
    axes = {name: hptuning / "matrix" / name for name in names + heads if (hptuning / "matrix" / name).is_written}
    discarded = ProblemReport()
    written = {name: replace(at, report=discarded) for name, at in (origins | axes).items()}
    params, values = Params(ParamSources({}, {}, written, {}, Usage([])), {}, Sandbox()), {}
    with suppress(OutOfBudget, RecursionError, InvalidSpec):
        values = params.values([name for name in names + heads if name in written])
    whole = {name: _values_on(value) if name in axes else [value] for name, value in values.items()}
    replaced = {name: whole.get(name) or _values_within(whole, name) for name in names}
    resources = (hptuning / algorithm / "resource" / "name" for algorithm in WITH_A_RESOURCE)
    return replaced | {str(name.node.value): _SOME_NUMBERS for name in resources}


def _values_within(whole: Mapping[str, list[Any]], name: str) -> list[Any]:
    maps = [(value, rest) for head, rest in islice(nested.splits(name), MAX_DEPTH) for value in whole.get(head, [])]
    return [nested.value_at(value, keys) for value, rest in maps if (keys := nested.keys_of(value, rest))]


def _values_on(axis: Any) -> list[Any]:
    match axis:
        case {"values": list(values)}:
            return values
        case {"pvalues": list(pairs)}:
            return [pair[0] for pair in pairs if isinstance(pair, list) and pair]
    return _SOME_NUMBERS


def _given(
    name: str, value: Any, declared: Declaration | None, replaced: list[Any], report: ProblemReport, budget: ReadBudget
) -> Cursor:
    place = Place("-P" if isinstance(value, CommandLineText) else None)
    at = Cursor(Node(None, place), report, ("params", name))
    try:
        node = from_value({name: value}, place, budget).entries[name]
    except ValueError as error:
        at.refuse(str(error))
        return at
    if not isinstance(value, CommandLineText):
        return at.with_node(node)
    return at.with_node(_read_text(value, declared, replaced, budget))


def _read_text(text: str, declared: Declaration | None, replaced: list[Any], budget: ReadBudget) -> Node:
    """Parses `-P` text as the declared type, or else as the type of the values that it replaces."""
    place = Place("-P")
    if declared and (declared.type or declared.is_list):
        takes_text = declared.type in TEXT_TYPES and not declared.is_list
    else:
        types = set(map(type, replaced))
        if types & {int, float} or _HAS_A_SIGNED_EXPONENT.fullmatch(text):
            with suppress(ValueError):
                return Node(Bare(number(text)), place)
        takes_text = types == {str}
    if takes_text:
        return Node(str(text), place)
    return _as_collection(text, budget) or Node(None if text in NULLS else bare_if_lossless(text), place)


def _as_collection(text: str, budget: ReadBudget) -> Node | None:
    if not text.startswith(("[", "{")):
        return None
    report = ProblemReport()
    try:
        node = parse(Source("-P", text), report, budget)
    except InvalidSpec:
        return None
    return replace(node, place=Place("-P")) if node and not report.errors else None


def _has_template(value: Any) -> bool:
    if isinstance(value, dict):
        return _has_template([*value, *value.values()])
    return any(map(_has_template, value)) if isinstance(value, list) else isinstance(value, str) and is_template(value)


def _is_known_key(name: str, sources: ParamSources, searched: Mapping[str, Cursor], params: Params) -> bool:
    """Says whether a dotted name's key exists in its map or is used by a template. An empty map takes any key."""
    root = sources.root_of(name, searched) or name
    if name not in params.added or (sources.has(root) and not params.added[name]):
        return True
    return sources.usage.uses_key(root, name.rpartition(".")[2])


def _known_names(sources: ParamSources, searched: Mapping[str, Cursor], params: Params) -> list[str]:
    own = {name: value for name, value in params.values().items() if sources.has(name) or name in searched}
    names = [*searched, *(name for name, _ in nested.walk(own) if name not in params.added)]
    return list(dict.fromkeys([*names, *sources.declared]))


def _name_advice(name: str, known: list[str], mentioned: Iterable[str] = ()) -> str:
    # `lr` for `optim.lr` is no misspelling, but as likely a mistake.
    if within := next((other for other in known if other.endswith(f".{name}")), None):
        return f"did you mean {within}?"
    if near := did_you_mean(name, [*known, *sorted(set(mentioned) - {name})]):
        return near
    listed = ", ".join(known[:MAX_NAMES_SHOWN]) + (", ..." if known[MAX_NAMES_SHOWN:] else "")
    return (f"it has {listed}; " if known else "") + "if the script reads this one, add it to params"
