"""Holds a replica's removals back until the copy has its peers' new files too, since a checkpoint may be in shards.

Replicas tell each other how far they are through marks, which the server keeps. Times are those of the nodes' clocks.
"""

from __future__ import annotations

import contextlib
import ctypes
import math
import os
import struct
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

from ..files.folder import Entry
from .saving import SyncPoint, batches, is_confirmed
from .working_folder import EXCLUDED_NAMES

IDLE_MARK_EVERY = 30
MAX_REMOVALS = 20_000
"""The most pending removals that a replica leaves to its peers when it ends."""

Json = Any
MOVED_TO, CREATE, DELETE, IGNORED, IS_FOLDER = 0x80, 0x100, 0x200, 0x8000, 0x4000_0000
ONLY_FOLDERS, NO_LINKS = 0x100_0000, 0x200_0000
EVENT = struct.Struct("iIII")
MAX_WATCHES = 4000
"""The most folders to watch, since the kernel's limit is for the whole node. Half are kept for folders made later."""
MAX_DEPTH = 8
MAX_NOTED = 10_000


class Removal(NamedTuple):
    """A pending removal of the files at or below `path` that are no newer than `before`, as on a shared disk."""

    path: str
    before: float
    noticed_at: float


class Mark(NamedTuple):
    saved_until: float
    """The time up to which all of the replica's files are saved."""
    removed_at: float
    """When the replica last noticed a removal, or 0."""
    has_ended: bool
    removals: list[Removal]
    """The pending removals of a replica that has ended, for the peers that end after it to make."""


class GangRemovals:
    def __init__(
        self,
        job: str,
        replicas: int,
        exchange: Callable[[Json, bool], Json],
        remove: Callable[[str, list[Entry]], None],
        watch: RemovalWatch | None,
    ) -> None:
        """Takes `exchange`, which stores a mark and on request returns every job's, and `remove`, which acts for a job.

        Rank 0 has a `watch`, since its removals take its peers' files too.
        """
        self._job, self._replicas, self._exchange, self._remove, self._watch = job, replicas, exchange, remove, watch
        self._own: dict[str, Removal] = {}
        self._watched: dict[str, Removal] = {}
        self._removed_at, self._marked_at = 0.0, -math.inf

    def on_sync(self, sync: SyncPoint) -> None:
        held = self._hold(sync)
        if not (held or sync.present or sync.is_final or time.monotonic() - self._marked_at >= IDLE_MARK_EVERY):
            return
        mark = Mark(sync.time, self._removed_at, sync.is_final, held[-MAX_REMOVALS:] if sync.is_final else [])
        answer = self._exchange(mark._asdict(), bool(held) or sync.is_final)
        self._marked_at = time.monotonic()
        if len(answer) < self._replicas:
            return
        marks = {job: Mark(**found) for job, found in answer.items()}
        confirmed = [removal for removal in held if is_confirmed(removal.noticed_at, sync.time, sync.is_final)]
        for removal in self._make(self._job, confirmed, marks):
            self._own.pop(removal.path, None)
            self._watched.pop(removal.path, None)
        for job, peer in marks.items():
            if sync.is_final and job != self._job:
                self._make(job, [Removal(*fields) for fields in peer.removals], marks)

    def _hold(self, sync: SyncPoint) -> list[Removal]:
        """Records new removals, and returns all that are pending. A path that is back is no longer removed."""
        self._own = {path: removal for path, removal in self._own.items() if path not in sync.present}
        for entry in sync.removed:
            self._own[entry.path] = Removal(entry.path, max(sync.time, entry.modified + 1), sync.time)
            self._removed_at = sync.time
        if self._watch:
            self._watched.update((path, Removal(path, at, sync.time)) for path, at in self._watch.take(sync.time))
            self._watched = {path: found for path, found in self._watched.items() if not self._watch.is_back(path)}
            self._watched = {path: found for path, found in self._watched.items() if not self._is_covered(path)}
        return [*self._own.values(), *(found for path, found in self._watched.items() if path not in self._own)]

    def _is_covered(self, path: str) -> bool:
        return any(str(parent) in self._watched for parent in PurePosixPath(path).parents)

    def _make(self, job: str, removals: list[Removal], marks: Mapping[str, Mark]) -> list[Removal]:
        verdicts = {at: _is_due(at, job, marks) for at in {removal.noticed_at for removal in removals}}
        due = [removal for removal in removals if verdicts[removal.noticed_at]]
        for batch in batches([Entry(removal.path, modified=removal.before) for removal in due]):
            self._remove(job, batch)
        return due


class RemovalWatch:
    def __init__(self, roots: Mapping[str, Path]) -> None:
        """Watches `roots` with inotify, since scans miss what comes and goes between them. Keys are path prefixes."""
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


def _is_due(noticed_at: float, job: str, marks: Mapping[str, Mark]) -> bool:
    """Whether every peer has saved its files as of the time at which a removal was noticed.

    A peer that removes files too may have skipped a checkpoint, so then all must have saved one same moment.
    """
    until = {name: math.inf if mark.has_ended else mark.saved_until for name, mark in marks.items()}
    share_a_moment = max(mark.removed_at for mark in marks.values()) <= min(until.values())
    peers = [name for name in marks if name != job]
    return all(until[name] >= noticed_at and (share_a_moment or not marks[name].removed_at) for name in peers)
