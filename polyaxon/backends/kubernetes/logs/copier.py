"""Turns kubelet's log stream into log records, exactly once, however often the stream starts again.

The stored log is its own bookmark: a new stream starts a little before the last stored record, and is skipped up to it.
"""

import re
from datetime import UTC, datetime, timedelta
from itertools import takewhile
from pathlib import Path

from polyaxon.storage.logs import files, records
from polyaxon.storage.logs.masking import Mask
from polyaxon.storage.logs.records import Record

GREETING = b"polyaxon: the log begins"
"""The first line that `launch.sh` prints."""
GAP = "lines may be missing here: Kubernetes rotated the log while it was not being read"
FILES_OVERLAP = 1
"""Seconds by which a new file's first lines can be older than the old one's last: the runtime writes to both."""
STAMPED = re.compile(rb"(\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d)\.(\d{9})(Z|[+-]\d\d:\d\d) ")


class LogCopy:
    """One pass over kubelet's stream. `follows_on` says that all before this stream's file is known to be stored."""

    def __init__(self, path: Path, *, follows_on: bool = False, hidden: frozenset[bytes] = frozenset()) -> None:
        stored = (record for _, record in files.backwards(path) if record.flag != records.NOTE)
        self._last_stamp = next((record.stamp for record in stored), b"")
        self._to_skip = bool(self._last_stamp) + sum(
            1 for _ in takewhile(lambda r: r.stamp == self._last_stamp, stored)
        )
        self._follows_on = follows_on
        self._mask = Mask(hidden)
        self._found_place = False
        self._skipping = True
        self._early: list[Record] | None = []
        self._stamp: bytes | None = None  # of the long line that is being read
        self._unfinished = b""

    @property
    def is_caught_up(self) -> bool:
        """Whether the stream, at its end, has joined the stored log without a gap. A new file may have no line yet."""
        return self._found_place or (self._follows_on and not self._error)

    @property
    def ends_in_mid_line(self) -> bool:
        return bool(self._unstamp(self._unfinished)[0])

    @property
    def since(self) -> str | None:
        return shifted(self._last_stamp, -2 * FILES_OVERLAP)[:19].decode() + "Z" if self._last_stamp else None

    def feed(self, chunk: bytes) -> list[Record]:
        *lines, self._unfinished = (self._unfinished + chunk).split(b"\n")
        batch: list[Record] = []
        for line in lines:
            stamp, text = self._unstamp(line)
            self._stamp = None
            if stamp:
                batch += records.split_line(stamp, text)
        if len(self._unfinished) > 2 * records.MAX_TEXT_LENGTH:
            self._stamp, text = self._unstamp(self._unfinished)
            pieces, self._unfinished = records.split_pieces(self._stamp, text)
            batch += pieces if self._stamp else []
        # Before the skipping, so that a value is seen also if it began in a piece that is stored.
        return self._new(self._mask.apply(batch))

    def finish(self, flag: bytes) -> list[Record]:
        """Returns the records that are left at the end of a file. `flag` says whether its last line goes on."""
        if self._error:
            raise ValueError(self._error)
        stamp, text = self._unstamp(self._unfinished)
        pieces, rest = records.split_pieces(stamp, text)
        batch = self._mask.apply([*pieces, Record(stamp, flag, rest)]) if stamp else []
        batch = self._new(batch + self._mask.release())
        return batch if self._found_place else self._begin([])

    @property
    def _error(self) -> str:
        """The error that kubelet has put at the end of the stream, if any."""
        stamp, text = self._unstamp(self._unfinished)
        return "" if stamp else text.decode(errors="replace")

    def _unstamp(self, line: bytes) -> tuple[bytes, bytes]:
        return unstamp(line) if self._stamp is None else (self._stamp, line)

    def _new(self, batch: list[Record]) -> list[Record]:
        if not self._skipping:
            return batch
        for position, record in enumerate(batch):
            if record.stamp < self._last_stamp:
                self._pass_over(record)
            elif record.stamp == self._last_stamp and self._to_skip:
                self._found_place, self._to_skip = True, self._to_skip - 1
            else:
                return self._begin(batch[position:])
        return []

    def _pass_over(self, record: Record) -> None:
        """Sets aside a record that is older than the stored log's end. If that end never shows, it is new after all."""
        if self._early is not None and (self._early or record.stamp > shifted(self._last_stamp, -FILES_OVERLAP)):
            self._early.append(record)
        else:
            self._early = None

    def _begin(self, batch: list[Record]) -> list[Record]:
        was_found, self._found_place, self._skipping = self._found_place, True, False
        if was_found:
            return batch
        batch = [*(self._early or []), *batch]
        if not self._last_stamp and batch and batch[0].text == GREETING:
            return [Record(batch[0].stamp, records.BEGIN), *batch[1:]]
        return batch if self._follows_on else [records.note(GAP, batch[0].stamp if batch else None), *batch]


def shifted(stamp: bytes, seconds: float) -> bytes:
    moment = datetime.fromisoformat(stamp.decode()) + timedelta(seconds=seconds)
    return f"{moment:%Y-%m-%dT%H:%M:%S.%f}000Z".encode()


def unstamp(line: bytes) -> tuple[bytes, bytes]:
    """Splits a line into its UTC time and its text. The time is empty for a line that began before the stream."""
    if not (match := STAMPED.match(line)):
        return b"", line
    if match[3] == b"Z":
        return line[: records.STAMP_SIZE], line[match.end() :]
    second = datetime.fromisoformat((match[1] + match[3]).decode()).astimezone(UTC)
    return b"%s.%sZ" % (second.isoformat()[:19].encode(), match[2]), line[match.end() :]
