"""Holds a replica's removals back until the copy has its peers' new files too, since a checkpoint may be in shards.

Replicas tell each other how far they are through marks, which the server keeps. Times are those of the nodes' clocks.
"""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Mapping
from pathlib import PurePosixPath
from typing import Any, NamedTuple

from ..files.folder import Entry
from .removal_watch import RemovalWatch
from .saving import SyncPoint, batches

IDLE_MARK_EVERY = 30
MAX_REMOVALS = 20_000
"""Of those that a replica leaves to its peers when it ends."""

Json = Any


class Removal(NamedTuple):
    """It takes the files at or below `path` that are no newer than `before`, as it would on a shared disk."""

    path: str
    before: float
    noticed_at: float


class Mark(NamedTuple):
    saved_until: float
    """The copy has all that the replica had at this time."""
    removed_at: float
    """When it last noticed that it had removed something, or 0."""
    has_ended: bool
    removals: list[Removal]
    """Those of a replica that has ended, for the peers that end after it to make."""


def _is_due(noticed_at: float, job: str, marks: Mapping[str, Mark]) -> bool:
    """A peer that removes files too may have skipped a checkpoint, so then all must have saved one same moment."""
    until = {name: math.inf if mark.has_ended else mark.saved_until for name, mark in marks.items()}
    share_a_moment = max(mark.removed_at for mark in marks.values()) <= min(until.values())
    peers = [name for name in marks if name != job]
    return all(until[name] >= noticed_at and (share_a_moment or not marks[name].removed_at) for name in peers)


class GangRemovals:
    def __init__(
        self,
        job: str,
        replicas: int,
        exchange: Callable[[Json, bool], Json],
        remove: Callable[[str, list[Entry]], None],
        watch: RemovalWatch | None,
    ) -> None:
        """`exchange` stores a mark and, if asked, gives all by job. `remove` acts in the name of a job.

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
        confirmed = [removal for removal in held if sync.is_final or removal.noticed_at < sync.time]  # as in Saver
        for removal in self._make(self._job, confirmed, marks):
            self._own.pop(removal.path, None)
            self._watched.pop(removal.path, None)
        for job, peer in marks.items():
            if sync.is_final and job != self._job:
                self._make(job, [Removal(*fields) for fields in peer.removals], marks)

    def _hold(self, sync: SyncPoint) -> list[Removal]:
        """Gives all that waits. A path that is back is no longer to be removed."""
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
