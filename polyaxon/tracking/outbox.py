"""An external run's folder, which holds all that any later process needs to deliver the run."""

from __future__ import annotations

import contextlib
import fcntl
import json
import os
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ..agent.files.tree import remove_tree

MAX_TICK = 3
"""The most seconds that one tick adds to the running time. The rest of a longer gap was spent asleep or suspended."""


class Outbox:
    def __init__(self, home: Path, key: str) -> None:
        self.key, self.path = key, home / "tracking" / key
        self.spool, self.outputs = self.path / "spool", self.path / "outputs"
        self._lock: int | None = None

    @classmethod
    def at(cls, folder: Path) -> Outbox:
        """Returns the outbox in a folder that may have been copied from another machine's home."""
        outbox = cls(folder, os.urandom(16).hex())  # its name may have changed to one that another run has had
        outbox.path, outbox.spool, outbox.outputs = folder, folder / "spool", folder / "outputs"
        return outbox

    def make(self) -> None:
        for folder in (self.path.parent.parent, self.path, self.spool, self.outputs):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)

    def claim(self) -> bool:
        """Tries to take the lock that lets one process deliver the run. Its script holds it while it lives."""
        try:
            self._lock = os.open(self.path / "lock", os.O_RDWR | os.O_CREAT, 0o600)
            fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError:
            self.release()
            return False
        return True

    def release(self) -> None:
        lock, self._lock = self._lock, None
        if lock is not None:
            with contextlib.suppress(OSError):
                os.close(lock)

    def read(self, name: str) -> dict[str, Any]:
        try:
            return dict(json.loads((self.path / f"{name}.json").read_text()))
        except (OSError, ValueError, TypeError):
            return {}

    def write(self, name: str, facts: dict[str, Any]) -> None:
        draft = self.path / f".{name}-{os.getpid()}-{threading.get_ident()}"
        draft.write_text(json.dumps(facts))
        draft.replace(self.path / f"{name}.json")

    def tick(self) -> None:
        """Advances the run's running time. The script and its watchdog both call it."""
        now, before = time.time(), self.read("clock")
        seconds = before["seconds"] + min(max(0, now - before["at"]), MAX_TICK) if before else 0
        with contextlib.suppress(OSError):  # the disk is full
            self.write("clock", {"seconds": seconds, "at": now})

    def has_records(self) -> bool:
        """Whether the spool has a file. One stays until all of it is sent and its writer is gone."""
        try:
            return any(self.spool.iterdir())
        except OSError:
            return False

    def spooled_bytes(self) -> dict[str, int]:
        sizes = {}
        with contextlib.suppress(OSError):
            for path in self.spool.iterdir():
                with contextlib.suppress(FileNotFoundError):  # it has just been sent
                    sizes[path.name] = path.stat().st_size
        return sizes

    def remove(self) -> None:
        with contextlib.suppress(OSError):  # first, so that nobody delivers half a folder
            (self.path / "run.json").unlink()
        remove_tree(self.path)
        self.release()


def abandoned(home: Path, host: str) -> Iterator[Outbox]:
    """Yields this server's outboxes whose scripts are gone. Each is claimed until the next is asked for."""
    for path in sorted(home.glob("tracking/*/run.json")):
        outbox = Outbox(home, path.parent.name)
        if outbox.read("run").get("host") == host and outbox.claim():
            try:
                if outbox.read("run"):  # or another has just delivered it
                    yield outbox
            finally:
                outbox.release()
