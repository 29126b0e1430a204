"""Locks and atomic writes, for files that several processes share."""

import fcntl
import os
import tempfile
from pathlib import Path
from typing import IO, Any

from polyaxon.agent.locks import is_held


def is_locked(path: Path) -> bool:
    try:
        with path.open() as file:
            return is_held(file)
    except FileNotFoundError:
        return False


def try_to_lock(file: IO[Any]) -> bool:
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def write_atomically(path: Path, text: str) -> None:
    """Replaces a file's content in one step, so that no reader sees a part. Only the owner may read the file."""
    descriptor, partial = tempfile.mkstemp(dir=path.parent, prefix=".")
    try:
        with os.fdopen(descriptor, "w") as file:
            file.write(text)
        Path(partial).replace(path)
    except OSError as error:
        Path(partial).unlink(missing_ok=True)
        raise OSError(error.errno, error.strerror, str(path)) from error
