"""A file as a tree in which every value knows where it was written."""

import json
import math
import re
from collections.abc import Iterable
from dataclasses import astuple, dataclass, replace
from typing import Any

from polyaxon.formats.core.limits import MAX_DEPTH, MAX_FILE_BYTES, MAX_STEP_VALUES, MAX_VALUES
from polyaxon.spec.scalars import Bare

UNSTORABLE = re.compile("[\0\ud800-\udfff]")


@dataclass(frozen=True, slots=True)
class Place:
    file: str | None = None
    line: int | None = None


@dataclass(frozen=True, slots=True)
class Span:
    """The YAML style, source text and first line of a scalar that spans several lines."""

    style: str
    source: str
    line: int


@dataclass(slots=True)
class Node:
    value: "dict[str, Node] | list[Node] | str | None"
    place: Place = Place()
    span: Span | None = None
    failed: bool = False
    """Whether its problem has been reported, so that nothing that follows from it should be."""
    is_blank: bool = False
    """Whether nothing was written, not even `null`."""
    documents: "tuple[Node, ...]" = ()
    """On a manifest's root, the other objects that came with it. `Cursor.documents` gives them."""
    origin: tuple[str | int, ...] | None = None
    """The keys under which it was written, if a reader has copied it elsewhere."""

    @property
    def is_literal_block(self) -> bool:
        return self.span is not None and self.span.style == "|"

    @property
    def entries(self) -> "dict[str, Node]":
        return self.value if isinstance(self.value, dict) else {}

    @property
    def children(self) -> "Iterable[Node]":
        return self.value if isinstance(self.value, list) else self.entries.values()

    @property
    def size(self) -> int:
        """The number of nodes in its tree."""
        return 1 + sum(child.size for child in self.children)

    def plain(self) -> Any:
        """Returns the value as maps, lists and text, without the parts that have failed."""
        if self.failed:
            return None
        if isinstance(self.value, dict):
            return {key: child.plain() for key, child in self.value.items() if not child.failed}
        if isinstance(self.value, list):
            return [child.plain() for child in self.value]
        return self.value


class ReadBudget:
    """The number of values and characters that may still be read. An alias counts as all that it stands for."""

    def __init__(self) -> None:
        self._values_left = {False: MAX_VALUES, True: MAX_STEP_VALUES}
        self._characters = MAX_FILE_BYTES

    def spend(self, depth: int, text: str = "", *, is_in_steps: bool = False) -> None:
        """Counts one value. Those of a pipeline's steps have a limit of their own."""
        self._values_left[is_in_steps] -= 1
        self._characters -= len(text)
        if depth > MAX_DEPTH:
            raise ValueError(f"values are nested over {MAX_DEPTH} deep; flatten them")
        if self._values_left[is_in_steps] < 0:
            most = MAX_STEP_VALUES if is_in_steps else MAX_VALUES
            raise ValueError(f"there are over {most:,} keys and values, counting what aliases repeat; use fewer")
        if self._characters < 0:
            raise ValueError("there is over 1 MB of text, counting what aliases repeat; use less")
        if found := UNSTORABLE.search(text):
            raise ValueError(f"the character U+{ord(found[0]):04X} cannot be stored or given to a process; remove it")


def merge(base: Node, override: Node) -> Node:
    """Returns the base with the override applied: maps merge key by key, and anything else is replaced."""
    if not isinstance(base.value, dict) or not isinstance(override.value, dict):
        return override
    merged = {key: merge(base.value[key], node) if key in base.value else node for key, node in override.value.items()}
    return replace(base, value=base.value | merged)


def from_value(value: Any, place: Place, budget: ReadBudget, depth: int = 0) -> Node:
    """Returns the tree of data that came from no file. Raises ValueError for what JSON or a process cannot hold."""
    budget.spend(depth, value if isinstance(value, str) else "")
    match value:
        case None | str():
            return Node(value, place)
        case float() if not math.isfinite(value):
            return Node(json.dumps(value), place)
        case int() if abs(value) >= 10**308:
            raise ValueError("the number is too large; write it as text")
        case int() | float():
            return Node(Bare(value), place)
        case list() | tuple():
            return Node([from_value(item, place, budget, depth + 1) for item in value], place)
        case dict():
            for key in value:
                budget.spend(depth, str(key))
            return Node({str(key): from_value(item, place, budget, depth + 1) for key, item in value.items()}, place)
    raise ValueError(f"a {type(value).__name__} is not JSON data; give text, a number, a boolean, a list or a map")


def serialize(node: Node) -> list[Any]:
    """Returns the tree as JSON data, from which `deserialize` makes it again with its places and spans."""
    value: Any = node.value
    if isinstance(value, dict):
        value = {key: serialize(child) for key, child in value.items()}
    elif isinstance(value, list):
        value = list(map(serialize, value))
    span = node.span and astuple(node.span)
    return [value, isinstance(value, Bare), astuple(node.place), span, node.is_blank, *map(serialize, node.documents)]


def deserialize(data: list[Any]) -> Node:
    value, is_bare, place, span, is_blank, *documents = data
    if isinstance(value, dict):
        value = {key: deserialize(child) for key, child in value.items()}
    elif isinstance(value, list):
        value = list(map(deserialize, value))
    value, others = Bare(value) if is_bare else value, tuple(map(deserialize, documents))
    return Node(value, Place(*place), span and Span(*span), is_blank=is_blank, documents=others)
