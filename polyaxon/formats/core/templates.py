"""Runs Jinja templates from untrusted users.

Jinja's own sandbox hides Python's internals but bounds neither time nor memory. So this one allows only what is
listed here, and charges every value that a template computes to one budget for the whole file.
"""

import functools
import json
import re
import shlex
from collections.abc import Callable, Collection, ItemsView, KeysView, Mapping, ValuesView
from dataclasses import dataclass
from typing import Any

from jinja2 import StrictUndefined, Template, TemplateSyntaxError, Undefined, nodes, pass_context
from jinja2.exceptions import SecurityError
from jinja2.filters import do_round
from jinja2.runtime import Context, LoopContext
from jinja2.sandbox import SandboxedEnvironment
from jinja2.visitor import NodeTransformer

from polyaxon.formats.core.limits import MAX_DEPTH, MAX_TEMPLATE_WORK, MAX_TEXT_BYTES
from polyaxon.formats.core.report import Path
from polyaxon.formats.core.tree import Place

FILTERS = (
    *("abs", "capitalize", "count", "d", "default", "first", "float", "format", "int", "join", "last", "length"),
    *("list", "lower", "max", "min", "quote", "replace", "round", "sort", "string", "tojson", "trim", "upper"),
)
_TESTS = ("boolean", "defined", "false", "mapping", "none", "number", "sequence", "string", "true", "undefined")
_ATTRIBUTES = {
    str: ("endswith", "join", "lower", "replace", "split", "startswith", "strip", "upper"),
    dict: ("get", "items", "keys", "values"),
    LoopContext: ("first", "index", "index0", "last", "length"),
}
_STATEMENTS = (nodes.Output, nodes.If, nodes.For, nodes.Assign)

# In the units of MAX_TEMPLATE_WORK, by the time that each was measured to take. A character is 1.
NODE_COST = 100
_TEMPLATE_COST = 2500
_TOKEN_COST = 600
_EVALUATION_COST = 30
_ITEM_COST = 10


class OutOfBudget(Exception):
    """Raised when a file's templates take too much work. The renderer fills in the place of the value."""

    place: Place | None = None
    path: Path = ()


@dataclass(frozen=True)
class Compiled:
    template: Template
    names: list[str]
    optional_names: set[str]
    """The names that need no value: the template sets them itself, or tests them with `default` or `is defined`."""
    is_one_expression: bool

    def evaluate(self, values: Mapping[str, Any]) -> Any:
        """Returns the rendered text, or the value itself if the template is one expression and nothing else."""
        if not self.is_one_expression:
            return self.template.render(values)
        result = vars(self.template.make_module(dict(values)))["result"]
        return str(result) if isinstance(result, Undefined) else result


def is_template(text: str) -> bool:
    return "{{" in text or "{%" in text or "{# " in text


