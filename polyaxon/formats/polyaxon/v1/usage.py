"""Finds the names that a file's templates use, including templates that one trial does not render."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property

from jinja2 import TemplateSyntaxError

from polyaxon.formats.core.templates import Sandbox, is_template
from polyaxon.formats.core.tree import Node


class Usage:
    """Answers which names the templates in some trees use. They are only parsed when a question needs it."""

    def __init__(self, trees: Iterable[Node]) -> None:
        self._trees, self._sandbox = list(trees), Sandbox()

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


def _templates_in(node: Node) -> Iterator[str]:
    texts = [node.value] if isinstance(node.value, str) else node.entries
    yield from filter(is_template, texts)
    if "if" in node.entries and (condition := node.entries["if"].entries.get("cond")):
        # What is outside its braces is an expression too.
        yield "{{ " + re.sub(r"\{\{[^{}]*\}\}", "0", str(condition.value)) + " }}"
    for child in node.children:
        yield from _templates_in(child)
