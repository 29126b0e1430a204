"""Reads a growing file of TFRecords. Each is a length, its checksum, the data, and the data's checksum."""

from __future__ import annotations

import functools
import re
import struct
from collections.abc import Callable, Iterator

HEADER, FOOTER = 12, 4
BLOCK = 64 << 10
MAX_RECORD = 32 << 20
"""The largest record that is read, for the sake of the helper's memory. A larger one is a graph or a video."""
MAX_CHECKED = 16 << 10
"""The largest record whose data is checked. Python sums a few megabytes a second, and scalars are far smaller."""
MAY_BE_A_HEADER = re.compile(rb"(?=(?!\0{4})....\0{4})", re.DOTALL)


class Records:
    """A position in a file. It holds no descriptor, since a job may have thousands of files."""

    def __init__(self, offset: int = 0) -> None:
        self.offset = offset
        self.is_waiting = False
        """Whether it has stopped at damage. On a network disk that may be data which has not arrived yet."""
        self._is_lost = False

    def read(self, path: str, size: int, on_damage: Callable[[int], None], *, final: bool) -> Iterator[bytes]:
        """Yields the whole records up to `size`, and passes over damage that a second look confirms."""
        block, start = b"", self.offset
        while self.offset + HEADER <= size:
            if self.offset + HEADER > start + len(block):
                block, start = _read(path, self.offset, BLOCK), self.offset
                if len(block) < HEADER:
                    return
            at = self.offset - start
            length = length_in(block[at : at + HEADER])
            if length is None:
                if not (self._is_lost or self._confirm(on_damage, final)):
                    return
                found = MAY_BE_A_HEADER.search(block, at + 1)
                self.offset, self._is_lost = start + (found.start() if found else len(block) - 7), True
                continue
            end, self._is_lost = self.offset + HEADER + length + FOOTER, False
            if end > size:
                return
            if length > MAX_RECORD:
                self.offset = end
                continue
            if end > start + len(block):
                block, start, at = _read(path, self.offset, max(BLOCK, end - self.offset)), self.offset, 0
            data, footer = block[at + HEADER : at + HEADER + length], block[end - start - FOOTER : end - start]
            if length <= MAX_CHECKED and checksum(data) != footer:
                if not self._confirm(on_damage, final):
                    return
                # The record may be cut short with others after it, so its length cannot be trusted.
                self.offset, self._is_lost = self.offset + HEADER, True
                continue
            self.offset, self.is_waiting = end, False
            yield data

    @property
    def is_lost(self) -> bool:
        """Whether it has found no record since the last damage."""
        return self._is_lost

    def _confirm(self, on_damage: Callable[[int], None], final: bool) -> bool:
        is_confirmed = final or self.is_waiting
        self.is_waiting = not is_confirmed
        if is_confirmed:
            on_damage(self.offset)
        return is_confirmed


@functools.lru_cache(1024)
def length_in(header: bytes) -> int | None:
    """Returns a record's length, or None if these bytes are no header."""
    return int.from_bytes(header[:8], "little") if checksum(header[:8]) == header[8:] else None


def checksum(data: bytes) -> bytes:
    """Returns the CRC-32C, rotated and shifted as the format has it."""
    crc, table = 0xFFFFFFFF, _crc_table()
    for byte in data:
        crc = table[(crc ^ byte) & 0xFF] ^ (crc >> 8)
    crc ^= 0xFFFFFFFF
    return struct.pack("<I", (((crc >> 15) | (crc << 17)) + 0xA282EAD8) & 0xFFFFFFFF)


@functools.lru_cache(1)
def _crc_table() -> list[int]:
    table = list(range(256))
    for _ in range(8):
        table = [(crc >> 1) ^ (0x82F63B78 * (crc & 1)) for crc in table]
    return table


def _read(path: str, offset: int, size: int) -> bytes:
    with open(path, "rb") as file:
        file.seek(offset)
        return file.read(size)
