"""Reads one job's log from either end, in constant memory. A record that is still being written is not seen."""

import os
from collections.abc import Iterator
from datetime import UTC, datetime
from itertools import islice, takewhile
from pathlib import Path

from polyaxon.storage.logs.records import END, MAX_TEXT_LENGTH, Record

BLOCK = 4 * MAX_TEXT_LENGTH
MAX_QUOTED_LINE_LENGTH = 1000
MAX_TAIL_SIZE = 4 * 1024 * 1024


def is_within_record(path: Path, offset: int) -> bool:
    """Says whether the offset cuts a record. One past the end does not, since this copy of the log may lag."""
    return offset > 0 and _read(path, offset - 1, 1) not in (b"\n", b"")


def record_start(path: Path, offset: int) -> int:
    """Returns the start of the record that the offset cuts, or else the offset."""
    start = max(0, offset - BLOCK)
    before = _read(path, start, offset - start)
    return start + before.rfind(b"\n") + 1 if len(before) == offset - start else offset


def forwards(path: Path, offset: int = 0) -> Iterator[tuple[int, Record]]:
    """Yields each record from `offset` on, with the offset of its end."""
    while lines := _read(path, offset, BLOCK).split(b"\n")[:-1]:
        for line in lines:
            offset += len(line) + 1
            yield offset, Record.parse(line)


def backwards(path: Path) -> Iterator[tuple[int, Record]]:
    """Yields each record from the last to the first, with the offset of its start."""
    end = whole_size(path)
    while end > 0:
        start = max(0, end - BLOCK)
        lines = _read(path, start, end - start).split(b"\n")[1 if start else 0 : -1]
        if not lines:
            return
        for line in reversed(lines):
            end -= len(line) + 1
            yield end, Record.parse(line)


def whole_size(path: Path) -> int:
    """Returns the offset after the last whole record."""
    start = max(0, path.stat().st_size - BLOCK) if path.exists() else 0
    return start + _read(path, start, BLOCK).rfind(b"\n") + 1


def is_closed(path: Path) -> bool:
    return any(record.flag == END for _, record in islice(backwards(path), 1))


def last_lines(path: Path, count: int) -> list[tuple[datetime, str]]:
    """Returns the end of a log as a terminal would show it, fit to be stored in the database."""
    first = whole_size(path) - MAX_TAIL_SIZE
    near_end = takewhile(lambda found: found[0] >= first, backwards(path))
    shown = (record for _, record in near_end if record.is_shown)
    return [(record.time, _as_shown(record.text)) for record in islice(shown, count)][::-1]


def last_written(folder: Path) -> datetime | None:
    times = [path.stat().st_mtime for path in folder.glob("*.log")]
    return datetime.fromtimestamp(max(times), UTC) if times else None


def _as_shown(text: bytes) -> str:
    redrawn_last = text.rstrip(b"\r").rpartition(b"\r")[2]
    return redrawn_last.decode(errors="replace").replace("\0", "\ufffd")[:MAX_QUOTED_LINE_LENGTH]


def _read(path: Path, offset: int, size: int) -> bytes:
    # No file is held open between blocks, since a merge may read thousands at once.
    try:
        with path.open("rb", buffering=0) as file:
            return os.pread(file.fileno(), size, offset)
    except FileNotFoundError:
        return b""
