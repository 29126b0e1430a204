"""Puts values that came from a run into a shell script, so that none becomes code.

A value that is one plain word is written out. Any other goes into a variable, and the script gets a reference to that,
quoted to suit its place. So this shell never runs it, even after a mistake about the place. The usual ways of handing a
word on to another shell are refused.
"""

import json
import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import reduce
from typing import Any

from polyaxon.spec.scalars import shown

VARIABLE = "POLYAXON_VALUE_{}"

_PLAIN = re.compile(r"[\w@%+=:,./-]+")
_MARK = "\0"
"""Stands for a value until its place is known. No file and no value can hold it."""
_TOKEN = re.compile(
    r"""\$?\(\(|\)\)|\$\(|(?<!<)<<-?[ \t]*(?P<quote>['"\\]?)(?P<end>[A-Za-z_]\w*)['"]?|(?<!\S)\#|\\.|.""", re.DOTALL
)
_SHELL = r"(?:(?:[^\s|]{0,200}/)?(?:[akz]|[bd]a)?sh|\$\{?(?:SHELL|BASH)\}?)"
_TAKES_A_SCRIPT = re.compile(rf"(?:^| ){_SHELL}(?: [-+]\S*| [a-z]+(?= -)){{0,12}}? -[a-z]*c[a-z]*(?: -\S*){{0,12}}$")
_WRAPPER = r"(?:/usr/bin/)?env|sudo|exec|time|timeout|nice|nohup|setsid|stdbuf|sshpass|command|builtin"
_FEEDS_A_SHELL = re.compile(
    rf"\|&?\s*(?:(?:{_WRAPPER})(?: +-[a-z] +\w+| +[-\d]\S*){{0,4}} +){{0,4}}"
    rf"{_SHELL}(?: +-\S*){{0,12}}?(?: +-s\b| *(?:$|[;&|)]|\d?>))"
    rf"|(?:^|\s){_SHELL}(?: +-\S*){{0,12}} *<<"
    r"|\[\[ .{0,200} -(?:eq|ne|lt|le|gt|ge) "  # bash evaluates what it compares as a number
)
_BETWEEN_COMMANDS = "|()`;&\n"
_NOT_BETWEEN_COMMANDS = re.compile(r"""\\[\\|();&]|(?<!\S)(['"])[|();&]+\1|(?<=[<>])[&|]|&(?=>)""")
_GOES_ON = re.compile(r"(?:[<>|]&|\|\s*\n)\Z")
_ENDS_A_BLOCK = re.compile(r"(?:^|\))\s*(?:\}|done|fi|esac)(?!\w)")
_EVALUATOR = re.compile(r"eval|let|trap|(?:.*/)?(?:ssh|watch|su)")
_BEFORE_A_COMMAND = re.compile(rf"\w+=.*|[-\d].*|[{{!]|if|then|elif|else|while|until|do|xargs|{_WRAPPER}", re.DOTALL)
_REFERENCES = {"": '"${{{}}}"', "(": '"${{{}}}"', "`": '"${{{}}}"', '"': "${{{}}}", "'": "'\"${{{}}}\"'", "#": "${}"}
_CLOSERS = {"(": ")", "((": "))", "`": "`", '"': '"', "'": "'", "#": "\n"}


class WouldBeCode(Exception):
    """Raised for a value whose place in a script cannot be made safe. Its message is for the user."""


def is_plain(text: str) -> bool:
    return bool(_PLAIN.fullmatch(text))


def reads_as_code(before: Sequence[str]) -> bool:
    """Says whether a command that begins with these words runs its next word as shell code."""
    command = _Command()
    for word in before:
        command.add(word)
    return command.is_code


class Words:
    """The values that one script takes from runs."""

    def __init__(self) -> None:
        self._texts: list[str] = []

    def add(self, value: Any) -> str:
        """Returns what to print for a value. A list gives a word for each item, and a map is JSON."""
        return " ".join(map(self._word, value if isinstance(value, list | tuple) else [value]))

    def placed_in(self, script: str, variables: dict[str, str] | None) -> str:
        """Returns the script with a reference in the place of each value, and adds to `variables`, if it may."""
        if not self._texts:
            return script
        pieces = script.split(_MARK)
        for index, (text, place) in enumerate(zip(self._texts, _places(script), strict=True)):
            if variables is None or place not in _REFERENCES:
                where = "a build" if variables is None else "a part of the command that is read as code"
                remedy = "it takes only plain words" if variables is None else "pass it in environment.env"
                raise WouldBeCode(
                    f"{shown(text)} came from a run and is no plain word, but stands in {where}; {remedy}"
                )
            name = VARIABLE.format(len(variables) + 1)
            variables[name] = text
            pieces[index] += _REFERENCES[place].format(name)
        return "".join(pieces)

    def _word(self, value: Any) -> str:
        text = json.dumps(value, ensure_ascii=False) if isinstance(value, dict | list) else str(value)
        if is_plain(text):
            return text
        self._texts.append(text)
        return _MARK


