"""Puts values that came from a run into a shell script, so that none becomes code.

A value that is one plain word is written out. Any other goes into a variable, and the script gets a reference to that,
quoted to suit its place. So a mistake about the place could garble a value, but not run it.
"""

import json
import re
from typing import Any

from polyaxon.spec.scalars import shown

VARIABLE = "POLYAXON_VALUE_{}"

_PLAIN = re.compile(r"[\w@%+=:,./-]+")
_MARK = "\0"
"""Stands for a value until its place is known. No file and no value can hold it."""
_TOKEN = re.compile(
    r"""\$?\(\(|\)\)|\$\(|(?<!<)<<-?[ \t]*(?P<quote>['"\\]?)(?P<end>[A-Za-z_]\w*)['"]?|(?<!\S)\#|\\.|.""", re.DOTALL
)
_EVALUATES = re.compile(
    r"(?<![\w.-])(?:(?:[abdkz]|[bd]a)?sh(?: +-\w+(?: +[a-z]+)?){0,8} *(?:-[a-z]*c\b|<<)|(?:eval|let|ssh|trap) )"
    r"|\[\[ .* -(?:eq|ne|lt|le|gt|ge) |\| *(?:[abdkz]|[bd]a)?sh *(?:$|[;&|])"
)
"""Matches a command that runs its arguments or its input as shell code. Bash does so with a number, too."""
_REFERENCES = {"": '"${{{}}}"', "(": '"${{{}}}"', "`": '"${{{}}}"', '"': "${{{}}}", "'": "'\"${{{}}}\"'", "#": "${}"}
_CLOSERS = {"(": ")", "((": "))", "`": "`", '"': '"', "'": "'", "#": "\n"}


class WouldBeCode(Exception):
    """Raised for a value whose place in a script cannot be made safe. Its message is for the user."""


def is_plain(text: str) -> bool:
    return bool(_PLAIN.fullmatch(text))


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
    is_line_code = False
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
        if opened == [""] and text in ("\n", ";", "&"):
            is_line_code |= (is_code := bool(_EVALUATES.search(script[start:position])))
            places[marks:] = [None if is_code else place for place in places[marks:]]
            while text == "\n" and documents:
                document = documents.pop(0)
                end = re.compile(rf"^\t*{document['end']}$|\Z", re.MULTILINE).search(script, position)
                assert end
                place = None if document["quote"] or is_line_code else '"'
                places += [place] * script.count(_MARK, position, end.start())
                position = end.end()
            start, marks, is_line_code = position, len(places), is_line_code and text != "\n"
    is_code = bool(_EVALUATES.search(script[start:]))
    return places[:marks] + [None if is_code else place for place in places[marks:]]
