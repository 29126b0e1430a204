"""Keeps a copy of an outputs folder up to date."""

from __future__ import annotations

import math
import posixpath
import time
from collections.abc import Callable, Collection, Iterable, Iterator
from typing import NamedTuple

from ..files.archive import is_too_long, too_long
from ..files.folder import Entry, Folder
from ..server import TooLarge

EVERY = 10
SETTLED_AFTER = 2
MAX_WAIT = 60
"""Seconds after which a file that is still being written is saved anyway, since a log never settles.

Until then it is left alone, since half a checkpoint would replace a whole one.
"""
LOGGED_MEDIA = "logged-media/"
"""The folder of `polyaxon.tracking`'s media. Its files are whole once they are there, so they hold nothing back."""
BATCH_BYTES = 64 << 20
BATCH_FILES = 500
OPEN_SCANS = 10


class Scan(NamedTuple):
    """How the folder differed from the copy at one moment."""

    time: float
    unsent: set[str]
    removed: set[str]


class SyncPoint(NamedTuple):
    """A moment, `time`, of which the copy has every file that the folder then had."""

    time: float
    removed: list[Entry]
    """What the copy has, and the folder no longer had by then."""
    present: Collection[str]
    """The paths that the folder has now."""
    is_final: bool


class Saver:
    """Sends a folder's changes to its copy. A removal waits for the newer files, so no checkpoint is lost."""

    def __init__(
        self,
        folder: Folder,
        send: Callable[[list[str], list[str]], None],
        saved: list[Entry],
        *,
        as_tar: bool = True,
        on_sync: Callable[[SyncPoint], None] | None = None,
    ) -> None:
        """Takes `send`, which gets the paths to store and those to remove, unless `on_sync` takes the removals over.

        A copy that is sent `as_tar` has a limit on paths.
        """
        self._folder, self._send, self._as_tar, self._on_sync = folder, send, as_tar, on_sync
        self._saved = {entry.path: entry for entry in saved}
        self._scans: list[Scan] = []
        self._busy_since: dict[str, float] = {}
        self._logs: set[str] = set()
        self._missing_since: dict[str, float] = {}
        self._refused_size, self._refusal = math.inf, ""

    def save(self, *, final: bool) -> None:
        """Saves what has changed, and resumes after a failure. The final call raises TooLarge for what did not fit."""
        scanned_at = time.time()
        present = {entry.path: entry for entry in self._folder.entries() if not entry.leads_out}
        unfit = [present.pop(path).path for path in list(present) if self._as_tar and is_too_long(path)]
        changed = [entry for path, entry in present.items() if self._saved.get(path) != entry]
        unsent = {entry.path for entry in changed}
        self._busy_since = {path: since for path, since in self._busy_since.items() if path in unsent}
        # A scan can no longer be completed once a file of it has gone unsent.
        earlier = [scan for scan in self._scans[-OPEN_SCANS:] if scan.unsent <= present.keys() and not final]
        self._scans = [scan._replace(unsent=scan.unsent & unsent) for scan in earlier]
        # A file that is merely no longer listed, as under a working folder's limits, stays in the copy.
        gone = {path for path in self._saved.keys() - present.keys() if not self._is_still_there(path)}
        self._missing_since = {path: self._missing_since.get(path, scanned_at) for path in gone}
        if not self._on_sync:  # which confirms them itself
            gone = {path for path in gone if is_confirmed(self._missing_since[path], scanned_at, final)}
        self._scans.append(Scan(scanned_at, unsent, gone))

        # Oldest first, so that no marker arrives before its checkpoint.
        for batch in batches(sorted(changed if final else self._due(changed), key=lambda entry: entry.modified)):
            self._store(batch)
        too_large = [entry.path for entry in changed if entry.size >= self._refused_size]
        if too_large and final:
            others = f" and {len(too_large) - 1} more" if too_large[1:] else ""
            raise TooLarge(f"all was saved but {too_large[0]!a}{others}: {self._refusal}")
        if unfit and final:
            raise TooLarge(f"all was saved but {len(unfit):,} of its files: {too_long(unfit[0])}")
        self._pass_on_removals(present, final)

    def _pass_on_removals(self, present: Collection[str], final: bool) -> None:
        complete = [scan for scan in self._scans if not scan.unsent]
        if not complete:
            return
        scan = complete[-1]
        removed = [entry for path, entry in self._saved.items() if path in scan.removed and path not in present]
        if self._on_sync:
            self._on_sync(SyncPoint(scan.time, removed, present, final))
        for batch in batches([Entry(entry.path) for entry in removed]):
            if not self._on_sync:
                self._send([], [entry.path for entry in batch])
            for entry in batch:
                del self._saved[entry.path]
        self._scans = [later for later in self._scans if later.time > scan.time]

    def _store(self, batch: list[Entry]) -> None:
        """Sends a batch, halving it while it is too large. Once a file is refused, none as large is sent again."""
        batch = [entry for entry in batch if entry.size < self._refused_size]
        if not batch:
            return
        try:
            self._send([entry.path for entry in batch], [])
        except TooLarge as error:
            if len(batch) == 1:
                self._refused_size, self._refusal = batch[0].size, str(error)
            else:
                self._store(batch[: len(batch) // 2])
                self._store(batch[len(batch) // 2 :])
            return
        for entry in batch:
            self._saved[entry.path] = entry
            self._busy_since.pop(entry.path, None)
            if self._is_still_there(entry.path):  # or `send` may have passed over it
                for scan in self._scans:
                    scan.unsent.discard(entry.path)

    def _is_still_there(self, path: str) -> bool:
        try:
            return not self._folder.entry(path).leads_out
        except FileNotFoundError:
            return False

    def _due(self, changed: list[Entry]) -> list[Entry]:
        """Returns the changed files that may be sent now.

        A file that is being written holds back those beside and above it, and all of a new folder that it is in.
        Otherwise the copy would mix two checkpoints, or show half of one. A log does that only until its first save.
        """
        now = time.time()
        recent = (entry.path for entry in changed if now - entry.modified < SETTLED_AFTER)
        busy = {path for path in recent if not path.startswith(LOGGED_MEDIA)}
        around = _folders_of(busy - self._logs)
        new = around - _folders_of(self._saved) - {""} if around else set()
        held = {it.path for it in changed if posixpath.dirname(it.path) in around or new & _folders_of([it.path])}
        due = [it for it in changed if (it.path not in busy and it.path not in held) or self._has_waited_long(it.path)]
        self._logs |= busy.intersection(entry.path for entry in due)
        return due

    def _has_waited_long(self, path: str) -> bool:
        return time.monotonic() - self._busy_since.setdefault(path, time.monotonic()) >= MAX_WAIT


def is_confirmed(noticed_at: float, scanned_at: float, final: bool) -> bool:
    """Whether a removal has shown in two scans. A job may remove its checkpoint just before it writes the next."""
    return final or noticed_at < scanned_at


def batches(entries: list[Entry]) -> Iterator[list[Entry]]:
    batch: list[Entry] = []
    size = 0
    for entry in entries:
        if batch and (size + entry.size > BATCH_BYTES or len(batch) == BATCH_FILES):
            yield batch
            batch, size = [], 0
        batch.append(entry)
        size += entry.size
    if batch:
        yield batch


def _folders_of(paths: Iterable[str]) -> set[str]:
    found: set[str] = set()
    for path in paths:
        while path and posixpath.dirname(path) not in found:
            path = posixpath.dirname(path)
            found.add(path)
    return found
