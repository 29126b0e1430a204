"""A request finds a row, and another deletes it before the first has finished."""

import sqlite3

from django.db import IntegrityError

JUST_DELETED = "The experiment has just been deleted."
CROSSED = "This request crossed with a deletion, so it was not carried out. Try it again."

POSTGRES_FOREIGN_KEY = "23503"


def crossed_a_deletion(error: Exception) -> bool:
    """Foreign keys are checked at the commit, where whichever of the two comes second fails."""
    return isinstance(error, IntegrityError) and (
        getattr(error.__cause__, "sqlite_errorcode", None) == sqlite3.SQLITE_CONSTRAINT_FOREIGNKEY
        or getattr(error.__cause__, "sqlstate", None) == POSTGRES_FOREIGN_KEY
    )
