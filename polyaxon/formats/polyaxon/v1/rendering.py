"""Renders the templates and the `for` and `if` operators of a tree, and finds the names that they use."""

import math
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

from jinja2 import TemplateSyntaxError, Undefined, UndefinedError

from polyaxon.formats.core import shell_data
from polyaxon.formats.core.limits import MAX_TEXT_BYTES
from polyaxon.formats.core.report import Cursor, Path, did_you_mean
from polyaxon.formats.core.templates import NODE_COST, Compiled, OutOfBudget, Sandbox, is_template
from polyaxon.formats.core.tree import Node, Place, ReadBudget, from_value
from polyaxon.formats.core.validation import Model, validate
from polyaxon.spec.fields import Count, Section
from polyaxon.spec.scalars import Bare, bare_if_lossless, typed

_MARK_OR_TEXT = re.compile(r"""'(?:\\.|[^'\\])*+'|"(?:\\.|[^"\\])*+"|\0""", re.DOTALL)
_SCRIPTS = {"run", "roles"}
_BUILD_SCRIPTS = {"build_steps", "env_vars"}


class ForOperator(Section):
    len: Count
    do: Any
    index: str = "index"
    """The name under which `do` sees the count, from 0."""


class IfOperator(Section):
    cond: str
    do: Any
    else_do: Any = None


class AlreadyReported(Exception):
    """Raised for a value that cannot be computed, once the report says why."""


class MissingValue(UndefinedError):
    """Raised for an output that an earlier step has not given. Its message is for the user."""


