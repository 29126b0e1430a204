"""The log file's format. Each record is one line, `TIME FLAG TEXT`, with the text's bytes as the job wrote them.

TIME is UTC with nine decimals, so that it sorts as text. The local supervisor imports this, so it must stay light.
"""

import time
from collections.abc import Iterator
from datetime import datetime
from typing import NamedTuple

LINE = b"F"  # a whole line, or the last piece of one
PIECE = b"P"  # the line goes on in the next record
NOTE = b"N"  # the platform's own words
BEGIN = b"B"  # the job has started; not shown
END = b"E"  # nothing more will be added; not shown

MAX_TEXT_LENGTH = 16 * 1024
STAMP_SIZE = len("2000-01-01T00:00:00.000000000Z")


class Record(NamedTuple):
    stamp: bytes
    flag: bytes
    text: bytes = b""

    @classmethod
    def parse(cls, line: bytes) -> "Record":
        return cls(line[:STAMP_SIZE], line[STAMP_SIZE + 1 : STAMP_SIZE + 2], line[STAMP_SIZE + 3 :])

    def __bytes__(self) -> bytes:
        return b"%s %s %s\n" % self

    @property
    def size(self) -> int:
        return STAMP_SIZE + 4 + len(self.text)

    @property
    def is_shown(self) -> bool:
        return self.flag not in (BEGIN, END)

    @property
    def time(self) -> datetime:
        return datetime.fromisoformat(self.stamp.decode())


def stamp_now() -> bytes:
    seconds, nanoseconds = divmod(time.time_ns(), 10**9)
    return b"%s.%09dZ" % (time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(seconds)).encode(), nanoseconds)


def note(text: str, stamp: bytes | None = None) -> Record:
    return Record(stamp or stamp_now(), NOTE, f"polyaxon: {' '.join(text.split())}".encode()[:MAX_TEXT_LENGTH])


def split_line(stamp: bytes, text: bytes) -> Iterator[Record]:
    pieces, rest = split_pieces(stamp, text)
    yield from pieces
    yield Record(stamp, LINE, rest)


def split_pieces(stamp: bytes, text: bytes) -> tuple[list[Record], bytes]:
    """Cuts full pieces off a long line. The cuts depend on the text alone, so a line read twice is cut alike."""
    pieces, start = [], 0
    while len(text) - start > MAX_TEXT_LENGTH:
        piece = whole_characters(text[start : start + MAX_TEXT_LENGTH])
        pieces.append(Record(stamp, PIECE, piece))
        start += len(piece)
    return pieces, text[start:]


def whole_characters(text: bytes) -> bytes:
    """Leaves out an unfinished UTF-8 sequence at the end."""
    for back, byte in enumerate(reversed(text[-3:]), start=1):
        if byte >= 0xC0:
            needed = 2 if byte < 0xE0 else 3 if byte < 0xF0 else 4
            return text[:-back] if back < needed else text
        if byte < 0x80:
            break
    return text
