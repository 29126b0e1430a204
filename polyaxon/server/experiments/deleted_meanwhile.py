"""Explains the errors of a request whose row was deleted while it ran."""

import sqlite3

from django.db import IntegrityError
from django.http import Http404

from polyaxon.server.core.errors import Conflict
from polyaxon.server.experiments.models import Experiment, OutputsFolder

GONE = (Experiment.DoesNotExist, OutputsFolder.DoesNotExist)
JUST_DELETED = "The experiment has just been deleted."
POSTGRES_FOREIGN_KEY = "23503"


def as_refusal(error: Exception) -> Exception:
    """Returns the refusal that such an error stands for. Any other error is returned as it is."""
    if isinstance(error, GONE):
        return Http404(JUST_DELETED)
    if _broke_a_foreign_key(error):
        return Conflict("This request crossed with a deletion, so it was not carried out. Try it again.")
    return error


def _broke_a_foreign_key(error: Exception) -> bool:
    """Recognises a broken foreign key. These are checked at the commit, so the later of two requests fails."""
    return isinstance(error, IntegrityError) and (
        getattr(error.__cause__, "sqlite_errorcode", None) == sqlite3.SQLITE_CONSTRAINT_FOREIGNKEY
        or getattr(error.__cause__, "sqlstate", None) == POSTGRES_FOREIGN_KEY
    )
