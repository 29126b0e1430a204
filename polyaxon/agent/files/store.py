"""The interface that a folder and a bucket share, and helpers that work on either."""

from __future__ import annotations

import contextlib
import io
from collections.abc import Iterator
from typing import IO, TYPE_CHECKING

from .folder import Entry, Folder

if TYPE_CHECKING:
    from typing import Protocol
else:
    Protocol = object  # which Python 3.7 lacks


class Store(Protocol):
    """A tree of files. Paths are relative, with `/` between their parts. A missing one raises FileNotFoundError."""

    def below(self, prefix: str) -> Store: ...

    def entries(self, after: str = "") -> Iterator[Entry]:
        """Yields all files and links in order of path. A bucket's may lack their mode, link and own time."""

    def entry(self, path: str) -> Entry:
        """Returns the metadata of a file or a link, as it was stored. A link is not followed."""

    def open(self, path: str, start: int = 0) -> tuple[Entry, IO[bytes]]:
        """Returns a file's metadata, and its content from `start` on. Links are followed while they stay inside."""

    def put(self, entry: Entry, content: IO[bytes]) -> None:
        """Stores a file or a link atomically. Raises IsADirectoryError if a folder is in the way."""

    def remove(self, path: str) -> None: ...

    def clear(self) -> None: ...


def read(store: Store, path: str) -> tuple[Entry, IO[bytes]]:
    """Returns a file with its content, or a link without following it."""
    entry = store.entry(path)
    return store.open(path) if entry.link is None else (entry, io.BytesIO())


def overwrite(store: Store, entry: Entry, content: IO[bytes]) -> None:
    """Stores a file, and first removes any folder that has its path."""
    store.below(entry.path).clear()
    store.put(entry, content)


def copy(source: Store, path: str, target: Store) -> None:
    entry, content = read(source, path)
    with content:
        overwrite(target, entry, content)


def move(source: Store, path: str, target: Store) -> None:
    """Moves a file, without a copy if both stores are folders on one disk."""
    if isinstance(source, Folder) and isinstance(target, Folder):
        with contextlib.suppress(OSError):
            source.move(path, target)
            return
    copy(source, path, target)
    source.remove(path)


def has(store: Store, path: str, *, or_folder: bool = True) -> bool:
    try:
        return bool((or_folder and next(store.below(path).entries(), None)) or store.entry(path))
    except FileNotFoundError:
        return False


def no_newer(store: Store, path: str, time: float) -> list[str]:
    """Lists the files at or below `path` that were last written by then."""
    found = []
    for candidate in [f"{path}/{entry.path}" for entry in store.below(path).entries()] or [path]:
        with contextlib.suppress(FileNotFoundError):
            if store.entry(candidate).modified <= time:
                found.append(candidate)
    return found


def missing(source: Store, target: Store) -> list[str]:
    there = {entry.path for entry in target.entries()}
    return [entry.path for entry in source.entries() if entry.path not in there]
