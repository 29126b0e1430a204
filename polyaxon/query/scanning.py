"""Cuts a text at its separators, but not within quotes, and remembers where each piece came from."""

import re
from dataclasses import dataclass, replace
from typing import Self

MAX_TEXT_LENGTH = 10_000
# A quote opens only where a name or a value starts, so that `it's` needs none.
OPENING = re.compile(r"""(?:\A|(?<=[,:|.~%]))\s*(["'])""")
QUOTED = re.compile(r"""  "(?:[^"]|"")*+"  |  '(?:[^']|'')*+'  """, re.VERBOSE)
HIDDEN = "\0"


class BadQuery(ValueError):
    def __init__(self, problem: str, position: int, term: str = "") -> None:
        """The position counts characters from 1."""
        super().__init__(f"at character {position}{f', in {shown(term)}' if term else ''}: {problem}")
        self.problem, self.position, self.term = problem, position, term


@dataclass(frozen=True)
class Piece:
    text: str
    bare: str
    """The text with all that is quoted blotted out."""
    start: int
    term: str

    def cut(self, start: int, end: int | None = None) -> Self:
        """Without the spaces around it."""
        part = self.bare[start:end]
        start += len(part) - len(part.lstrip())
        end = start + len(part.strip())
        return replace(self, text=self.text[start:end], bare=self.bare[start:end], start=self.start + start)

    def split(self, separator: str, most: int = -1) -> list[Self]:
        pieces, start = [], 0
        for part in self.bare.split(separator, most):
            pieces.append(self.cut(start, start + len(part)))
            start += len(part) + len(separator)
        return pieces

    def without(self, prefix: str) -> tuple[bool, Self]:
        return (True, self.cut(len(prefix))) if self.bare.startswith(prefix) else (False, self)

    @property
    def has_quotes(self) -> bool:
        return HIDDEN in self.bare

    @property
    def literal(self) -> str:
        if not self.has_quotes:
            return self.text
        if not QUOTED.fullmatch(self.text):
            raise self.error("quotes go around a whole name or value; write a quote within them twice")
        return self.text[1:-1].replace(self.text[0] * 2, self.text[0])

    def error(self, problem: str) -> BadQuery:
        return BadQuery(problem, self.start + 1, self.term)


def terms_of(text: str, most: int) -> list[Piece]:
    """What lies between the commas."""
    if len(text) > MAX_TEXT_LENGTH:
        raise BadQuery(f"this is too long; write at most {MAX_TEXT_LENGTH:,} characters", MAX_TEXT_LENGTH + 1)
    if unstorable := re.search("[\0\ud800-\udfff]", text):
        raise BadQuery(f"{unstorable[0]!a} is in no name or value; leave it out", unstorable.start() + 1)
    terms = [replace(piece, term=piece.text) for piece in Piece(text, _bare(text), 0, "").split(",") if piece.text]
    if len(terms) > most:
        raise terms[most].error(f"there are too many terms; write at most {most}")
    return terms


def quoted(literal: str) -> str:
    """A name or a value, as a query has to spell it."""
    return literal if re.fullmatch(r"[\w/-]+", literal) else '"' + literal.replace('"', '""') + '"'


def shown(text: str) -> str:
    short = text if len(text) <= 60 else text[:57] + "..."
    return "`" + "".join(character if character.isprintable() else " " for character in short) + "`"


def _bare(text: str) -> str:
    bare = ""
    while opening := OPENING.search(text, len(bare)):
        start = opening.start(1)
        if not (quoted := QUOTED.match(text, start)):
            raise BadQuery(f"this quote is never closed; add a {opening[1]}", start + 1, text[start:])
        bare += text[len(bare) : start] + HIDDEN * len(quoted[0])
    return bare + text[len(bare) :]
