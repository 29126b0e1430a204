"""Cuts a text at its separators, but not within quotes, and remembers where each token came from."""

import re
from dataclasses import dataclass, replace
from typing import Self

MAX_TEXT_LENGTH = 10_000
# A quote opens only where a name or a value starts, so that `it's` needs none.
OPENING = re.compile(r"""(?:\A|(?<=[,:|.~%]))\s*(["'])""")
QUOTED = re.compile(r"""  "(?:[^"]|"")*+"  |  '(?:[^']|'')*+'  """, re.VERBOSE)
MASK = "\0"


class BadQuery(ValueError):
    def __init__(self, problem: str, position: int, term: str = "") -> None:
        """Makes the error, whose position counts characters from 1."""
        super().__init__(f"at character {position}{f', in {shown(term)}' if term else ''}: {problem}")
        self.problem, self.position, self.term = problem, position, term


@dataclass(frozen=True)
class Token:
    text: str
    masked: str
    """The text with each quoted character replaced by MASK, so that separators in quotes are not seen."""
    start: int
    term: str

    def cut(self, start: int, end: int | None = None) -> Self:
        """Returns a slice of the token, without the spaces around it."""
        part = self.masked[start:end]
        start += len(part) - len(part.lstrip())
        end = start + len(part.strip())
        return replace(self, text=self.text[start:end], masked=self.masked[start:end], start=self.start + start)

    def split(self, separator: str, limit: int = -1) -> list[Self]:
        tokens, start = [], 0
        for part in self.masked.split(separator, limit):
            tokens.append(self.cut(start, start + len(part)))
            start += len(part) + len(separator)
        return tokens

    def without(self, prefix: str) -> tuple[bool, Self]:
        return (True, self.cut(len(prefix))) if self.masked.startswith(prefix) else (False, self)

    @property
    def literal(self) -> str:
        if MASK not in self.masked:
            return self.text
        if not QUOTED.fullmatch(self.text):
            raise self.error("quotes go around a whole name or value; write a quote within them twice")
        return self.text[1:-1].replace(self.text[0] * 2, self.text[0])

    def error(self, problem: str) -> BadQuery:
        return BadQuery(problem, self.start + 1, self.term)


def split_terms(text: str, limit: int) -> list[Token]:
    """Splits a text at its commas outside quotes, into at most `limit` tokens."""
    check_text(text, MAX_TEXT_LENGTH)
    terms = [
        replace(token, term=token.text) for token in Token(text, _mask_quotes(text), 0, "").split(",") if token.text
    ]
    if len(terms) > limit:
        raise terms[limit].error(f"there are too many terms; write at most {limit}")
    return terms


def check_text(text: str, longest: int) -> None:
    """Refuses a text that is too long, or that a database could not take."""
    if len(text) > longest:
        raise BadQuery(f"this is too long; write at most {longest:,} characters", longest + 1)
    if unstorable := re.search("[\0\ud800-\udfff]", text):
        raise BadQuery(f"{unstorable[0]!a} is in no name or value; leave it out", unstorable.start() + 1)


def quoted(literal: str) -> str:
    """Returns a name or a value as a query has to spell it, in quotes if it needs them."""
    return literal if re.fullmatch(r"[\w/-]+", literal) else '"' + literal.replace('"', '""') + '"'


def shown(text: str) -> str:
    short = text if len(text) <= 60 else text[:57] + "..."
    return "`" + "".join(character if character.isprintable() else " " for character in short) + "`"


def _mask_quotes(text: str) -> str:
    masked = ""
    while opening := OPENING.search(text, len(masked)):
        start = opening.start(1)
        if not (quoted := QUOTED.match(text, start)):
            raise BadQuery(f"this quote is never closed; add a {opening[1]}", start + 1, text[start:])
        masked += text[len(masked) : start] + MASK * len(quoted[0])
    return masked + text[len(masked) :]
