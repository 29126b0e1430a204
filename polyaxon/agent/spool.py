"""Reads the files that `polyaxon.tracking` appends to, and passes their lines on."""

from __future__ import annotations

import contextlib
import os
import re
import time
from collections.abc import Callable
from pathlib import Path
from typing import IO

from .locks import is_held

EVERY = 1
BATCH_BYTES = 512 << 10
"""The size of one upload, below the 1 MB that a proxy allows by default."""
NEW_FOR = 3600
"""Seconds for which an empty file is left alone, since its writer may be about to lock it."""
STREAM = re.compile(r"[0-9a-f]+-[0-9a-f]+\Z")
ENVIRONMENT = re.compile(rb'(\{"(python|machine)":.*\n)*')


class Spool:
    def __init__(self, folder: Path, send: Callable[[bytes, str, int], None]) -> None:
        """Takes `send`, which gets whole lines, their file's name and their offset. The server skips repeats."""
        self._folder, self._send = folder, send
        self._sent: dict[str, int] = {}

    def ship(self) -> None:
        """Sends what is there now. After a failure, the next call goes on where this one stopped."""
        names = self._names()
        self._sent = {name: self._sent.get(name, 0) for name in names}
        for name in names:
            # Another reader may have finished it.
            with contextlib.suppress(FileNotFoundError), (self._folder / name).open("rb") as file:
                self._ship_file(name, file)

    def has_no_results(self) -> bool:
        """Says whether nothing waits but the records of the job's packages and machine."""
        for name in self._names():
            with contextlib.suppress(FileNotFoundError), (self._folder / name).open("rb") as file:
                if not ENVIRONMENT.fullmatch(file.read(BATCH_BYTES)) or file.read(1):
                    return False
        return True

    def _names(self) -> list[str]:
        try:
            return sorted(path.name for path in self._folder.iterdir() if STREAM.match(path.name))  # oldest first
        except FileNotFoundError:
            return []

    def _ship_file(self, name: str, file: IO[bytes]) -> None:
        facts = os.fstat(file.fileno())
        if not facts.st_size and time.time() - facts.st_mtime < NEW_FOR:
            return
        is_whole = not is_held(file)  # by its writer. Asked first: only then is the size final
        size = os.fstat(file.fileno()).st_size
        while self._sent[name] < size:
            file.seek(self._sent[name])
            block = file.read(BATCH_BYTES) + file.readline()
            lines = block[: block.rfind(b"\n") + 1]
            if not lines:
                break
            self._send(lines, name, self._sent[name])
            self._sent[name] += len(lines)
        if is_whole:
            (self._folder / name).unlink()
