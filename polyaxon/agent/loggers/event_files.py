"""Follows a job's TensorBoard event files, and gives each value once, also if its file is copied or moved."""

from __future__ import annotations

import contextlib
import heapq
import os
import re
from collections.abc import Callable, Iterator, Mapping

from . import summaries
from .protobuf import MALFORMED
from .summaries import Value
from .tfrecords import FOOTER, HEADER, Records, length_in

NAME = re.compile(r"\.tfevents\.(?P<time>\d+)\.(?P<host>[^.]*).*?(?:\.(?P<pid>\d+)\.\d+(?:\.v2|[^.\d].*|\.\D.*)?)?\Z")
"""The name of an event file. tensorboardX and TensorFlow 1 leave the process out."""
HEAD = 1024
FILE_VERSION = b"brain.Event:"
TIME_SLACK = 60


class EventLog:
    """What one writer has written. It may lie at several paths."""

    def __init__(self, folder: str, offset: int = 0) -> None:
        self.folder, self.records = folder, Records(offset)
        self.plugins: dict[str, bytes] = {}
        self.is_damaged = self.is_foreign = False


class EventFiles:
    def __init__(self, started_at: float, warn: Callable[[str, str], None]) -> None:
        """Takes `warn`, which gets a path and the rest of a sentence about it."""
        self._started_at, self._warn = started_at, warn
        self._logs: dict[tuple[str, bytes], EventLog] = {}
        self._unfinished: dict[EventLog, tuple[int, str]] = {}

    def pass_over(self, path: str, size: int) -> None:
        """Notes a file that was there before the job began."""
        with contextlib.suppress(OSError):
            self._logs[_identity(path)] = EventLog(os.path.dirname(path), size)

    def read(self, changed: Mapping[str, int], *, final: bool) -> Iterator[tuple[str, Value]]:
        """Takes the sizes of the files that have changed. Yields the new values with their folders, by time."""
        due = {log: place for log, place in self._unfinished.items() if final or log.records.is_waiting}
        for path, size in sorted(changed.items()):
            with self._reporting(path):
                log = self._log_at(path, size)
                if log and size > log.records.offset and size >= due.get(log, (0, ""))[0]:
                    due[log] = size, path
        readers = [self._values(log, path, size, final) for log, (size, path) in due.items()]
        return heapq.merge(*readers, key=lambda found: found[1].time)

    def _log_at(self, path: str, size: int) -> EventLog | None:
        identity = _identity(path)
        if identity not in self._logs:
            log = self._logs[identity] = EventLog(os.path.dirname(path))
            log.is_foreign = self._is_foreign(path, identity[1])
        log = self._logs[identity]
        # Until it has its first value it has another identity, which is now out of date.
        for earlier in [other for other, place in self._unfinished.items() if place[1] == path and other is not log]:
            del self._unfinished[earlier]
        return None if log.is_foreign else log

    def _is_foreign(self, path: str, head: bytes) -> bool:
        """Says whether the job has only fetched the file, as with a pretrained model, and warns if so."""
        name, length = NAME.search(os.path.basename(path)), length_in(head[:HEADER])
        try:
            began_at = summaries.began_at(head[HEADER : HEADER + length]) if length else None
        except MALFORMED:
            return False
        if name and began_at and abs(int(name["time"]) - began_at) < TIME_SLACK < self._started_at - began_at:
            self._warn(path, "was written before this job began, so its values are not stored")
            return True
        return False

    def _values(self, log: EventLog, path: str, size: int, final: bool) -> Iterator[tuple[str, Value]]:
        def on_damage(offset: int) -> None:
            if not log.is_damaged:
                self._warn(path, f"is damaged at byte {offset:,}; the values before and after the damage are stored")
            log.is_damaged = True

        self._unfinished.pop(log, None)
        with self._reporting(path):
            for event in log.records.read(path, size, on_damage, final=final):
                try:
                    values = summaries.values_in(event, log.plugins)
                except MALFORMED:
                    on_damage(log.records.offset - HEADER - len(event) - FOOTER)
                    continue
                yield from ((log.folder, value) for value in values)
            if log.records.offset < size and not log.records.is_lost:
                self._unfinished[log] = size, path
                if final:
                    self._warn(path, f"breaks off within a record at byte {size:,}; the values before it are stored")

    @contextlib.contextmanager
    def _reporting(self, path: str) -> Iterator[None]:
        try:
            yield
        except FileNotFoundError:  # it is found again if it has moved
            pass
        except OSError as error:
            self._warn(path, f"cannot be read: {error.strerror}")


def _identity(path: str) -> tuple[str, bytes]:
    """Returns a file's name and how it begins, up to the time and the tag of its first value."""
    with open(path, "rb") as file:
        head = file.read(HEAD)
    end = 0
    for _ in range(2):
        length = length_in(head[end : end + HEADER])
        end += HEADER if length is None else HEADER + length + FOOTER
        if FILE_VERSION not in head[:end]:  # its writer begins with a value
            break
    return os.path.basename(path), head[:end]
