"""Tells the user of trouble. Not through `warnings`, which a script may have turned into exceptions."""

from __future__ import annotations

import contextlib
import sys

MAX_NOTICES = 100
_said: set[str] = set()


def say_once(words: str, topic: str = "") -> None:
    if (topic or words) not in _said and len(_said) < MAX_NOTICES:
        _said.add(topic or words)
        with contextlib.suppress(Exception):  # closed, missing, or on the same full disk
            sys.stderr.write(f"polyaxon: {words}\n")
