"""Parses what runs are grouped by, and says which values of a param are one."""

import re
from collections.abc import Hashable, Iterable
from dataclasses import dataclass

from polyaxon.query.scanning import Token, quoted, split_terms

MAX_NAMES = 30
FAMILY = "params."
# A number with a zero to spare, such as 007 or 1.10, is a name or a version.
NUMBER = re.compile(r"-?(0|[1-9][0-9]{0,99})(?P<rest>(\.(0|[0-9]*[1-9]))?([eE][-+]?[0-9]{1,2})?)")
WORDS = {"true": "True", "false": "False"}


@dataclass(frozen=True)
class GroupBy:
    names: tuple[str, ...]
    """The params, by their dotted names. A map's name stands for all that is in it."""
    is_over: bool = False
    """The runs are grouped by every param that varies, but for these."""

    def covers(self, name: str) -> bool:
        return is_within(name, self.names)

    def __str__(self) -> str:
        names = (FAMILY * name.startswith(FAMILY) + name for name in self.names)  # the parser drops the first
        return ",".join("~" * self.is_over + ".".join(map(quoted, name.split("."))) for name in names)


def parse_group_by(text: str) -> GroupBy | None:
    """Parses `lr,optim.wd` or `~seed`, or raises BadQuery. An empty text gives None."""
    if not (tokens := split_terms(text, MAX_NAMES)):
        return None
    is_over, names = tokens[0].without("~")[0], []
    for token in tokens:
        is_negated, name = token.without("~")
        if is_negated and not is_over:
            raise token.error("write either the params to group by, or ~ and the params to group over")
        names.append(_name(name))
    return GroupBy(tuple(dict.fromkeys(names)), is_over)


def is_within(name: str, outer: Iterable[str]) -> bool:
    """Says whether a param is one of these, or lies within one of them."""
    return any(name == one or name.startswith(f"{one}.") for one in outer)


def value_key(text: str) -> Hashable:
    """Returns what the spellings of one value share, such as 1, 1.0 and "1": MLflow's client sends params as text."""
    if found := NUMBER.fullmatch(text):
        return float(text) if found["rest"] else int(text)
    return WORDS.get(text, text)


def _name(token: Token) -> str:
    if not (name := ".".join(key.literal for key in token.without(FAMILY)[1].split("."))):
        raise token.error("a name is missing; write a param's, such as lr or ~seed")
    return name
