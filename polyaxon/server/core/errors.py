"""Why a request was not carried out, in a sentence for the user."""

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

SQLITE_NO_ROOM = (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR_SHMSIZE)
POSTGRES_NO_ROOM = "53100"


def what_is_full(error: BaseException | None) -> str | None:
    """A clause that names the place, if that is what the error means."""
    if not isinstance(error, DatabaseError):
        return disk_full_reason(error)
    if getattr(error.__cause__, "sqlite_errorcode", None) in SQLITE_NO_ROOM:
        return f"the disk that holds the database, in {Path(connection.settings_dict['NAME']).parent}, is full"
    if getattr(error.__cause__, "sqlstate", None) == POSTGRES_NO_ROOM:
        return "the disk of the PostgreSQL server is full"
    return None


def refusal_for(error: BaseException | None) -> str | None:
    """The same, for whoever sent the request."""
    clause = what_is_full(error)
    return clause and f"On the server, {clause}. Try again once there is room."


def making_room(write: Callable[[], Result], remove_files: Callable[[], None]) -> Result:
    """Files are removed after the database has noted why. If it has no room to note that, they go first."""
    try:
        return write()
    except DatabaseError as error:
        if not what_is_full(error):
            raise
    remove_files()
    return write()
