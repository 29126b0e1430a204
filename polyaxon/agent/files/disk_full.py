"""Tells a full disk from other errors, and which disk it is."""

from __future__ import annotations

import contextlib
import errno
from collections.abc import Iterator
from pathlib import Path

DISK_FULL_ERRNOS = (errno.ENOSPC, errno.EDQUOT)


def disk_full_reason(error: BaseException | None, place: object = None) -> str | None:
    """A clause, if the error is that of a full disk. `place` stands in for a path that the error lacks."""
    if not (isinstance(error, OSError) and error.errno in DISK_FULL_ERRNOS):
        return None
    place = error.filename or place
    disk = f"the disk that holds {place}" if place else "a disk"
    return f"{disk} is full" if error.errno == errno.ENOSPC else f"the quota on {disk} is used up"


@contextlib.contextmanager
def writing_to(place: Path) -> Iterator[None]:
    """A write to an open file fails without saying where it lies."""
    try:
        yield
    except OSError as error:
        if error.errno in DISK_FULL_ERRNOS and not str(error.filename).startswith("/"):
            raise OSError(error.errno, error.strerror, str(place)) from error
        raise