class Sandbox(SandboxedEnvironment):
    """A Jinja environment that limits the work of one file's templates. Each reading needs its own."""

    intercepted_binops = frozenset(("*", "**", "%"))

    def __init__(self, budget: int = MAX_TEMPLATE_WORK) -> None:
        # With the space, the shell's `${#name}` is no comment.
        super().__init__(
            undefined=StrictUndefined, keep_trailing_newline=True, optimized=False, comment_start_string="{# "
        )
        own = {"quote": _quote, "round": _round, "tojson": _to_json, "format": _format}
        available: dict[str, Any] = {**self.filters, **own}
        self.filters = {name: _bounded(available[name]) for name in FILTERS}
        self.tests = {name: self.tests[name] for name in _TESTS}
        self.filters["metered"] = pass_context(lambda context, value: self._meter(value))  # Is never constant-folded.
        self.filters["data"] = pass_context(lambda context, value: self._print_data(value))
        self.allowed_filters = list(FILTERS)
        self.globals = {"range": _range}
        self._budget = budget
        self._compiled: dict[tuple[str, frozenset[str]], Compiled] = {}
        self._print_data: Callable[[Any], Any] = str

    def add_filters(self, **filters: Callable[..., Any]) -> None:
        self.filters |= {name: _bounded(function) for name, function in filters.items()}
        self.allowed_filters = sorted({*self.allowed_filters, *filters})

    def render_data(
        self, source: str, values: Mapping[str, Any], data: Collection[str], printed: Callable[[Any], Any]
    ) -> str:
        """Renders a template as text. Whatever it prints of the names in `data` goes through `printed` first."""
        self._print_data = printed
        return self.prepare(source, frozenset(data)).template.render(values)

    def prepare(self, source: str, data: frozenset[str] = frozenset()) -> Compiled:
        if (source, data) not in self._compiled:
            self.spend(_TEMPLATE_COST)
            for _, token, _ in self.lex(source):
                self.spend(_TOKEN_COST if token != "whitespace" else 0)
            self._compiled[source, data] = self._compile_tree(self.parse(source), data)
        return self._compiled[source, data]

    def spend(self, cost: int) -> None:
        self._budget -= cost
        if self._budget < 0:
            raise OutOfBudget

    def getattr(self, obj: Any, attribute: str) -> Any:
        if isinstance(obj, dict) and attribute in obj:
            return obj[attribute]
        if isinstance(obj, Undefined):
            return obj
        if any(isinstance(obj, kind) and attribute in allowed for kind, allowed in _ATTRIBUTES.items()):
            return getattr(obj, attribute)
        if attribute.startswith("__"):
            raise SecurityError(f"{attribute} is one of Python's internals, which templates may not reach")
        return self.undefined(obj=obj, name=attribute)

    def getitem(self, obj: Any, argument: Any) -> Any:
        if isinstance(obj, dict):
            argument = str(argument)  # The keys of a map are text, also `1:`.
        return self.getattr(obj, argument) if isinstance(argument, str) else super().getitem(obj, argument)

    def call(self, context: Context, function: Any, /, *args: Any, **kwargs: Any) -> Any:
        _check_growth(getattr(function, "__self__", None), *args, *kwargs.values())
        return super().call(context, function, *args, **kwargs)

    def call_binop(self, context: Context, operator: str, left: Any, right: Any) -> Any:
        if operator == "**" and isinstance(left, int) and isinstance(right, int) and left.bit_length() * right > 2048:
            raise ValueError("the number is too large")
        if operator == "%" and isinstance(left, str):
            return _format(left, *(right if isinstance(right, tuple) else [right]))
        for repeated, times in ((left, right), (right, left)) if operator == "*" else ():
            if isinstance(repeated, str) and re.fullmatch(r"[-+0-9.eE]*[0-9]", repeated):
                raise ValueError(f"{repeated[:40]!r} is text, which `*` would repeat: convert it with `| float`")
            if isinstance(repeated, str | list | tuple) and isinstance(times, int):
                _check_size(_size(repeated) * times)
        return super().call_binop(context, operator, left, right)

    def _compile_tree(self, tree: nodes.Template, data: frozenset[str]) -> Compiled:
        for statement in tree.find_all(nodes.Stmt):
            if not isinstance(statement, _STATEMENTS) or getattr(statement, "recursive", False):
                raise TemplateSyntaxError("the only statements are if, for (not recursive), set and raw", 1)
        for used in tree.find_all(nodes.Filter):
            if used.name not in (allowed := self.allowed_filters):
                raise TemplateSyntaxError(f"{used.name[:40]} is not among the filters ({', '.join(allowed)})", 1)
        names = list(dict.fromkeys(name.name for name in tree.find_all(nodes.Name)))
        optional_names = _optional_names(tree)
        if data:
            _mark_data(tree, set(data))
        match tree.body:
            case [nodes.Output(nodes=[only])] if not (data or isinstance(only, nodes.TemplateData)):
                tree, is_one_expression = nodes.Template([nodes.Assign(nodes.Name("result", "store"), only)]), True
            case _:
                is_one_expression = False
        metered = _Metering().visit(tree).set_lineno(1).set_environment(self)
        return Compiled(self.from_string(metered), names, optional_names, is_one_expression)

    def _meter(self, value: Any) -> Any:
        if isinstance(value, KeysView | ValuesView | ItemsView):
            value = list(value)
        size = 0 if isinstance(value, Undefined | LoopContext) else _size(value)
        _check_size(size)
        self.spend(_EVALUATION_COST + size)
        return value


