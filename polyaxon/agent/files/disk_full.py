"""Tells a full disk from other errors, and which disk it is."""

from __future__ import annotations

import contextlib
import errno
from collections.abc import Iterator
from pathlib import Path

DISK_FULL_ERRNOS = (errno.ENOSPC, errno.EDQUOT)


def disk_full_reason(error: BaseException | None, place: object = None) -> str | None:
    """Says which disk is full, or returns None for any other error. `place` is used if the error names no path."""
    if not (isinstance(error, OSError) and error.errno in DISK_FULL_ERRNOS):
        return None
    place = error.filename or place
    disk = f"the disk that holds {place}" if place else "a disk"
    return f"{disk} is full" if error.errno == errno.ENOSPC else f"the quota on {disk} is used up"


@contextlib.contextmanager
def writing_to(place: Path) -> Iterator[None]:
    """Adds `place` to a disk-full error that names no path, as that of a write to an open file does not."""
    try:
        yield
    except OSError as error:
        if error.errno in DISK_FULL_ERRNOS and not str(error.filename).startswith("/"):
            raise OSError(error.errno, error.strerror, str(place)) from error
        raise
