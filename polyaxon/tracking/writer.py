"""Appends lines to this process's spool file; `agent.spool` reads them.

There is no buffer and no lock, so no signal, fork or sudden end can lose a line or leave a caller waiting.
"""

from __future__ import annotations

import contextlib
import errno
import fcntl
import json
import os
import time
from pathlib import Path

from .notices import warn_once

ROTATE_AT = 8 << 20
MAX_LINE_LENGTH = 4 << 20


class Writer:
    def __init__(self, folder: Path, preface: str = "") -> None:
        """The lines of `preface` are written with the first line, so that they alone do not begin a run."""
        self._folder = folder
        self._file: int | None = None
        self._size = 0
        self._is_torn = False
        self._preface, self._loss = preface, ""

    def write(self, line: str) -> None:
        if len(line) > MAX_LINE_LENGTH:
            return warn_once(f"one call logged over {MAX_LINE_LENGTH >> 20} MiB, which is left out")
        data = ("\n" * self._is_torn + self._preface + self._loss + line).encode()
        try:
            file = self._file
            if file is None or self._size >= ROTATE_AT:
                file = self._begin_file()
            written = os.write(file, data)
            self._size += written
            self._is_torn = written < len(data)
            if self._is_torn:
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
            self._preface = self._loss = ""
        except OSError as error:
            if error.errno == errno.EBADF:  # the script has closed every descriptor
                self._file = None
            warn_once(f"records are lost while {self._folder} cannot be written: {error.strerror}", "spool")
            self._loss = json.dumps({"warning": f"some of what it logged was lost: {error.strerror}"}) + "\n"
        return None

    def close(self) -> None:
        """Closes the file, as a forked child must. The next line begins a new one."""
        file, self._file = self._file, None
        if file is not None:
            with contextlib.suppress(OSError):
                os.close(file)

    def _begin_file(self) -> int:
        # The time puts a process's files in order. The rest keeps replicas and attempts from sharing a name.
        name = f"{time.time_ns():016x}-{os.urandom(8).hex()}"
        new = os.open(self._folder / name, os.O_WRONLY | os.O_CREAT | os.O_EXCL | os.O_APPEND, 0o644)
        with contextlib.suppress(OSError):
            os.fchmod(new, 0o644)  # whatever the umask: the helper may be another user
        with contextlib.suppress(OSError):
            fcntl.flock(new, fcntl.LOCK_EX)  # or the reader would remove it
        self._size, self._is_torn = 0, False
        if self._file is None:
            self._file = new
        else:  # the number stays valid for a thread that is about to write
            os.dup2(new, self._file, inheritable=False)
            os.close(new)
        return self._file
