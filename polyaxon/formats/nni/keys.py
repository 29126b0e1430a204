"""Reads the keys of one section. Keys ignore case and underscores, and problems name them as they were written."""

import re
from collections.abc import Mapping
from functools import cache
from typing import Any

from pydantic import RootModel

from polyaxon.formats.core.report import Cursor, did_you_mean, one_of
from polyaxon.formats.core.validation import validate
from polyaxon.spec.scalars import shown, typed

_PLACEHOLDER = re.compile(r"\{\w+\}|<[\w -]+>")


class KeyReader:
    def __init__(self, at: Cursor, is_v1: bool = False) -> None:
        self.at, self.is_v1 = at, is_v1
        self._known: list[str] = []
        if at.node.value is not None and not isinstance(at.node.value, dict):
            at.refuse(f"{shown(at.node.value)} is not a map; write indented `key: value` lines")

    def find(self, *spellings: str) -> Cursor:
        """Finds a key by any spelling. List the newest first and v1's last, which name a missing key."""
        self._known += spellings
        wanted = set(map(folded, spellings))
        found = [self.at / key for key in self.at.node.entries if folded(key) in wanted]
        first, *others = [at for at in found if at.is_written] or [self.at / spellings[-1 if self.is_v1 else 0]]
        for other in others:
            other.error(f"this is also given as {first.key}; keep one of them")
        return first

    def section(self, *spellings: str) -> "KeyReader":
        return KeyReader(self.find(*spellings), self.is_v1)

    def get(self, kind: Any, *spellings: str, default: Any = None) -> Any:
        found = value(kind, self.find(*spellings))
        return default if found is None else found

    def need(self, kind: Any, *spellings: str) -> Any:
        """Returns a required key's value, or reports its problem and returns None."""
        return value(kind, required(self.find(*spellings)))

    def ignore(self, reasons: Mapping[str, str]) -> None:
        for key, why in reasons.items():
            if _is_enabled(at := self.find(key)):
                at.warning(f"{at.key} has no effect: {why}")

    def refuse(self, reasons: Mapping[str, str]) -> None:
        for key, why in reasons.items():
            if _is_enabled(at := self.find(key)):
                at.refuse(f"{at.key} is not supported; {why}")

    def knows(self, key: str) -> bool:
        """Says whether the key has been looked up in this section."""
        return folded(key) in map(folded, self._known)

    def finish(self) -> None:
        for key in self.at.node.entries:
            if not self.knows(key):
                advice = did_you_mean(key, self._known) or f"the keys here are {one_of(dict.fromkeys(self._known))}"
                (self.at / key).error(f"unknown key; {advice}")


def folded(key: str) -> str:
    return key.lower().replace("_", "")


def required(at: Cursor) -> Cursor:
    if not at.is_written:
        at.refuse(f"missing or empty; give {at.key} a value")
    return at


def value(kind: Any, at: Cursor) -> Any:
    """Returns the value as that type, or None if it is absent or invalid."""
    if at.node.value is None:
        return None
    # YAML reads `{your_server}` as a map with one empty key.
    entries = at.node.entries
    is_braced = len(entries) == 1 and all(node.is_blank for node in entries.values())
    text = f"{{{next(iter(entries))}}}" if is_braced else at.node.value
    if isinstance(text, str) and _PLACEHOLDER.fullmatch(text):
        at.refuse(f"{text} is a placeholder; write your own {at.key} in its place")
    found = validate(_model(kind), at)
    return found.root if found and at.is_valid else None


@cache
def _model(kind: Any) -> type[RootModel[Any]]:
    return RootModel[kind]


def _is_enabled(at: Cursor) -> bool:
    return at.is_written and typed(at.node.plain()) is not False
