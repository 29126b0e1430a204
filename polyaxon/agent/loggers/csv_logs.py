"""Follows the `metrics.csv` of Lightning's logger, which is appended to, and written anew for each new column."""

from __future__ import annotations

import codecs
import contextlib
import csv
import os
import re
import zlib
from array import array
from collections.abc import Callable, Iterator, Mapping
from typing import IO, NamedTuple

from .finding import HPARAMS

MAX_LINE = 1 << 20
MAX_EARLIER_BYTES = 4 << 20
"""The job's start waits for these to be read. Any others count only if it writes them anew."""
VERSION_FOLDER = re.compile(r"version_\d+")


class Row(NamedTuple):
    time: float
    """When the file was last written, since a row has no time; and a little after the row before, to keep the order."""
    step: int
    values: dict[str, float]


class CsvLog:
    """The rows that have been read of one logger. They are known by their checksums, which no new column changes."""

    def __init__(self, folder: str) -> None:
        self.folder, self.rows = folder, array("I")
        self.is_earlier = False
        """Whether the file was there before the job began."""


class _Position(NamedTuple):
    log: CsvLog
    rows_read: int
    header: bytes
    offset: int
    last_line: bytes


class CsvLogs:
    def __init__(self, started_at: float, warn: Callable[[str, str], None]) -> None:
        self._started_at, self._warn = started_at, warn
        self._logs: list[CsvLog] = []
        self._positions: dict[str, _Position] = {}
        self._torn: set[str] = set()
        self._last_time = 0.0

    def pass_over(self, earlier: Mapping[str, os.stat_result]) -> None:
        """Notes the newest of the files that were there before the job began, in case it adds to one or copies it."""
        room = MAX_EARLIER_BYTES
        for path in sorted(earlier, key=lambda path: -earlier[path].st_mtime):
            if earlier[path].st_size > room:
                continue
            room -= earlier[path].st_size
            with contextlib.suppress(OSError, csv.Error), open(path, "rb") as file:
                header = file.readline(MAX_LINE)
                if _is_lightnings(path, header):
                    log = CsvLog(os.path.dirname(path))
                    log.rows.extend(_checksum(cells) for _, cells in _rows(file, header))
                    log.is_earlier = True
                    self._logs.append(log)

    def read(self, changed: Mapping[str, os.stat_result], *, final: bool) -> Iterator[tuple[str, Row]]:
        """Yields the new rows with their folders. Known files come first, so that a copy is seen to be one."""
        for path in sorted(changed, key=lambda path: (path not in self._positions, changed[path].st_mtime, path)):
            facts = changed[path]
            if facts.st_mtime < min(self._started_at, facts.st_ctime - 5):  # it was copied here with its old time
                continue
            try:
                with open(path, "rb") as file:
                    yield from self._new_rows(path, file, facts.st_mtime)
            except FileNotFoundError:
                continue
            except (OSError, csv.Error) as error:
                self._warn(path, f"cannot be read: {getattr(error, 'strerror', error)}")
        for path in sorted(self._torn) if final else ():
            self._warn(path, "breaks off within a row; the rows before it are stored")

    def _new_rows(self, path: str, file: IO[bytes], time: float) -> Iterator[tuple[str, Row]]:
        header = file.readline(MAX_LINE)
        if not _is_lightnings(path, header):
            return
        position = self._positions.get(path)
        if position and position.header == header and _goes_on(file, position):
            log, count, last_line = position.log, position.rows_read, position.last_line
        else:
            log, count, last_line = self._log_in(path, file, header), 0, header
            file.seek(len(header))
        offset = file.tell()
        for last_line, cells in _rows(file, header):
            count, offset = count + 1, offset + len(last_line)
            if count > len(log.rows):
                log.rows.append(_checksum(cells))
                self._last_time = max(time, self._last_time + 1e-6)
                try:
                    yield log.folder, Row(self._last_time, _step(cells), _numbers(cells))
                except ValueError:
                    self._warn(path, "has a row that does not fit its header; the other rows are stored")
        self._positions[path] = _Position(log, count, header, offset, last_line)
        (self._torn.add if file.tell() > offset else self._torn.discard)(path)

    def _log_in(self, path: str, file: IO[bytes], header: bytes) -> CsvLog:
        """Returns the log of which the file is a new version or a copy, or else a new log."""
        file.seek(len(header))
        folder, rows = os.path.dirname(path), array("I", (_checksum(cells) for _, cells in _rows(file, header)))
        own = self._positions.get(path)
        if own and own.log.rows[: len(rows)] == rows[: len(own.log.rows)]:
            return own.log
        for log in self._logs:
            if log.rows[: len(rows)] == rows[: len(log.rows)] and _may_hold(log, folder, len(rows)):
                return log
        self._logs.append(CsvLog(folder))
        return self._logs[-1]


def _may_hold(log: CsvLog, folder: str, count: int) -> bool:
    """Says whether a file that begins as the log does is that log. A seeded script logs the same rows anew."""
    if not log.is_earlier:  # a row or two may agree by chance, as the learning rate does
        return min(count, len(log.rows)) > 2 or count == len(log.rows) > 0
    if log.folder == folder:
        return count > len(log.rows)
    return os.path.basename(log.folder) == os.path.basename(folder) and count == len(log.rows)


def _is_lightnings(path: str, header: bytes) -> bool:
    folder = os.path.dirname(path)
    is_in_place = VERSION_FOLDER.fullmatch(os.path.basename(folder)) or os.path.exists(f"{folder}/{HPARAMS}")
    return bool(is_in_place) and header.endswith(b"\n") and "step" in _cells(header)


def _goes_on(file: IO[bytes], position: _Position) -> bool:
    file.seek(position.offset - len(position.last_line))
    return file.read(len(position.last_line)) == position.last_line


def _rows(file: IO[bytes], header: bytes) -> Iterator[tuple[bytes, dict[str, str]]]:
    """Yields each whole line with its filled cells. A row of the wrong length has only a cell without a name."""
    names = _cells(header)
    for line in iter(lambda: file.readline(MAX_LINE), b""):
        if not line.endswith(b"\n"):
            return
        cells = _cells(line)
        is_fitting = len(cells) in (0, len(names))
        yield line, {name: cell for name, cell in zip(names, cells) if cell} if is_fitting else {"": cells[0]}


def _cells(line: bytes) -> list[str]:
    text = line.replace(codecs.BOM_UTF8, b"").replace(b"\0", b"?").decode(errors="replace")
    return next(csv.reader([text.rstrip("\r\n").replace("\r", "?")]), [])


def _checksum(cells: dict[str, str]) -> int:
    return zlib.crc32(ascii(sorted(cells.items())).encode())


def _step(cells: dict[str, str]) -> int:
    step = float(cells.get("step", "") if cells else 0)
    if not step.is_integer():
        raise ValueError
    return int(step)


def _numbers(cells: dict[str, str]) -> dict[str, float]:
    numbers = {}
    for name, cell in cells.items():
        with contextlib.suppress(ValueError):
            numbers[name] = float(cell)
    numbers.pop("step", None)
    return numbers
