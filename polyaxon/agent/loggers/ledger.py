"""Records beside a shared CSV log which rows are stored, so that any replica may store the rest, and none twice."""

from __future__ import annotations

import contextlib
import fcntl
import hashlib
import os
from collections.abc import Sequence

from .csv_logs import Row

NAME = ".polyaxon-stored"
KEY_SIZE = 8


class Ledger:
    def __init__(self, experiment: int, attempt: int) -> None:
        self._attempt = experiment, attempt
        self._keys: dict[str, set[bytes]] = {}
        self._offsets: dict[str, int] = {}

    def unstored(self, folder: str, rows: Sequence[Row], *, take: bool) -> list[Row]:
        """Returns the rows that no replica has taken; all of them if the folder cannot hold a record."""
        try:
            descriptor = os.open(
                os.path.join(folder, NAME), os.O_RDWR | os.O_CREAT | os.O_APPEND | os.O_NOFOLLOW, 0o666
            )
            with open(descriptor, "r+b") as file:
                with contextlib.suppress(OSError):  # some volumes have no locks
                    fcntl.flock(file, fcntl.LOCK_EX)
                with contextlib.suppress(OSError):  # another role's helper may be another user
                    os.fchmod(descriptor, 0o666)
                known, offset = self._keys.setdefault(folder, set()), self._offsets.get(folder, 0)
                file.seek(min(offset, os.fstat(descriptor).st_size))
                news = file.read()
                known.update(news[at : at + KEY_SIZE] for at in range(0, len(news), KEY_SIZE))
                self._offsets[folder] = file.tell()
                left = [row for row in rows if self._key(row) not in known]
                if take:
                    file.write(b"".join(map(self._key, left)))
                return left
        except OSError:
            return list(rows)

    def _key(self, row: Row) -> bytes:
        return hashlib.sha256(ascii((self._attempt, row.step, sorted(row.values.items()))).encode()).digest()[:KEY_SIZE]
