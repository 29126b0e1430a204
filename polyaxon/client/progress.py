"""Counts the bytes of a long transfer."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import IO

from polyaxon.storage.streams import as_file

BLOCK_SIZE = 1 << 20

Progress = Callable[[int, int], None]
"""A callback that is given the bytes done so far, and the total."""


def no_progress(done: int, total: int) -> None:
    pass


@dataclass
class ByteCounter:
    progress: Progress
    total: int
    done: int = 0

    def blocks(self, content: IO[bytes]) -> Iterator[bytes]:
        while block := content.read(BLOCK_SIZE):
            self.done += len(block)
            self.progress(self.done, self.total)
            yield block

    def reading(self, content: IO[bytes]) -> IO[bytes]:
        return as_file(self.blocks(content))
