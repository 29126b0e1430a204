"""Copies of an SQLite database that is in use."""

import os
import sqlite3
from contextlib import closing
from pathlib import Path

from polyaxon.server.ops.backup.scratch import scratch_folder

BEFORE_UPGRADES = "before-upgrades"
KEPT = 3


def copy_database(database: Path, target: Path) -> None:
    """As of one moment, while writers go on. Deleted rows, which linger in the original's pages, are left out."""
    target.touch(0o600)
    with closing(sqlite3.connect(f"{database.as_uri()}?mode=rw", uri=True, timeout=30)) as connection:
        connection.execute("VACUUM INTO ?", [str(target)])


def keep_before(migration: str, database: Path) -> Path:
    """The name is the migration's, so one that fails at every start does not push the other copies out."""
    folder = database.parent / BEFORE_UPGRADES
    folder.mkdir(mode=0o700, exist_ok=True)
    with scratch_folder(folder, ".") as scratch:
        copy_database(database, partial := Path(scratch, "copy"))
        publish(partial, copy := folder / f"{migration}.sqlite3")
    for old in sorted(set(folder.glob("*.sqlite3")) - {copy}, key=lambda path: -path.stat().st_mtime)[KEPT - 1 :]:
        old.unlink()
    return copy


def publish(partial: Path, target: Path) -> None:
    """Even after a power cut, the target is whole: the old one or the new."""
    _sync(partial)
    partial.replace(target)
    _sync(target.parent)


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
