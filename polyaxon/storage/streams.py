"""Wraps sources of bytes as file objects, and copies files through them."""

import io
from collections.abc import Callable, Iterable
from typing import IO, Any

from polyaxon.agent.files import store
from polyaxon.agent.files.store import Store


def as_file(blocks: Iterable[bytes]) -> IO[bytes]:
    filled = filter(None, blocks)
    return reading_from(lambda size: next(filled, b""))


def reading_from(read: Callable[[int], bytes], close: Callable[[], object] = lambda: None) -> IO[bytes]:
    """Returns a file over `read`, which may return more or less than it is asked for, but nothing only at the end."""
    return io.BufferedReader(_Raw(read, close))


def copy_under_lease(source: Store, path: str, target: Store, confirm_lease: Callable[[], None]) -> None:
    """Copies a file, confirming the lease after each block, so that a late copy never overwrites a job's newer work."""
    confirm_lease()
    entry, content = store.read(source, path)

    def read(size: int) -> bytes:
        block = content.read(size)
        confirm_lease()
        return block

    with content:
        confirm_lease()
        store.overwrite(target, entry, reading_from(read))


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
