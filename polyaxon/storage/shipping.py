"""Moves logs between a bucket and the working copies on this machine.

An attempt's folder in the bucket holds:

    begun                 without it the experiment was deleted, and nothing more may be stored
    JOB.growing/OFFSET    segments of a log that is still written, each of whole records
    JOB.log               the whole log, which replaces them
    JOB.pod.json          the last status of a pod that was taken away

A log has one writer, and a byte never changes its offset. So a working copy need only be extended.
"""

import contextlib
import io
import os
import threading
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO, NamedTuple

from polyaxon.agent.files import archive
from polyaxon.agent.files.disk_full import writing_to
from polyaxon.agent.files.folder import BLOCK, Entry, Folder
from polyaxon.agent.files.store import Store
from polyaxon.storage.logs import files
from polyaxon.storage.logs.records import END, Record
from polyaxon.storage.streams import as_file

BEGUN = "begun"
SEGMENT = 128 * 1024
"""The size below which a segment is written again with what follows, so that a slow log leaves few objects."""
COMPARED = 256
"""How many bytes are compared to tell two logs apart: enough for a record's time, or a good part of its text."""


class Segment(NamedTuple):
    name: str
    start: int
    end: int


@dataclass(frozen=True)
class ShippedLog:
    """What the bucket has of one log."""

    segments: list[Segment]
    is_whole: bool

    @classmethod
    def among(cls, listing: Iterable[Entry], log: Path) -> "ShippedLog":
        segments = []
        for entry in listing:
            folder, _, name = entry.path.partition("/")
            if entry.path == log.name:
                return cls([Segment(entry.path, 0, entry.size)], is_whole=True)
            if folder == _growing(log):
                segments.append(Segment(entry.path, int(name), int(name) + entry.size))
        return cls(segments, is_whole=False)

    @property
    def size(self) -> int:
        return self.segments[-1].end if self.segments else 0


def pull(store: Store, logs: Iterable[Path]) -> None:
    """Brings the working copies of one attempt's logs up to date. Any number of readers may at once."""
    if wanted := [log for log in logs if not (_complete_marker(log).exists() and log.exists())]:
        listing = list(store.entries())
        for log in wanted:
            try:
                _pull(store, ShippedLog.among(listing, log), log)
            except FileNotFoundError:  # the segments have just made way for the whole
                _pull(store, ShippedLog.among(store.entries(), log), log)


def pull_ending(store: Store, log: Path) -> Path:
    """Returns a file with a log's last records in the bucket. It ends with END only if the bucket has the whole log."""
    if files.is_closed(ending := log.with_suffix(".ending")):
        return ending
    shipped = ShippedLog.among(store.entries(), log)
    start, text = max(0, shipped.size - BLOCK), b""
    with contextlib.suppress(FileNotFoundError):  # as above; the monitor's wake-up follows
        text = b"".join(_blocks(store, shipped, start))
    lines = text.split(b"\n")[1 if start else 0 : -1]
    kept = [line + b"\n" for line in lines if shipped.is_whole or Record.parse(line).flag != END]
    Folder(log.parent).put(Entry(ending.name), io.BytesIO(b"".join(kept)))
    return ending


class LogShipper:
    """Uploads one log as it grows. Each step can be repeated, and raises FileNotFoundError after a deletion."""

    def __init__(self, store: Store, log: Path) -> None:
        self._store, self._log = store, log
        self._lock = threading.RLock()
        self._last: Segment | None = None
        self._is_whole = False

    @property
    def is_behind(self) -> bool:
        """Whether the working copy has more than was uploaded. It makes no call to the bucket."""
        return not self._is_whole and files.whole_size(self._log) > (self._last.end if self._last else 0)

    def take_over(self) -> Segment:
        """Fetches what an earlier writer has shipped, so that the working copy can be continued."""
        with self._lock:
            if not self._last:
                listing = list(self._store.entries())
                if not any(entry.path == BEGUN for entry in listing):
                    raise FileNotFoundError(BEGUN)
                shipped = ShippedLog.among(listing, self._log)
                self._log.parent.mkdir(parents=True, exist_ok=True)
                os.utime(self._log.parent)  # or it might be evicted before the log is begun
                _pull(self._store, shipped, self._log, as_writer=True)
                self._is_whole, self._last = shipped.is_whole, [Segment("", 0, 0), *shipped.segments][-1]
            return self._last

    def ship(self) -> None:
        with self._lock:
            last = self.take_over()
            if self.is_behind:
                start = last.start if last.end - last.start < SEGMENT else last.end
                self._last = self._put(f"{_growing(self._log)}/{start:016}", start)

    def finish(self) -> None:
        """Replaces the segments with the whole log, to which nothing may be added from now on."""
        with self._lock:
            last = self.take_over()
            if not self._is_whole:
                if files.whole_size(self._log) < last.end:  # the working copy was removed under us
                    pull(self._store, [self._log])
                self._put(self._log.name, 0)
                _complete_marker(self._log).touch()
                self._is_whole = True
            self._store.below(_growing(self._log)).clear()

    def _put(self, name: str, start: int) -> Segment:
        end = files.whole_size(self._log)
        self._log.parent.mkdir(parents=True, exist_ok=True)
        with self._log.open("a+b") as file:  # a job that could not start has left none
            file.seek(start)
            put_unless_deleted(self._store, Entry(name, end - start), as_file(archive.blocks(file, end - start, name)))
        return Segment(name, start, end)


def put_unless_deleted(store: Store, entry: Entry, content: IO[bytes]) -> None:
    """Stores an object, and removes it again if the experiment was deleted. A deletion removes BEGUN first."""
    store.put(entry, content)
    try:
        store.entry(BEGUN)
    except FileNotFoundError:
        store.clear()
        raise


def _pull(store: Store, shipped: ShippedLog, log: Path, *, as_writer: bool = False) -> None:
    size = log.stat().st_size if log.exists() else 0
    if not shipped.is_whole and (not shipped.size or (size >= shipped.size and not as_writer)):
        return
    if (shipped.is_whole and size > shipped.size) or not _agrees(store, shipped, log, min(size, shipped.size)):
        log.unlink(missing_ok=True)  # a writer was cut off here, and another went on from what had been shipped
    log.parent.mkdir(parents=True, exist_ok=True)
    # Not for appending: a reader that races with us writes the same bytes to the same place.
    with writing_to(log.parent), os.fdopen(os.open(log, os.O_WRONLY | os.O_CREAT, 0o666), "wb") as file:
        file.writelines(_blocks(store, shipped, file.seek(0, os.SEEK_END)))
    if shipped.is_whole:
        _complete_marker(log).touch()


def _agrees(store: Store, shipped: ShippedLog, log: Path, end: int) -> bool:
    if not end:
        return True
    start = max(0, end - COMPARED)
    with log.open("rb") as file:
        return os.pread(file.fileno(), end - start, start) == b"".join(_blocks(store, shipped, start, end))


def _blocks(store: Store, shipped: ShippedLog, start: int, end: int | None = None) -> Iterator[bytes]:
    for segment in shipped.segments:
        if (size := min(segment.end, end or segment.end) - start) > 0:
            with store.open(segment.name, start - segment.start)[1] as content:
                yield from archive.blocks(content, size, segment.name)
            start += size


def _growing(log: Path) -> str:
    """Returns the folder of a log's segments. It sorts before the whole log, so a listing finds one or the other."""
    return f"{log.stem}.growing"


def _complete_marker(log: Path) -> Path:
    """Returns the file that marks a working copy as whole, which spares a reader the bucket."""
    return log.with_suffix(".complete")
