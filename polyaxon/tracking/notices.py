"""Prints warnings to the user. It avoids `warnings`, which a script may have turned into exceptions."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Mapping

MAX_NOTICES = 100
_warned: set[str] = set()


def warn_once(words: str, topic: str = "") -> None:
    if (topic or words) not in _warned and len(_warned) < MAX_NOTICES:
        _warned.add(topic or words)
        with contextlib.suppress(Exception):  # closed, missing, or on the same full disk
            sys.stderr.write(f"polyaxon: {words}\n")


def warn_ignored(call: str, options: Mapping[str, object], *harmless: str) -> None:
    """Names the keywords that a call takes only so as not to end a script for Polyaxon 2. One may be misspelt."""
    for name, value in options.items():
        if value is not None and name not in harmless:
            warn_once(f"{call} ignores `{name}`")
