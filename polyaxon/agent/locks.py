"""Tells from a file's lock whether a process lives. Unlike a process id, a lock cannot go stale."""

from __future__ import annotations

import fcntl
from typing import IO, Any


def is_held(file: IO[Any]) -> bool:
    try:
        fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError:  # also where there are no locks, since "it lives" is the safe answer
        return True
    return False
