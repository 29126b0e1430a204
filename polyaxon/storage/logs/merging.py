"""Reads several jobs' logs as one, in order of time and a page at a time, and labels their lines."""

import heapq
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from polyaxon.storage.logs import files
from polyaxon.storage.logs.records import Record

PAGE_BYTES = 1024 * 1024
FINISHED = -1
"""The offset of a log that is closed and has been read to its end. Its file is not opened again."""


@dataclass(frozen=True)
class Page:
    records: list[tuple[int, Record]]
    """The records, each with the position of its file in the list that was given."""
    offsets: list[int]
    is_full: bool


def read_page(paths: Sequence[Path], offsets: Sequence[int]) -> Page:
    """Reads the next page from the given offsets. Files beyond the end of `offsets` are read from their start."""
    offsets = [*offsets, *[0] * (len(paths) - len(offsets))]
    unfinished = [(source, path) for source, path in enumerate(paths) if offsets[source] != FINISHED]
    streams = (_tagged(source, files.forwards(path, offsets[source])) for source, path in unfinished)
    records, size = [], 0
    for _, source, end, record in heapq.merge(*streams):
        offsets[source] = end
        size += record.size
        if record.is_shown:
            records.append((source, record))
        if size >= PAGE_BYTES:
            break
    return Page(records, offsets, is_full=size >= PAGE_BYTES)


def tail_offsets(paths: Sequence[Path], count: int) -> list[int]:
    """Returns the offsets from which to read to get the last `count` records of all files."""
    offsets = [files.whole_size(path) for path in paths]
    streams = (_tagged(source, files.backwards(path)) for source, path in enumerate(paths))
    shown = (entry for entry in heapq.merge(*streams, reverse=True) if entry[3].is_shown)
    for _, source, start, _ in islice(shown, count):
        offsets[source] = start
    return offsets


class Labeller:
    """Puts each replica's name before its lines. It joins a long line's pieces, unless another replica interrupts."""

    def __init__(self) -> None:
        self._unfinished: str | None = None

    def render(self, job: str, attempt: int, text: str, *, continues: bool) -> str:
        label = f"[{job}] " if attempt == 1 else f"[{job} attempt {attempt}] "
        start = "" if self._unfinished == label else self.finish() + label
        self._unfinished = label if continues else None
        # A progress bar goes back to the start of the line, where it would overwrite the label.
        redrawn = (text if continues else text.removesuffix("\r")).replace("\r", "\r" + label)
        return start + redrawn + ("" if continues else "\n")

    def finish(self) -> str:
        unfinished, self._unfinished = self._unfinished, None
        return "\n" if unfinished else ""


def label_of(job: str, completion: int | None) -> str:
    return job if completion is None else f"{job} completion {completion}"


def _tagged(source: int, records: Iterable[tuple[int, Record]]) -> Iterator[tuple[bytes, int, int, Record]]:
    return ((record.stamp, source, offset, record) for offset, record in records)
