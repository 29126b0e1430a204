"""Converts between a YAML or JSON file and its tree. Parsing reads libyaml's events, so a limit stops it at once."""

import json
import re
from dataclasses import replace
from typing import Any

import yaml

from polyaxon.formats.core.documents import SECOND_DOCUMENT
from polyaxon.formats.core.limits import FILE_TOO_LARGE, MAX_DEPTH, MAX_FILE_BYTES
from polyaxon.formats.core.report import Path, ProblemReport
from polyaxon.formats.core.tree import Node, Place, ReadBudget, Span
from polyaxon.spec.problems import InvalidSpec, Problem, Source
from polyaxon.spec.scalars import Bare

NULLS = ("null", "Null", "NULL")
_LOADER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_TEXT_TAGS = ("!", "!!str", "!!timestamp")
_OTHER_TAGS = ("!!int", "!!float", "!!bool", "!!null", "!!map", "!!seq")
_REFUSED_TEXT = {
    "[\0-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]": (
        "the character U+{:04X} is not allowed; remove it, or save the file as UTF-8"
    ),
    r"^ *(?:[\w-]+:|-)?[\xa0\u202f]": "this line has a no-break space, as web pages give; type an ordinary space",
    # libyaml takes quadratic time over these, before it gives any event.
    r"(^|[\u2028\u2029])%TAG\s": "%TAG is not supported; remove this line",
}
_ESCAPED_SURROGATE_PAIR = re.compile(r"\\\\|\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2}", re.IGNORECASE)
_HERE_DOCUMENT = re.compile(r"^(\$ )?(cat|kubectl|oc) .*<<")
_QUOTE_THE_TEMPLATE = 'put a value that starts with a template in quotes: "{{ name }}"'


def parse(source: Source, report: ProblemReport, budget: ReadBudget) -> Node | None:
    """Returns the tree of a file of one document, or reports an error and returns None."""
    documents = parse_documents(source, report, budget)
    if documents and len(documents) > 1:
        report.error(SECOND_DOCUMENT, documents[1].place)
        return None
    return documents[0] if documents else None


def parse_documents(source: Source, report: ProblemReport, budget: ReadBudget) -> list[Node] | None:
    """Returns one tree or more. If the text cannot be read to its end, it reports an error and returns None."""
    if len(source.text) > MAX_FILE_BYTES or len(source.text.encode(errors="replace")) > MAX_FILE_BYTES:
        report.error(FILE_TOO_LARGE, Place(source.name))
        return None
    parser = _Parser(source, report, budget)
    try:
        return parser.documents()
    except yaml.MarkedYAMLError as error:
        line, message = _explain(error, parser.text.split("\n"))
        report.error(message, Place(source.name, line))
    except (ValueError, yaml.YAMLError) as error:
        report.error(str(error), Place(source.name, parser.line), parser.path[:4])
    return None


def decode(name: str, content: bytes) -> Source:
    """Returns the text of a file in UTF-8, UTF-16 or UTF-32, without its byte order mark."""
    if len(content) > MAX_FILE_BYTES:
        raise InvalidSpec([Problem(FILE_TOO_LARGE, name)])
    try:
        return Source(name, content.decode(json.detect_encoding(content)))
    except UnicodeDecodeError as error:
        line = error.object[: error.start].decode(error.encoding, "replace").count("\n") + 1
        message = f"the byte 0x{error.object[error.start]:02x} is not {error.encoding.upper()}; save the file as UTF-8"
        raise InvalidSpec([Problem(message, name, line)]) from None


def dump(node: Node) -> str:
    """Returns the tree as YAML. Quoted text stays quoted and bare text stays bare, so it reads the same again."""
    # BaseDumper takes every scalar for text, and so adds neither tags nor quotes of its own.
    documents = map(_represent, (node, *node.documents))
    return yaml.serialize_all(documents, Dumper=yaml.BaseDumper, allow_unicode=True, width=2**30)


