"""The files through which a supervisor and the server talk about one job."""

import contextlib
import hashlib
import json
import os
import sys
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import psutil

from polyaxon.storage.files import is_locked, write_atomically

MARKER = "POLYAXON_JOB_FOLDER"
"""The variable by which a job's processes are found if their supervisor is killed."""
BEAT_EVERY = 1
MIN_PAUSE = 3
"""Seconds between two beats from which on the machine counts as asleep. A shorter gap may be a busy machine's."""


class JobFolder:
    def __init__(self, path: Path) -> None:
        self.path, self.lock, self.spool = path, path / "lock", path / "spool"

    def last_tracked(self) -> float | None:
        """Returns when the job last tracked something. The spool's own time covers a file that was just removed."""
        times = []
        for path in [*self.spool.glob("*"), self.spool]:
            with contextlib.suppress(FileNotFoundError):
                times.append(path.stat().st_mtime)
        return max(times, default=None)

    def is_supervised(self) -> bool:
        return is_locked(self.lock)

    def is_abandoned(self) -> bool:
        # Reading first keeps us off the lock while a supervisor is being started.
        return bool(self.read()) and not self.is_supervised() and "finished_at" not in self.read()

    def has_ended(self) -> bool:
        return "finished_at" in self.read() or self.is_abandoned()

    def read(self) -> dict[str, Any]:
        """Returns the state: `pid` and `started_at`; at the end also `exit_code`, `finished_at`, `stopped`, `error`."""
        try:
            facts: dict[str, Any] = json.loads((self.path / "state.json").read_text())
        except FileNotFoundError:
            return {}
        except ValueError:  # emptied by a power cut
            return {"started_at": self.path.stat().st_mtime}
        return facts

    def start_heartbeat(self, on_waking: Callable[[], None]) -> None:
        """Touches a file each second, from a thread, and lists in it the gaps in which the machine slept.

        The supervisor does this, and not the server, since a server can be down while its jobs run on.
        """
        with contextlib.suppress(OSError):  # on a full disk the job runs without one
            (self.path / "heartbeat").touch()
        threading.Thread(target=_beat, args=(self.path / "heartbeat", on_waking), daemon=True).start()

    def heartbeat(self, until: float) -> tuple[float, list[tuple[float, float]]]:
        """Returns the last beat and the gaps, with any that is still open: the server may wake first."""
        last, gaps = time.time(), []
        # The file is empty until the first gap, and may be after a power cut.
        with contextlib.suppress(FileNotFoundError, ValueError), (self.path / "heartbeat").open() as file:
            last = os.fstat(file.fileno()).st_mtime
            gaps = [(start, end) for start, end in json.load(file)]
        return last, gaps + [(last, until)] * (until - last > MIN_PAUSE)

    def warn(self, words: str) -> None:
        """Adds a warning to the history through the spool, which is read before the job's end is stored."""
        self.spool.mkdir(exist_ok=True)
        write_atomically(self.spool / f"{time.time_ns():016x}-{os.getpid():x}", json.dumps({"warning": words}) + "\n")

    def record(self, **facts: object) -> None:
        write_atomically(self.path / "state.json", json.dumps(self.read() | facts))


def mark_this_process(folder: str) -> None:
    """Marks the supervisor, and so all that it starts, so that they can be found if it is killed.

    A process can clear its variables and leave its session, and its id may pass to another. But it inherits its limits,
    and Linux does not enforce the one on file locks. So that limit holds a number that stands for the job's folder.
    """
    if sys.platform == "linux":
        process = psutil.Process()
        if process.rlimit(psutil.RLIMIT_LOCKS)[1] == psutil.RLIM_INFINITY:
            process.rlimit(psutil.RLIMIT_LOCKS, (_number(folder), psutil.RLIM_INFINITY))


def is_marked(process: psutil.Process, folder: str) -> bool:
    """Whether the process belongs to the job and is still alive."""
    if sys.platform == "linux" and process.rlimit(psutil.RLIMIT_LOCKS)[0] == _number(folder):
        return process.status() != psutil.STATUS_ZOMBIE
    return process.environ().get(MARKER) == folder


def _number(folder: str) -> int:
    return int.from_bytes(hashlib.sha256(os.fsencode(folder)).digest()[:7])


def _beat(path: Path, on_waking: Callable[[], None]) -> None:
    last, gaps, stored = time.time(), list[tuple[float, float]](), 0
    while True:
        time.sleep(BEAT_EVERY)
        before, last = last, time.time()
        if last - before > MIN_PAUSE:
            gaps.append((before, last))
        with contextlib.suppress(OSError):  # the disk is full; the next beat tries again
            if stored < len(gaps):
                write_atomically(path, json.dumps(gaps))
                stored = len(gaps)
                on_waking()
        with contextlib.suppress(OSError):  # the folder is being removed
            os.utime(path, (last, last))
