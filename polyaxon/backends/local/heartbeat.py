"""A supervisor's heartbeat, which tells when its machine slept and when it was last alive.

The file's time is the last beat, and its content the earlier gaps. The supervisor keeps it, and not the server, since
a server can be down while its jobs run on.
"""

import contextlib
import json
import os
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from polyaxon.storage.files import write_atomically

FILE = "heartbeat"
EVERY = 1
MIN_PAUSE = 3
"""Seconds between two beats from which on the machine counts as asleep. A shorter gap may be a busy machine's."""


class Heartbeat(NamedTuple):
    last: float
    gaps: list[tuple[float, float]]

    def pauses(self, until: float) -> list[tuple[float, float]]:
        """Returns the gaps, with the one that is still open: the server may wake before the supervisor does."""
        return self.gaps + [(self.last, until)] * (until - self.last > MIN_PAUSE)


def start(folder: Path, on_waking: Callable[[], None]) -> None:
    """Beats from a thread, until the process ends."""
    with contextlib.suppress(OSError):  # on a full disk the job runs without one
        (folder / FILE).touch()
    threading.Thread(target=_beat, args=(folder / FILE, on_waking), daemon=True).start()


def read(folder: Path) -> Heartbeat | None:
    try:
        with (folder / FILE).open() as file:
            last, gaps = os.fstat(file.fileno()).st_mtime, []
            with contextlib.suppress(ValueError):  # it is empty until the first gap, and may be after a power cut
                gaps = [(start, end) for start, end in json.load(file)]
    except FileNotFoundError:
        return None
    return Heartbeat(last, gaps)


def _beat(path: Path, on_waking: Callable[[], None]) -> None:
    last, gaps, stored = time.time(), list[tuple[float, float]](), 0
    while True:
        time.sleep(EVERY)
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
