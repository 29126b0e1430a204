"""Keeps a copy of an outputs folder up to date."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Iterator

from .folder import Entry, Folder
from .server import TooLarge
from .tar_limits import is_too_long, too_long

EVERY = 10
SETTLED_AFTER = 2
LONGEST_WAIT = 60
"""A file that is being written is left alone, since half a checkpoint would replace a whole one. Logs never settle."""
BATCH_BYTES = 64 << 20
BATCH_FILES = 500


class Saver:
    def __init__(
        self, folder: Folder, send: Callable[[list[str], list[str]], None], saved: list[Entry], *, as_tar: bool = True
    ) -> None:
        """`send` gets the paths to store and those to remove. A copy that is sent `as_tar` has a limit on paths."""
        self._folder, self._send, self._as_tar = folder, send, as_tar
        self._saved = {entry.path: entry for entry in saved}
        self._busy_since: dict[str, float] = {}
        self._refused_size, self._refusal = math.inf, ""

    def save(self, *, final: bool) -> None:
        """After a failure, the next call goes on where this one stopped. The final one names what is too large."""
        present = {entry.path: entry for entry in self._folder.entries() if not entry.leads_out}
        unfit = [present.pop(path).path for path in list(present) if self._as_tar and is_too_long(path)]
        changed = [entry for path, entry in present.items() if self._saved.get(path) != entry]
        due = [entry for entry in changed if final or self._is_due(entry)]
        new = {entry.path for entry in changed if entry.path not in self._saved}
        # Oldest first, and removals last: at any moment the copy holds a checkpoint, and no newer marker for it.
        for batch in _batches(sorted(due, key=lambda entry: entry.modified)):
            self._store(batch)
        too_large = [entry.path for entry in changed if entry.size >= self._refused_size]
        if too_large and final:
            others = f" and {len(too_large) - 1} more" if too_large[1:] else ""
            raise TooLarge(f"all was saved but {too_large[0]!a}{others}: {self._refusal}")
        if unfit and final:
            raise TooLarge(f"all was saved but {len(unfit):,} of its files: {too_long(unfit[0])}")
        if too_large or (new and new.isdisjoint(self._saved)):  # what replaces them is not there
            return
        for batch in _batches([Entry(path) for path in self._saved if path not in present]):
            self._send([], [entry.path for entry in batch])
            for entry in batch:
                del self._saved[entry.path]

    def _store(self, batch: list[Entry]) -> None:
        """Once a file is refused for its size, none as large is sent again."""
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

    def _is_due(self, entry: Entry) -> bool:
        if time.time() - entry.modified >= SETTLED_AFTER:
            return True
        return time.monotonic() - self._busy_since.setdefault(entry.path, time.monotonic()) >= LONGEST_WAIT


def _batches(entries: list[Entry]) -> Iterator[list[Entry]]:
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
