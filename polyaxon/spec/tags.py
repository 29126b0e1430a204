"""Reads and writes a list of tags as one line: `baseline, "lr=0.1,bs=32"`. The browser's `fields.js` reads the same."""

import json
import re
from collections.abc import Iterable

ITEM = re.compile(r'\s*("(?:[^"\\\x00-\x1f]|\\["\\/bfnrt]|\\u[0-9a-fA-F]{4})*")\s*(?:,|\Z)|([^,]*)(?:,|\Z)')


def parse_tags(line: str) -> list[str]:
    """Splits a line at the commas that are outside double quotes."""
    tags = (json.loads(quoted) if quoted else plain.strip() for quoted, plain in ITEM.findall(line))
    return [tag for tag in tags if tag]


def format_tags(tags: Iterable[str]) -> str:
    """Joins tags with commas. One that would not be read back as it is becomes a JSON string."""
    return ", ".join(tag if _is_plain(tag) else json.dumps(tag, ensure_ascii=False) for tag in tags)


def _is_plain(tag: str) -> bool:
    return tag.isprintable() and tag == tag.strip() and "," not in tag and not tag.startswith('"')