class _Metering(NodeTransformer):
    """Passes the value of every expression through the filter `metered`."""

    def generic_visit(self, node: nodes.Node, *args: Any, **kwargs: Any) -> nodes.Node:
        node = super().generic_visit(node)
        if isinstance(node, nodes.Call) and isinstance(node.node, nodes.Filter) and node.node.node:
            node.node = node.node.node  # What is called is no value.
        if not isinstance(node, nodes.Expr) or isinstance(node, nodes.Slice) or getattr(node, "ctx", "") == "store":
            return node
        return nodes.Filter(node, "metered", [], [], None, None)


def _mark_data(tree: nodes.Template, data: set[str]) -> None:
    """Passes each printed value that comes from these names through the filter `data`."""

    def names_in(node: nodes.Node) -> set[str]:
        return {name.name for name in (node, *node.find_all(nodes.Name)) if isinstance(name, nodes.Name)}

    def marked(node: nodes.Expr) -> nodes.Expr:
        match node:
            case _ if not names_in(node) & data:
                return node
            case nodes.CondExpr():  # what only chooses between two texts is not printed
                return nodes.CondExpr(node.test, marked(node.expr1), node.expr2 and marked(node.expr2))
            case nodes.Filter(name="quote", node=nodes.Expr() as inner):
                node = nodes.Filter(inner, "string", [], [], None, None)
            case nodes.Filter(name="join", node=nodes.Expr() as inner, args=[nodes.Const(value=" ")], kwargs=[]):
                node = nodes.Filter(inner, "list", [], [], None, None)
        return nodes.Filter(node, "data", [], [], None, None)

    for statement in tree.find_all(nodes.Stmt):
        match statement:
            case nodes.For(target=target, iter=source) | nodes.Assign(target=target, node=source):
                data |= names_in(target) if names_in(source) & data else set()
    for output in tree.find_all(nodes.Output):
        output.nodes = list(map(marked, output.nodes))


def _optional_names(tree: nodes.Template) -> set[str]:
    assigned = {name.name for name in tree.find_all(nodes.Name) if name.ctx != "load"}
    questions: list[nodes.Filter | nodes.Test] = [*tree.find_all(nodes.Filter), *tree.find_all(nodes.Test)]
    subjects = [use.node for use in questions if use.name in ("default", "d", "defined", "undefined")]
    return {"loop", "range", *assigned, *(subject.name for subject in subjects if isinstance(subject, nodes.Name))}


def _size(value: Any, depth: int = 0) -> int:
    if depth > MAX_DEPTH:
        raise ValueError(f"values are nested over {MAX_DEPTH} deep")
    match value:
        case str() | Undefined():
            return len(value)  # An undefined value raises its own error.
        case int() if value.bit_length() > 1024:
            raise ValueError("the number is too large")
        case int():
            return value.bit_length() // 3
        case None | float():
            return 1
        case list() | tuple():
            return sum(_ITEM_COST + _size(item, depth + 1) for item in value)
        case dict():
            return _size([*value, *value.values()], depth)
    raise ValueError("the result is not text, a number, a boolean, a list or a map")


def _check_size(size: int) -> None:
    if size > MAX_TEXT_BYTES:
        raise ValueError(f"a value grows too large, over {MAX_TEXT_BYTES:,} characters")


def _check_growth(*operands: Any) -> None:
    """Refuses operands whose product is too large, since `replace`, `join` and `format` can build that much."""
    sizes = sorted(_size(operand) for operand in operands if isinstance(operand, str | list | tuple | dict))
    if len(sizes) > 1:
        _check_size(sizes[-1] * sizes[-2] // 50)


def _bounded(function: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        _check_growth(*args, *kwargs.values())
        return function(*args, **kwargs)

    return call


def _range(*bounds: int) -> list[int]:
    numbers = range(*bounds)
    _check_size(len(numbers[:MAX_TEXT_BYTES]) * _ITEM_COST)
    return list(numbers)


def _format(pattern: str, *values: Any) -> str:
    if re.search(r"%[-+#0-9. ]{0,20}(\(|\*|[0-9]{3})|%[-+#0-9. ]{20}", pattern):
        raise ValueError("a format may have neither names, `*` nor widths that are too large (over 99)")
    return pattern % values


def _round(value: float, precision: int = 0, method: Any = "common") -> float:
    return do_round(value, max(-300, min(300, precision)), method)


def _quote(value: Any) -> str:
    return shlex.quote(str(value))


def _to_json(value: Any) -> str:
    _size(value)
    return json.dumps(value)