def _places(script: str) -> list[str | None]:
    """Returns, for each mark, the opening of what it stands in: a quote, a bracket or none. None means code."""
    places: list[str | None] = []
    opened, start, marks, position = [""], 0, 0, 0
    documents: list[re.Match[str]] = []
    feeds_a_shell, script = False, script + "\n"
    while token := _TOKEN.match(script, position):
        text, within, position = token[0], opened[-1], token.end()
        if within in ("'", "#") or (within == '"' and text[0] not in "$\\") or (within != "((" and text == "))"):
            text, position = text[0], token.start() + 1
        if text.endswith(_MARK):
            places.append(within if text == _MARK and "((" not in opened else None)
        elif text == _CLOSERS.get(within):
            opened.pop()
        elif within in ("'", "#"):
            continue
        elif text in ("`", "$(", "$((") or (within != '"' and text in ("'", '"', "(", "((", "#")):
            opened.append(text.removeprefix("$"))
        elif token["end"] and within != '"':
            documents.append(token)
        is_end = opened == [""] and text in ("\n", ";", "&") and not script.startswith("&>", token.start())
        if is_end and not _GOES_ON.search(script[start:position][-200:]):
            commands = script[start:position].replace("\\\n", " ")
            feeds_a_shell |= (is_fed := bool(_FEEDS_A_SHELL.search(commands)))
            as_code = zip(places[marks:], _as_code(commands), strict=True)
            places[marks:] = [None if is_fed or is_code else place for place, is_code in as_code]
            if is_fed and _ENDS_A_BLOCK.search(commands):  # any value so far may be in that block
                places = [None] * len(places)
            while text == "\n" and documents:
                document = documents.pop(0)
                end = re.compile(rf"^\t*{document['end']}$|\Z", re.MULTILINE).search(script, position)
                assert end
                places += [None if document["quote"] or feeds_a_shell else '"'] * script.count(
                    _MARK, position, end.start()
                )
                position = end.end()
            start, marks, feeds_a_shell = position, len(places), feeds_a_shell and text != "\n"
    return places[:marks] + [None] * (len(places) - marks)  # a quote or a bracket is never closed


@dataclass
class _Command:
    """The words of a command so far. One in brackets or backticks knows the command that goes on after those."""

    words: list[str] = field(default_factory=list)
    program: str | None = None
    """It is found as the words come, since looking for it at each value or bracket would take quadratic time."""
    outer: "_Command | None" = None
    closer: str = ""
    is_within_code: bool = False

    @property
    def is_code(self) -> bool:
        if self.is_within_code or _EVALUATOR.fullmatch(self.program or ""):
            return True
        return bool(_TAKES_A_SCRIPT.search(" ".join(self.words[-30:])))

    def add(self, word: str) -> None:
        if self.program is None:
            is_argument = "".join(self.words[-1:]) in ("-u", "-g", "-s", "-p")  # as in sudo -u NAME
            if _EVALUATOR.fullmatch(word) or not (is_argument or _BEFORE_A_COMMAND.fullmatch(word)):
                self.program = word
        self.words.append(word)

    def after(self, separator: str) -> "_Command":
        if self.outer and separator == self.closer:
            return self.outer
        is_substitution = separator == "`" or (separator == "(" and "".join(self.words[-1:]).endswith("$"))
        outer = self if is_substitution else replace(self, words=[], program=None)
        if separator not in "(`":
            return outer
        return _Command(outer=outer, closer=_CLOSERS[separator], is_within_code=outer.is_code)


def _as_code(commands: str) -> list[bool]:
    """Says for each mark whether its word is one that its command runs as shell code."""
    masked = _NOT_BETWEEN_COMMANDS.sub("_", commands)  # shlex does not tell a quoted `&&` from a bare one
    lexer = shlex.shlex(masked, posix=True, punctuation_chars=_BETWEEN_COMMANDS)
    lexer.whitespace, lexer.whitespace_split, lexer.commenters = " \t", True, ""
    try:
        words = list(lexer)
    except ValueError:  # as for an apostrophe in a comment
        words = masked.split()
    found: list[bool] = []
    command = _Command()
    for word in words if _MARK in commands else ():
        has_inner_command = _MARK in word and word != masked and ("$(" in word or "`" in word)
        is_code = _MARK in word and (command.is_code or (has_inner_command and any(_as_code(word))))
        found += [is_code] * word.count(_MARK)
        if word.strip(_BETWEEN_COMMANDS) or not word:
            command.add(word)
        else:
            command = reduce(_Command.after, word, command)
    return found
