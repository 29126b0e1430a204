"""Renders the templates of a tree. A value that came from a run never becomes code, nor a part of the file."""

import ast
import json
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

from jinja2 import TemplateSyntaxError

from polyaxon.formats.core import shell_data
from polyaxon.formats.core.limits import MAX_TEXT_BYTES
from polyaxon.formats.core.report import Cursor
from polyaxon.formats.core.templates import NODE_COST, Compiled, OutOfBudget
from polyaxon.formats.core.tree import Node, ReadBudget, from_value
from polyaxon.formats.polyaxon.v1.rendering import AlreadyReported, MissingValue, use_of
from polyaxon.formats.polyaxon.v1_1.jinja import Jinja
from polyaxon.spec.placeholders import readable
from polyaxon.spec.scalars import bare_if_lossless, shown, typed

_CODE_KEYS = {"command", "args", "content", "entrypoint", "run", "dockerfile", "flags", "env"}
_INTERPRETER = re.compile(r"(.*/)?(python[0-9.]*|perl|ruby|node|Rscript|julia)")
_SHELL_FILE = re.compile(r".*\.(ba)?sh\n|.*\n\s*#!.*sh\b")
"""Matches a file's name, a line break and its content."""


@dataclass(frozen=True)
class Names:
    """The values of the names in one template."""

    values: dict[str, Any]
    data: list[str]
    """Those that hold what came from a run."""


