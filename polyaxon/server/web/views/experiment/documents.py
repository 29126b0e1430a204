"""Texts to show with line numbers."""

import re
from dataclasses import dataclass
from typing import Any

import yaml

MAX_LINES = 5000
MAX_CHARACTERS = 500_000
PARTS = re.compile(r"(?:(?P<key>[ -]*+\"?[\w./-]++\"?:)(?= |$))?(?P<rest>.*)")


@dataclass(frozen=True)
class Document:
    title: str
    text: str

    @property
    def lines(self) -> list[tuple[str, str, bool]]:
        """Each line's key, its rest, and whether it is a comment."""
        lines = self.text[:MAX_CHARACTERS].removesuffix("\n").split("\n")[:MAX_LINES]
        parts = filter(None, (PARTS.match(line.removesuffix("\r")) for line in lines))
        return [(found["key"] or "", found["rest"], found[0].lstrip().startswith("#")) for found in parts]

    @property
    def is_cut(self) -> bool:
        return len(self.text) > MAX_CHARACTERS or self.text.count("\n") > MAX_LINES


def as_yaml(content: Any) -> str:
    return yaml.dump(content, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=1000)


class _Dumper(yaml.SafeDumper):
    def represent_scalar(self, tag: str, value: Any, style: str | None = None) -> yaml.ScalarNode:
        return super().represent_scalar(tag, value, "|" if "\n" in value else style)
