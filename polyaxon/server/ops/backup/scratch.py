"""Temporary folders that do not outlive a killed process. They hold a copy of the database, and so secrets."""

import fcntl
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from polyaxon.agent.files.tree import remove_tree
from polyaxon.agent.locks import is_held

LOCK = ".lock"
SECONDS_TO_LOCK = 60
"""A younger folder may be about to get its lock."""


@contextmanager
def scratch_folder(parent: Path, prefix: str) -> Iterator[Path]:
    """A process of its own removes the folder as soon as this one lets go or dies.

    What a power cut leaves goes with the next call for the same parent and prefix.
    """
    for folder in parent.glob(f"{prefix}*"):
        with suppress(OSError):
            if _is_abandoned(folder):
                remove_tree(folder)
    folder = Path(tempfile.mkdtemp(dir=parent, prefix=prefix))
    remover = ["/bin/sh", "-c", 'read -r _; command -p rm -rf -- "$0"', str(folder)]
    with subprocess.Popen(remover, stdin=subprocess.PIPE, start_new_session=True), (folder / LOCK).open("w") as lock:
        with suppress(OSError):  # where there are no locks, every folder counts as in use
            fcntl.flock(lock, fcntl.LOCK_EX)
        yield folder


def _is_abandoned(folder: Path) -> bool:
    if not folder.is_dir() or time.time() - folder.stat().st_mtime < SECONDS_TO_LOCK:
        return False
    with suppress(FileNotFoundError), (folder / LOCK).open() as lock:
        return not is_held(lock)
    return True