class _Parser:
    def __init__(self, source: Source, report: ProblemReport, budget: ReadBudget) -> None:
        self.text = _normalise(source.text)
        self.line = 1
        self.path: Path = ()
        self._file = source.name
        self._report = report
        self._budget = budget
        self._anchors: dict[str, Node] = {}
        self._events = yaml.parse(self.text, _LOADER)

    def documents(self) -> list[Node]:
        for pattern, message in _REFUSED_TEXT.items():
            if found := re.search(pattern, self.text, re.MULTILINE):
                self.line += self.text.count("\n", 0, found.start())
                raise ValueError(message.format(ord(found[0][0])))
        starts = (event for event in self._events if isinstance(event, yaml.DocumentStartEvent))
        nodes = [self._node(next(self._events), ()) for _ in starts]
        return [node for node in nodes if node.value is not None] or [Node(None, Place(self._file, 1))]

    def _node(self, event: Any, path: Path) -> Node:
        self.line, self.path = _line_of(event), path
        place = Place(self._file, self.line)
        if isinstance(event, yaml.AliasEvent):
            return self._alias(str(event.anchor), len(path))
        self._spend(len(path), getattr(event, "value", ""))
        tag = event.tag and event.tag.replace("tag:yaml.org,2002:", "!!")
        if tag and tag not in _TEXT_TAGS + _OTHER_TAGS:
            self._report.error(f"the tag {tag} is not supported; remove it, or put the value in quotes", place, path)
        if isinstance(event, yaml.MappingStartEvent):
            node = Node(self._entries(path), place)
        elif isinstance(event, yaml.SequenceStartEvent):
            node = Node(self._items(path), place)
        else:
            node = Node(_scalar(event, tag), place, self._span(event), is_blank=not (event.value or event.style or tag))
        if event.anchor:
            self._anchors[event.anchor] = node
        return node

    def _items(self, path: Path) -> list[Node]:
        items: list[Node] = []
        while not isinstance(event := next(self._events), yaml.SequenceEndEvent):
            items.append(self._node(event, (*path, len(items))))
        return items

    def _entries(self, path: Path) -> dict[str, Node]:
        own: dict[str, Node] = {}
        inherited: dict[str, Node] = {}
        while not isinstance(event := next(self._events), yaml.MappingEndEvent):
            if isinstance(event, yaml.CollectionStartEvent):
                raise ValueError(f"a map or a list cannot be a key; {_QUOTE_THE_TEMPLATE}")
            place = Place(self._file, _line_of(event))
            written = self._node(event, path).value
            key = str(getattr(event, "value", written))
            node = replace(self._node(next(self._events), (*path, key)), place=place)
            if key == "<<" and isinstance(written, Bare):
                inherited = _merged_in(node) | inherited
            elif key in own:
                message = f"this key is already on line {own[key].place.line}; keep one of them"
                self._report.error(f"duplicate key: {message}", place, (*path, key))
            else:
                own[key] = node
        return inherited | own

    def _alias(self, anchor: str, depth: int) -> Node:
        if anchor not in self._anchors:
            raise ValueError(f"the alias *{anchor} has no anchor that ends before it; add &{anchor}, or use quotes")
        return self._copy(self._anchors[anchor], depth)

    def _copy(self, node: Node, depth: int) -> Node:
        self._spend(depth, node.value if isinstance(node.value, str) else "".join(node.entries))
        if isinstance(node.value, dict):
            return replace(node, value={key: self._copy(child, depth + 1) for key, child in node.value.items()})
        if isinstance(node.value, list):
            return replace(node, value=[self._copy(child, depth + 1) for child in node.value])
        return replace(node)

    def _spend(self, depth: int, text: str) -> None:
        self._budget.spend(depth, text, is_in_steps=self.path[:1] == ("steps",))

    def _span(self, event: Any) -> Span | None:
        start, end = event.start_mark, event.end_mark
        if start.line == end.line:
            return None
        return Span(event.style or "", self.text[start.index : end.index], start.line + 1)


def _normalise(text: str) -> str:
    text = text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    if not text.lstrip().startswith("{"):
        return text
    # JSON escapes an emoji as two halves, which YAML does not accept.
    return _ESCAPED_SURROGATE_PAIR.sub(lambda pair: json.loads(f'"{pair[0]}"').replace("\\", "\\\\"), text)


def _line_of(event: Any) -> int:
    return int(event.start_mark.line) + 1


def _scalar(event: Any, tag: str | None) -> str | None:
    if tag in _TEXT_TAGS or (event.style and not tag):
        return str(event.value)
    return None if event.value in ("", "~", *NULLS) else Bare(event.value)


def _merged_in(node: Node) -> dict[str, Node]:
    """Returns the entries that the merge key `<<` brings in. Of several maps, the first wins."""
    entries: dict[str, Node] = {}
    for source in node.value if isinstance(node.value, list) else [node]:
        if not isinstance(source.value, dict):
            raise ValueError("only maps can be merged; give `<<` the alias of a map, or a list of them")
        for key, child in source.value.items():
            entries.setdefault(key, child)
    return entries


def _explain(error: yaml.MarkedYAMLError, lines: list[str]) -> tuple[int, str]:
    """Returns the line of a YAML error, and a message with the likeliest remedy."""
    unclosed = error.context_mark and re.search("quoted scalar|flow|simple key", error.context or "")
    mark = error.context_mark if unclosed else error.problem_mark
    index = min(mark.line if mark else 0, len(lines) - 1)
    if "nesting" in (error.problem or ""):
        advice = f"nest values {MAX_DEPTH} deep at most"
    elif "\t" in lines[index] or "tab" in (error.problem or ""):
        advice = "indent with spaces, not tabs"
    elif any(line.lstrip().startswith(("```", "//", "/*")) for line in lines[max(index - 1, 0) : index + 1]):
        advice = "remove the Markdown fence or the comment: comments start with #"
    elif any(_HERE_DOCUMENT.search(line) for line in lines[max(index - 1, 0) : index + 1]):
        advice = "remove the shell's lines around the manifest: the one with `<<`, and the last"
    elif re.search(r"[:-] +\{\{", lines[index]):
        advice = _QUOTE_THE_TEMPLATE
    elif "escape" in (error.problem or ""):
        advice = "between double quotes a backslash starts an escape: double it, or use single quotes"
    elif unclosed:
        advice = "check the colons, commas, quotes and brackets from here on"
    else:
        advice = "check the indentation, and put a value that holds `: ` or starts with a symbol in quotes"
    return index + 1, f"not valid YAML: {error.problem}; {advice}"


def _represent(node: Node) -> yaml.Node:
    match node.value:
        case dict():
            keys = (_scalar_node(key, None if key.isprintable() and key != "<<" else '"') for key in node.value)
            pairs = list(zip(keys, map(_represent, node.children), strict=True))
            return yaml.MappingNode(yaml.BaseDumper.DEFAULT_MAPPING_TAG, pairs)
        case list():
            return yaml.SequenceNode(yaml.BaseDumper.DEFAULT_SEQUENCE_TAG, list(map(_represent, node.value)))
        case None:
            return _scalar_node("null", None)
        case text if (node.is_literal_block or "\n" in text.strip()) and text.replace("\n", "").isprintable():
            return _scalar_node(text, "|")
        case text:
            return _scalar_node(text, None if isinstance(text, Bare) else '"')


def _scalar_node(text: str, style: str | None) -> yaml.ScalarNode:
    return yaml.ScalarNode(yaml.BaseDumper.DEFAULT_SCALAR_TAG, str(text), style=style)
