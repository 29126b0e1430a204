"""Compiles an operation's `conditions`, and evaluates them, with its params, once those before it have ended."""

import json
from dataclasses import replace

from jinja2 import TemplateSyntaxError

from polyaxon.formats.core.reading import AcceptedParams, Given
from polyaxon.formats.core.report import Cursor, ProblemReport
from polyaxon.formats.core.templates import Compiled, is_template
from polyaxon.formats.core.tree import Node, deserialize, serialize
from polyaxon.formats.polyaxon.v1.reader import within_limits
from polyaxon.formats.polyaxon.v1_1 import matrix
from polyaxon.formats.polyaxon.v1_1.jinja import Jinja
from polyaxon.formats.polyaxon.v1_1.params import gather
from polyaxon.formats.polyaxon.v1_1.rendering import Names, Renderer
from polyaxon.formats.polyaxon.v1_1.translation import NAME, params_for
from polyaxon.formats.workflows import children, expressions
from polyaxon.spec.operation import Expression
from polyaxon.spec.placeholders import readable
from polyaxon.spec.scalars import shown, typed
from polyaxon.spec.workload import Scope, Template

_TRUE, _FALSE = ("true", "yes", "on", "1"), ("false", "no", "off", "0", "none", "")


def as_template(condition: str) -> str:
    return condition if is_template(condition) else f"{{{{ {condition} }}}}"


def compiled(operation: Cursor, tests: list[str], scope: Scope, given: Given, text: str) -> Expression:
    """Compiles templates that must all be true. They are tried at once, for the mistakes that need no values."""
    place = (operation / "conditions").node.place
    tree = operation.with_keys(["inputs", "outputs", "params", "matrix"]).node
    tree.entries["conditions"] = Node([Node(test, place) for test in tests], place)
    template = Template(dialect=NAME, content=json.dumps(serialize(tree)), scope=scope)
    _, report = _evaluate(template, scope, Jinja.within(given.sandbox), stops=False)
    for problem in report.errors:
        if (problem.path or "").startswith("conditions"):  # those of its params are reported with the operation
            (operation / "conditions").error(problem.message)
    return Expression(text=text, template=template)


def holds(template: Template, values: Scope) -> bool:
    """Raises InvalidSpec."""
    result, report = _evaluate(template, children.completed(template.scope, values), Jinja(), stops=True)
    report.raise_errors()
    return result


def _evaluate(template: Template, scope: Scope, jinja: Jinja, *, stops: bool) -> tuple[bool, ProblemReport]:
    at = Cursor(deserialize(json.loads(template.content)), ProblemReport())
    with within_limits(at):
        gathered = gather(at, Given(AcceptedParams(), {}, {}, scope), matrix.searched(at / "matrix"), jinja)
        renderer = _with_numbers(params_for(at, gathered, scope, jinja).renderer)
        for test in at / "conditions":
            _check_names(test, {*gathered, *scope.inherited, *scope.values, "params", "globals", "none"}, jinja)
            node = renderer.value(test)
            if node.failed and stops and not at.report.errors:
                test.error("this uses a param that has no one value here, as those of a matrix have not")
            if not (node.failed or _is_true(typed(node.plain()), test)) and stops:
                return False, at.report
    return True, at.report


def _with_numbers(renderer: Renderer) -> Renderer:
    def look_up(template: Compiled, text: str, at: Cursor) -> Names:
        names = renderer.look_up(template, text, at)
        return replace(names, values=expressions.with_numbers(names.values))

    return replace(renderer, look_up=look_up)


def _check_names(at: Cursor, known: set[str], jinja: Jinja) -> None:
    """Refuses an undefined name, which would quietly skip the operation, and a fact that only its run will have."""
    text = str(at.node.value)
    try:
        template = jinja.prepare(text)
    except (SyntaxError, ValueError, RecursionError, TemplateSyntaxError):  # the renderer reports it
        return
    for name in set(template.names) - known - template.optional_names:
        at.error(f"{name} is not defined; give the operation a param of that name, with `contextOnly: true`")
    if "globals" in template.names:
        at.error("a condition comes before the run, so it has no globals; pass the value as a param")


def _is_true(value: object, at: Cursor) -> bool:
    if not isinstance(value, str):
        return bool(value)
    if (word := value.strip().lower()) not in (*_TRUE, *_FALSE):
        at.error(f"this gives {shown(readable(value))}, which is neither true nor false; put it all within {{{{ }}}}")
    return word in _TRUE