@dataclass(frozen=True)
class Renderer:
    sandbox: Sandbox
    names: Collection[str]
    look_up: Callable[[str], Any]
    blank_names: Collection[str]
    is_data: Callable[[str], bool]
    """Says whether a name that has been looked up holds what came from a run."""
    indexes: Mapping[str, int] = field(default_factory=dict)
    data_paths: set[Path] = field(default_factory=set)
    """Where it has put such data."""
    variables: dict[str, str] = field(default_factory=dict)
    """The variables through which the rendered commands get such data."""
    is_operand: bool = False
    """Whether it renders a condition or a loop's length, whose text is evaluated and goes nowhere else."""

    def has_data_under(self, at: Cursor) -> bool:
        return any(path[: len(at.path)] == at.path or at.path[: len(path)] == path for path in self.data_paths)

    def holds(self, condition: str, at: Cursor) -> bool:
        """Evaluates a condition: `lr > 1`, `{{ lr }} > 1`, or `{{ flag }}` whatever its value."""
        operand = replace(self, is_operand=True)
        value, is_final = operand._evaluate(condition, at) if is_template(condition) else (condition, False)
        if isinstance(value, str):
            value = typed(Bare(value.strip()))
        if isinstance(value, str) and value and not is_final:
            value, _ = operand._evaluate(f"{{{{ {value} }}}}", at)
        return bool(value)

    def render(self, at: Cursor) -> Node:
        """Returns a rendered copy of the tree, in which what could not be rendered is marked as failed."""
        node = at.node
        try:
            self.sandbox.spend(NODE_COST + len(node.value or "") // 4)
            match node.value:
                case _ if node.failed:
                    return replace(node)
                case {"for": Node(value=dict())} if len(node.entries) == 1:
                    return self._repeat(at / "for")
                case {"if": Node(value=dict())} if len(node.entries) == 1:
                    return self._choose(at / "if")
                case dict():
                    return Node(self._render_entries(at), node.place)
                case list():
                    return Node([item for child in at for item in self._render_item(child)], node.place)
                case str() if is_template(node.value):
                    return replace(self._render_text(node.value, at), span=node.span)
        except AlreadyReported:
            return Node(None, node.place, failed=True)
        except OutOfBudget as error:
            if error.place is None:
                error.place, error.path = node.place, at.path
            raise
        return replace(node)

    def _render_entries(self, at: Cursor) -> dict[str, Node]:
        entries = {}
        for child in at:
            self.sandbox.spend(len(child.key))
            key = str(self._render_text(child.key, child).plain()) if is_template(child.key) else child.key
            if key in entries:
                child.error(f"duplicate key: another here also gives {key}; keep one of them")
            entries[key] = self.render(child)
        return entries

    def _render_item(self, at: Cursor) -> list[Node]:
        """Renders a list's item. An operator gives as many items as it yields."""
        node = self.render(at)
        if node.failed or at.node.entries.keys() not in ({"for"}, {"if"}):
            return [node]
        return _as_items(node)

    def _repeat(self, at: Cursor) -> Node:
        loop = self._operator(ForOperator, at, {"len": replace(self, is_operand=True).render(at / "len")})
        items = []
        for index in range(loop.len):
            node = replace(self, indexes={**self.indexes, loop.index: index}).render(at / "do")
            if not at.with_node(node).is_valid:
                raise AlreadyReported
            items += _as_items(node)
        return Node(items, at.node.place)

    def _choose(self, at: Cursor) -> Node:
        choice = self._operator(IfOperator, at, {})
        return self.render(at / ("do" if self.holds(choice.cond, at / "cond") else "else_do"))

    def _operator(self, model: type[Model], at: Cursor, rendered: dict[str, Node]) -> Model:
        """Validates an operator without its branches, which are rendered only when they are taken."""
        self.sandbox.spend(NODE_COST * len(at.node.entries))
        entries = {key: Node(node.value, node.place) for key, node in at.node.entries.items()}
        for branch in entries.keys() & {"do", "else_do"}:
            entries[branch].value = entries[branch].value and branch
        operator = validate(model, at.with_node(Node(entries | rendered, at.node.place)))
        if operator is None:
            raise AlreadyReported
        return operator

    def _render_text(self, text: str, at: Cursor) -> Node:
        value, keeps_its_type = self._evaluate(text, at)
        try:
            node = from_value(value, at.node.place, ReadBudget())
        except ValueError as error:
            at.error(f"in what the template gives, {error}")
            raise AlreadyReported from None
        self.sandbox.spend(NODE_COST * node.size)
        return node if keeps_its_type else Node(bare_if_lossless(value), node.place)

    def _evaluate(self, text: str, at: Cursor) -> tuple[Any, bool]:
        """Returns a template's result, and whether that is the value of a lone expression."""
        try:
            compiled = self.sandbox.prepare(text)
        except (TemplateSyntaxError, SyntaxError, RecursionError, MemoryError, ValueError) as error:
            cause = error.message if isinstance(error, TemplateSyntaxError) else "it is too deeply nested or too long"
            advice = "mend it, or put braces meant for the shell between {% raw %} and {% endraw %}"
            at.error(f"not a valid template: {str(cause).rstrip('.')}; {advice}")
            raise AlreadyReported from None
        self._check_names(text, compiled, at)
        values = self._values_for(compiled, at)
        try:
            if data := [name for name in values if name not in self.indexes and self.is_data(name)]:
                return self._evaluate_data(text, values, data, at)
            return compiled.evaluate(values), compiled.is_one_expression
        except OutOfBudget:
            raise
        except (MissingValue, shell_data.WouldBeCode) as error:
            at.error(str(error))
            raise AlreadyReported from None
        except Exception as error:  # An expression can raise whatever Python's operators do.
            if not (isinstance(error, UndefinedError) and self._report_undefined(compiled, at)):
                at.error(f"the template cannot be rendered: {error}; change the expression")
            raise AlreadyReported from None

    def _evaluate_data(self, text: str, values: dict[str, Any], data: list[str], at: Cursor) -> tuple[Any, bool]:
        """Evaluates a template that uses what came from a run, and keeps that from becoming shell code."""
        section, keys, compiled = at.path[0], set(at.path), self.sandbox.prepare(text)
        is_in_build = section in ("build", *_BUILD_SCRIPTS)
        is_script = section == "run" or (section in _SCRIPTS and "cmd" in keys)
        if not self.is_operand and (is_script or (is_in_build and keys & _BUILD_SCRIPTS)):
            words = shell_data.Words()
            script = self.sandbox.render_data(text, values, data, words.add)
            return words.placed_in(script, None if is_in_build else self.variables), False
        if compiled.is_one_expression:
            self.data_paths.add(at.path)
            value = compiled.evaluate(values)
            if (section in _SCRIPTS or is_in_build) and _has_key(value, {"cmd", *_BUILD_SCRIPTS}):
                raise shell_data.WouldBeCode("a run's output may not give a command; write the command here")
            return value, True

        if self.is_operand:
            literals: list[Any] = []
            marked = self.sandbox.render_data(text, values, data, partial(_mark, literals))
            return _with_literals(marked, iter(literals)), False

        def printed(value: Any) -> Any:
            if isinstance(value, Undefined) or not shell_data.is_plain(str(value)):
                self.data_paths.add(at.path)
            return value

        return self.sandbox.render_data(text, values, data, printed), False

    def _check_names(self, text: str, compiled: Compiled, at: Cursor) -> None:
        for word in re.findall(r"[\w-]+", " ".join(re.findall(r"\{[{%][^}]*", text))):
            if "-" in word and word in self.names and word.partition("-")[0] in compiled.names:
                advice = f"write {word.replace('-', '_')}, both here and as the param's name"
                use_of(word, at).error(f"a template cannot use the name {word}, as its dash is a minus; {advice}")
                raise AlreadyReported
        for name in compiled.names:
            if name in self.blank_names and name not in self.indexes:
                use_of(name, at).warning(f"the param {name} is empty, which gives None; give it a value, or write null")

    def _values_for(self, compiled: Compiled, at: Cursor) -> dict[str, Any]:
        try:
            known = (name for name in compiled.names if name in self.names and name not in self.indexes)
            return {name: self.look_up(name) for name in known} | dict(self.indexes)
        except AlreadyReported:
            self._report_undefined(compiled, at)
            raise

    def _report_undefined(self, compiled: Compiled, at: Cursor) -> bool:
        defined = compiled.optional_names | self.indexes.keys()
        undefined = [name for name in compiled.names if name not in self.names and name not in defined]
        for name in undefined:
            advice = did_you_mean(name, self.names) or f"add it to params, or pass -P {name}=VALUE"
            if name in ("experiments", "jobs"):
                advice = "an earlier run's output must be the whole value of a param; make it one, and use the param"
            elif name == "steps":
                advice = "only a step of a pipeline can refer to another, as in steps.NAME.outputs.X"
            elif name == "item":
                advice = f"only a step with for_each has an item; or {advice}"
            use_of(name, at).error(f"{name} is not defined; {advice}")
        return bool(undefined)


class Usage:
    """Answers which names the templates in some trees use. They are only parsed when a question needs it."""

    def __init__(self, trees: Iterable[Node], sandbox: Sandbox | None = None) -> None:
        self._trees, self._sandbox = list(trees), sandbox or Sandbox()

    def uses(self, name: str) -> bool:
        return bool(self._templates_with(name))

    def uses_key(self, name: str, key: str) -> bool:
        """Says whether a template takes that key of the named map, as `optim.lr` and `optim.get('lr')` do."""
        taken = re.compile(rf"""\.{re.escape(key)}\b|['"]{re.escape(key)}['"]""")
        return any(map(taken.search, self._templates_with(name)))

    @cached_property
    def words(self) -> set[str]:
        """All words within the templates' braces, from which a misspelt name's nearest can be picked."""
        expressions = (found for text in self._templates for found in re.findall(r"\{[{%][^}]*", text))
        return {word for expression in expressions for word in re.findall(r"(?<![\w.])[A-Za-z_][\w.]*", expression)}

    @cached_property
    def _templates(self) -> list[str]:
        return list(dict.fromkeys(text for tree in self._trees for text in _templates_in(tree)))

    def _templates_with(self, name: str) -> list[str]:
        return [text for text in self._templates if name in text and name in self._names_in(text)]

    def _names_in(self, text: str) -> list[str]:
        with suppress(TemplateSyntaxError, SyntaxError, RecursionError, MemoryError, ValueError):
            return self._sandbox.prepare(text).names
        return re.findall(r"\w+", text)  # Rendering reports the mistake, which should be the only one.


def _as_items(node: Node) -> list[Node]:
    if node.value is None:
        return []
    return node.value if isinstance(node.value, list) else [node]


def _mark(literals: list[Any], value: Any) -> str:
    literals.append(str(value) if isinstance(value, Undefined) else value)  # which raises
    return "\0"


def _with_literals(condition: str, values: Iterator[Any]) -> str:
    """Writes values in the marked places of an expression, so that each is read as that value and nothing more."""

    def literal(value: Any) -> str:
        if isinstance(value, float) and not math.isfinite(value):
            return f"('{value}' | float)"
        return repr(value)

    def filled(found: re.Match[str]) -> str:
        if found[0] == "\0":
            return literal(next(values))
        return re.sub("\0", lambda _: re.sub(r"""['"\\]""", r"\\\g<0>", str(next(values))), found[0])

    return re.sub(_MARK_OR_TEXT, filled, condition)


def _has_key(value: Any, keys: set[str]) -> bool:
    if isinstance(value, dict):
        return bool(value.keys() & keys) or _has_key(list(value.values()), keys)
    return isinstance(value, list) and any(_has_key(item, keys) for item in value)


def use_of(name: str, at: Cursor) -> Cursor:
    """Returns a cursor at the line of a long command on which the name is used."""
    node, line = at.node, at.node.place.line
    source = node.span.source[:MAX_TEXT_BYTES] if node.span else ""
    if node.span and (found := re.search(rf"\{{[{{%][^{{}}]*?\b{re.escape(name[:200])}(?!\w)", source)):
        line = node.span.line + source.count("\n", 0, found.end())
    return at.with_node(Node(None, Place(node.place.file, line)))


def _templates_in(node: Node) -> Iterator[str]:
    texts = [node.value] if isinstance(node.value, str) else node.entries
    yield from filter(is_template, texts)
    if "if" in node.entries and (condition := node.entries["if"].entries.get("cond")):
        # What is outside its braces is an expression too.
        yield "{{ " + re.sub(r"\{\{[^{}]*\}\}", "0", str(condition.value)) + " }}"
    for child in node.children:
        yield from _templates_in(child)
