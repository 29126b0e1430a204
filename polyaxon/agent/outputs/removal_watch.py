"""Notes what a job removes, with inotify. Scans would miss a checkpoint that came and went between two of them."""

from __future__ import annotations

import contextlib
import ctypes
import os
import struct
import threading
import time
from collections import deque
from collections.abc import Iterator, Mapping
from pathlib import Path

from .working_folder import EXCLUDED_NAMES

MOVED_TO, CREATE, DELETE, IGNORED, IS_FOLDER = 0x80, 0x100, 0x200, 0x8000, 0x4000_0000
ONLY_FOLDERS, NO_LINKS = 0x100_0000, 0x200_0000
EVENT = struct.Struct("iIII")
MAX_WATCHES = 4000
"""The kernel's limit is for the whole node. Half of these are spared for folders that the job is yet to make."""
MAX_DEPTH = 8
MAX_NOTED = 10_000


class RemovalWatch:
    def __init__(self, roots: Mapping[str, Path]) -> None:
        """`roots` has each folder under the prefix that its files get in the copy."""
        self._roots = roots
        self._libc = ctypes.CDLL(None)
        self._descriptor = self._libc.inotify_init1(os.O_CLOEXEC)
        self._watched: dict[int, tuple[Path, str]] = {}
        self._noted: deque[tuple[str, float]] = deque(maxlen=MAX_NOTED)
        if self._descriptor >= 0:  # or else the node has none to spare, and peers' copies stay
            for prefix, root in roots.items():
                self._watch(root, prefix, MAX_WATCHES // 2)
            threading.Thread(target=self._listen, daemon=True).start()

    def take(self, until: float) -> Iterator[tuple[str, float]]:
        """Yields each path that was removed by then, with its time, once."""
        while self._noted and self._noted[0][1] <= until:
            yield self._noted.popleft()

    def is_back(self, path: str) -> bool:
        places = (root / path[len(prefix) :] for prefix, root in self._roots.items() if path.startswith(prefix))
        return any(map(os.path.lexists, places))

    def _watch(self, top: Path, prefix: str, limit: int) -> None:
        waiting = deque([(top, prefix)])
        while waiting and len(self._watched) < limit:
            folder, prefix = waiting.popleft()
            if prefix.count("/") > MAX_DEPTH or EXCLUDED_NAMES.fullmatch(folder.name):
                continue
            events = MOVED_TO | CREATE | DELETE | ONLY_FOLDERS | NO_LINKS
            number = self._libc.inotify_add_watch(self._descriptor, os.fsencode(folder), events)
            if number >= 0:
                self._watched[number] = folder, prefix  # one that has moved keeps its number
                with contextlib.suppress(OSError), os.scandir(folder) as found:
                    waiting += [(folder / it.name, f"{prefix}{it.name}/") for it in found if it.is_dir()]

    def _listen(self) -> None:
        while True:
            events = os.read(self._descriptor, 1 << 16)
            now, at = time.time(), 0
            while at < len(events):
                number, kind, _, length = EVENT.unpack_from(events, at)
                at += EVENT.size + length
                self._handle(number, kind, os.fsdecode(events[at - length : at].rstrip(b"\0")), now)

    def _handle(self, number: int, kind: int, name: str, now: float) -> None:
        if number not in self._watched:
            return
        folder, prefix = self._watched[number]
        if kind & IGNORED:
            del self._watched[number]
        elif kind & DELETE:
            self._noted.append((prefix + name, now))
        elif kind & IS_FOLDER:
            self._watch(folder / name, f"{prefix}{name}/", MAX_WATCHES)