@dataclass
class Renderer:
    jinja: Jinja
    look_up: Callable[[Compiled, str, Cursor], Names]
    """Raises AlreadyReported if a value has failed, or is not known yet."""
    advise: Callable[[str], str]
    """Gives the remedy for an undefined name."""
    variables: dict[str, str] = field(default_factory=dict)
    """The variables through which the rendered scripts get what came from a run."""
    unsafe_variables: set[str] = field(default_factory=set)
    """The names of other variables that hold such a value, where it is no plain word."""
    data_uses: int = 0

    def value(self, at: Cursor, *, as_text: bool = False) -> Node:
        """Renders a param or a matrix. What could not be rendered is marked as failed."""
        return self._render(at, self.value, lambda: self._typed(at, as_text=as_text))

    def section(self, at: Cursor) -> Node:
        """Renders a part of the file that may hold commands."""
        entries = at.node.entries
        if entries.keys() & {"command", "args"} and not {"labels", "annotations"}.intersection(at.path[-1:]):
            others = self.section(at.with_keys(entries.keys() - {"command", "args"}))  # first, for its variables
            return replace(others, value=others.entries | self._arguments(at))
        return self._render(at, self.section, lambda: self._setting(at))

    def _render(self, at: Cursor, of_child: Callable[[Cursor], Node], of_text: Callable[[], Node]) -> Node:
        node = at.node
        try:
            self.jinja.spend(NODE_COST + len(node.value or "") // 4)
            match node.value:
                case _ if node.failed:
                    return replace(node)
                case dict():
                    return replace(node, value={self._key(child): of_child(child) for child in at})
                case list():
                    return replace(node, value=list(map(of_child, at)))
                case str() if _is_template(node.value):
                    return of_text()
        except AlreadyReported:
            return Node(None, node.place, failed=True)
        except OutOfBudget as error:
            if error.place is None:
                error.place, error.path = node.place, at.path
            raise
        return replace(node)

    def _key(self, at: Cursor) -> str:
        return self._text(at.key, at, self._plain_word) if _is_template(at.key) else at.key

    def _setting(self, at: Cursor) -> Node:
        text, keys = str(at.node.value), [key for key in at.path[-3:] if isinstance(key, str)][-2:]
        if keys == ["env", "value"] and at.parent:
            return Node(self._variable(text, at, str((at.parent / "name").node.value)), at.node.place)
        if keys == ["file", "content"] and at.parent:
            is_script = _SHELL_FILE.match(f"{(at.parent / 'filename').node.value}\n{text}")
            return Node(self._script(text, at) if is_script else self._text(text, at, str), at.node.place)
        if keys[-1:] == ["entrypoint"]:
            return Node(self._script(text, at), at.node.place)
        uses = self.data_uses
        node = self._typed(at)
        may_be_code = {"dockerfile", "flags"}.intersection(at.path) or keys[-1:] == ["env"]
        if self.data_uses > uses and (_has_key(node, _CODE_KEYS) or (may_be_code and not _is_plain(node))):
            at.error("a value that came from a run may give only a plain word here; write the rest in the file")
            raise AlreadyReported
        if self.data_uses > uses and "flags" in at.path and _names_an_option(node, text):
            at.error("a value that came from a run may not name an option of git; write one such as --depth={{ n }}")
            raise AlreadyReported
        return node

    def _typed(self, at: Cursor, *, as_text: bool = False) -> Node:
        """As in the original, a template may give a number, a list or a map."""
        uses, (value, is_expression) = self.data_uses, self._evaluate(str(at.node.value), at)
        if as_text and value is not None:
            return Node(str(value), at.node.place)
        if not is_expression:
            value = _as_collection(value) if self.data_uses == uses else value
            if isinstance(value, str):
                return Node(bare_if_lossless(value), at.node.place)
        try:
            node = from_value(value, at.node.place, ReadBudget())
        except ValueError as error:
            at.error(f"in what the template gives, {error}")
            raise AlreadyReported from None
        self.jinja.spend(NODE_COST * node.size)
        return node

    def _variable(self, text: str, at: Cursor, name: str) -> str:
        uses, (value, _) = self.data_uses, self._evaluate(text, at)
        whole = as_json(value)
        if self.data_uses > uses and not shell_data.is_plain(whole):
            self.unsafe_variables.add(name)
            return whole.replace("$", "$$") if isinstance(value, list | dict) else self._text(text, at, _unexpanded)
        return whole

    def _arguments(self, at: Cursor) -> dict[str, Node]:
        """Renders a container's command and args as lists. A string is one word, and empty words are dropped."""
        for variable in at / "env":
            if self._expands_data(str((variable / "value").node.value)):
                self.unsafe_variables.add(str((variable / "name").node.value))
        before = [] if (at / "command").is_written else ["sh"]  # an image's entrypoint may be a shell
        rendered = {}
        for part in (at / key for key in ("command", "args") if (at / key).is_written):
            words: list[Node] = []
            for item in part if isinstance(part.node.value, list) else [part]:
                self.jinja.spend(NODE_COST + len(before))
                try:
                    new = [Node(word, item.node.place) for word in self._words(item, before, is_whole=item is part)]
                except AlreadyReported:
                    new = [replace(item.node, failed=True)]
                before += [str(word.value) for word in new]
                words += new
            rendered[part.key] = Node(words, part.node.place)
        return rendered

    def _words(self, at: Cursor, before: list[str], *, is_whole: bool) -> list[str]:
        written = at.node.value
        if isinstance(written, dict):
            at.error("a map is not allowed here; put a word that holds `: ` or starts with a brace in quotes")
            raise AlreadyReported
        if not isinstance(written, str):
            return [] if written is None else [str(typed(self.value(at).plain()))]
        if self._expands_data(written) and shell_data.reads_as_code(before):
            at.error('$(NAME) would make a value that came from a run shell code; write "$NAME"')
        if not _is_template(written):
            return [str(written)] if written else []
        uses, (value, _) = self.data_uses, self._evaluate(written, at)
        has_data = self.data_uses > uses
        if is_whole and isinstance(value, str) and not has_data:
            value = listed if isinstance(listed := _as_collection(value), list) else value
        if is_whole and isinstance(value, list):
            words = [str(item) for item in value if item not in (None, "")]
            for index, word in enumerate(words if has_data else ()):
                self.jinja.spend(len(before) + index)
                if _is_code(earlier := before + words[:index]) or shell_data.reads_as_code(earlier):
                    self._checked(at, lambda word=word: self._plain_word(word))  # type: ignore[misc]
            return list(map(_unexpanded, words)) if has_data else words
        if has_data and shell_data.reads_as_code(before):
            value = self._script(written, at)
        elif has_data:
            value = self._text(written, at, self._plain_word if _is_code(before) else _unexpanded)
        return [] if str(value) in ("", "None") else [str(value)]

    def _expands_data(self, text: str) -> bool:
        return not self.unsafe_variables.isdisjoint(re.findall(r"\$\((\w+)\)", text))

    def _plain_word(self, value: Any) -> str:
        if str(value) and not shell_data.is_plain(str(value)):
            raise shell_data.WouldBeCode(
                f"{shown(readable(str(value)))} came from a run and is no plain word, but would be read as code here;"
                " pass it as an argument of its own, or with toEnv"
            )
        return str(value)

    def _script(self, text: str, at: Cursor) -> str:
        words = shell_data.Words()
        script = self._text(text, at, lambda value: str(value) and words.add(value))
        return str(self._checked(at, lambda: words.placed_in(script, self.variables)))

    def _text(self, text: str, at: Cursor, printed: Callable[[Any], str]) -> str:
        """Renders a template as text, with whatever came from a run passed through `printed`."""
        compiled = self._prepare(text, at)
        names = self.look_up(compiled, text, at)
        if not names.data:
            return str(self._checked(at, lambda: compiled.evaluate(names.values)))
        self.data_uses += 1
        return str(self._checked(at, lambda: self.jinja.render_data(text, names.values, names.data, printed)))

    def _evaluate(self, text: str, at: Cursor) -> tuple[Any, bool]:
        """Returns a template's result, and whether that is the value of a lone expression."""
        compiled = self._prepare(text, at)
        names = self.look_up(compiled, text, at)
        self.data_uses += bool(names.data)
        return self._checked(at, lambda: compiled.evaluate(names.values)), compiled.is_one_expression

    def _prepare(self, text: str, at: Cursor) -> Compiled:
        try:
            return self.jinja.prepare(text)
        except (TemplateSyntaxError, SyntaxError, RecursionError, MemoryError, ValueError) as error:
            cause = error.message if isinstance(error, TemplateSyntaxError) else "it is too deeply nested or too long"
            advice = "mend it, or put braces meant for the shell between {% raw %} and {% endraw %}"
            at.error(f"not a valid template: {str(cause).rstrip('.')}; {advice}")
            raise AlreadyReported from None

    def _checked(self, at: Cursor, compute: Callable[[], Any]) -> Any:
        self.jinja.printed_empty.clear()
        try:
            result = compute()
        except OutOfBudget:
            raise
        except (MissingValue, shell_data.WouldBeCode) as error:
            at.error(str(error))
            raise AlreadyReported from None
        except Exception as error:  # An expression can raise whatever Python's operators do.
            at.error(f"the template cannot be rendered: {error}; change the expression")
            raise AlreadyReported from None
        for name in dict.fromkeys(self.jinja.printed_empty):
            use_of(name, at).warning(f"{name} is not defined, so it is empty; {self.advise(name)}")
        return result


def as_json(value: Any) -> str:
    """Returns a value as the original gives it to a variable or an argument: as JSON, unless it is text."""
    return value if isinstance(value, str) else json.dumps(value, separators=(",", ":"), ensure_ascii=False)


def _is_template(text: str) -> bool:
    return "{{" in text or "{%" in text


def _unexpanded(value: Any) -> str:
    """Keeps Kubernetes from replacing a `$(NAME)` in the value."""
    return str(value).replace("$", "$$")


def _is_code(before: list[str]) -> bool:
    """Says whether the next word is the program itself, or a script for an interpreter that is no shell."""
    return not before or (before[-1] in ("-c", "-e") and any(map(_INTERPRETER.fullmatch, before[-5:-1])))


def _as_collection(text: str) -> Any:
    if text.lstrip().startswith(("[", "{")) and len(text) <= MAX_TEXT_BYTES:
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            return value if isinstance(value := ast.literal_eval(text.strip()), list | dict) else text
    return text


def _has_key(node: Node, keys: set[str]) -> bool:
    return bool(node.entries.keys() & keys) or any(_has_key(child, keys) for child in node.children)


def _is_plain(node: Node) -> bool:
    return isinstance(node.value, str) and shell_data.is_plain(node.value)


def _names_an_option(flag: Node, template: str) -> bool:
    """Says whether a flag is an option whose name the file has not written out."""
    return str(flag.value).startswith("-") and not re.match(r"--[\w-]+=", template)
