"""Copies a database that is in use, replaces files atomically, and gives temporary folders that clean up."""

import fcntl
import os
import sqlite3
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from polyaxon.agent.files.tree import remove_tree
from polyaxon.agent.locks import is_held

BEFORE_UPGRADES = "before-upgrades"
KEPT = 3
LOCK = ".lock"
SECONDS_TO_LOCK = 60
"""The age below which a folder without a lock is kept, since it may be about to get one."""


def copy_database(database: Path, target: Path) -> None:
    """Copies a database as of one moment, while writers go on. Deleted rows' remains are left out."""
    target.touch(0o600)
    with closing(sqlite3.connect(f"{database.as_uri()}?mode=rw", uri=True, timeout=30)) as connection:
        connection.execute("VACUUM INTO ?", [str(target)])


def keep_before(migration: str, database: Path) -> Path:
    """Copies the database before a migration, under its name, so that repeated failures push no other copy out."""
    folder = database.parent / BEFORE_UPGRADES
    folder.mkdir(mode=0o700, exist_ok=True)
    with scratch_folder(folder, ".") as scratch:
        copy_database(database, partial := Path(scratch, "copy"))
        publish(partial, copy := folder / f"{migration}.sqlite3")
    for old in sorted(set(folder.glob("*.sqlite3")) - {copy}, key=lambda path: -path.stat().st_mtime)[KEPT - 1 :]:
        old.unlink()
    return copy


def publish(partial: Path, target: Path) -> None:
    """Replaces the target with the file. Even after a power cut it is whole: the old one or the new."""
    _sync(partial)
    partial.replace(target)
    _sync(target.parent)


@contextmanager
def scratch_folder(parent: Path, prefix: str) -> Iterator[Path]:
    """Gives a temporary folder for secrets, which a helper process removes as soon as this one lets go or dies.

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


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _is_abandoned(folder: Path) -> bool:
    if not folder.is_dir() or time.time() - folder.stat().st_mtime < SECONDS_TO_LOCK:
        return False
    with suppress(FileNotFoundError), (folder / LOCK).open() as lock:
        return not is_held(lock)
    return True
