"""The errors that refuse a request with a sentence for the user, and the handling of a full disk."""

import sqlite3
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from django.db import DatabaseError, connection

from polyaxon.agent.files.disk_full import disk_full_reason


class Refused(Exception):
    """The request is wrong in itself."""


class Conflict(Refused):
    """The request does not fit the present state of things."""


Result = TypeVar("Result")

SQLITE_DISK_FULL = (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR_SHMSIZE)
POSTGRES_DISK_FULL = "53100"


def disk_full_cause(error: BaseException | None) -> str | None:
    """Returns a clause that names the full disk, or None if the error has another cause."""
    if not isinstance(error, DatabaseError):
        return disk_full_reason(error)
    if getattr(error.__cause__, "sqlite_errorcode", None) in SQLITE_DISK_FULL:
        return f"the disk that holds the database, in {Path(connection.settings_dict['NAME']).parent}, is full"
    if getattr(error.__cause__, "sqlstate", None) == POSTGRES_DISK_FULL:
        return "the disk of the PostgreSQL server is full"
    return None


def disk_full_message(error: BaseException | None) -> str | None:
    """Returns the sentence for a request that failed on a full disk, or None if the error has another cause."""
    clause = disk_full_cause(error)
    return clause and f"On the server, {clause}. Try again once there is room."


def retry_when_full(write: Callable[[], Result], remove_files: Callable[[], None]) -> Result:
    """Calls `write`. If the database's disk is full, it removes the files to make room, and writes again."""
    try:
        return write()
    except DatabaseError as error:
        if not disk_full_cause(error):
            raise
    remove_files()
    return write()
