"""Appends records to a job's spool, for code that cannot count on finding `polyaxon.tracking`."""

from __future__ import annotations

import contextlib
import fcntl
import json
import os
import time
from collections.abc import Iterable
from typing import IO, Any

ROTATE_AT = 8 << 20


class SpoolFile:
    """Makes its file with the first record, and holds a lock on it, which keeps the reader from removing it."""

    def __init__(self, folder: str) -> None:
        self._folder = folder
        self._file: IO[bytes] | None = None
        self._opened_by = 0
        self._loss = b""

    def write(self, records: Iterable[dict[str, Any]]) -> None:
        lines = "".join(json.dumps(record, separators=(",", ":")) + "\n" for record in records).encode()
        if not lines:
            return
        try:
            file = self._file
            if not file or self._opened_by != os.getpid() or file.tell() >= ROTATE_AT:
                file = self._file = self._open()
            rest = self._loss + lines
            while rest:
                rest = rest[file.write(rest) :]
            self._loss = b""
        except OSError as error:  # a full disk costs records, not the training
            warning = json.dumps({"warning": f"some of what it logged was lost: {error.strerror}"})
            self._loss = f"\n{warning}\n".encode()

    def close(self) -> None:
        if self._file:
            self._file.close()
        self._file = None

    def _open(self) -> IO[bytes]:
        """Begins a file. The last one closes when no thread is writing to it any more."""
        path = f"{self._folder}/{time.time_ns():016x}-{os.urandom(8).hex()}"
        file = open(path, "ab", buffering=0)  # noqa: SIM115
        with contextlib.suppress(OSError):
            os.fchmod(file.fileno(), 0o644)  # the reader may be another user
            fcntl.flock(file, fcntl.LOCK_EX)
        self._opened_by = os.getpid()
        return file
