"""File objects over bytes that come from elsewhere."""

import io
from collections.abc import Callable, Iterable
from typing import IO, Any


def as_file(blocks: Iterable[bytes]) -> IO[bytes]:
    filled = filter(None, blocks)
    return reading_from(lambda size: next(filled, b""))


def reading_from(read: Callable[[int], bytes], close: Callable[[], object] = lambda: None) -> IO[bytes]:
    """`read` is told how much is wanted. It may give more or less, but nothing only at the end."""
    return io.BufferedReader(_Raw(read, close))


class _Raw(io.RawIOBase):
    def __init__(self, read: Callable[[int], bytes], close: Callable[[], object]) -> None:
        self._read, self._close, self._rest = read, close, memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        self._rest = self._rest or memoryview(self._read(len(buffer)))
        size = min(len(buffer), len(self._rest))
        buffer[:size], self._rest = self._rest[:size], self._rest[size:]
        return size

    def close(self) -> None:
        self._close()
        super().close()
