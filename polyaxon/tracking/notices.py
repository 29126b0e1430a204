"""Prints warnings to the user. It avoids `warnings`, which a script may have turned into exceptions."""

from __future__ import annotations

import contextlib
import sys

MAX_NOTICES = 100
_warned: set[str] = set()


def warn_once(words: str, topic: str = "") -> None:
    if (topic or words) not in _warned and len(_warned) < MAX_NOTICES:
        _warned.add(topic or words)
        with contextlib.suppress(Exception):  # closed, missing, or on the same full disk
            sys.stderr.write(f"polyaxon: {words}\n")
