"""Folders, from a store that lists only files."""

from collections.abc import Iterator
from dataclasses import dataclass

from polyaxon.agent.files.store import Store

PAGE = 200
MAX_COUNTED = 200
PAST_ALL_NAMES = "\U0010ffff"


@dataclass
class Child:
    name: str
    is_folder: bool
    files: int = 0
    size: int = 0
    modified: float = 0

    @property
    def is_counted(self) -> bool:
        return self.files <= MAX_COUNTED

    @property
    def cursor(self) -> str:
        """Where a listing goes on after it."""
        return f"{self.name}/{PAST_ALL_NAMES}" if self.is_folder else self.name


def children(folder: Store, after: str = "") -> Iterator[Child]:
    """A large folder within it is stepped over, so that a million files in one do not slow the list."""
    entries, child = folder.entries(after), None
    while entry := next(entries, None):
        name, slash, _ = entry.path.partition("/")
        if not child or child.name != name:
            if child:
                yield child
            child = Child(name, is_folder=bool(slash), modified=entry.modified)
        child.files, child.size = child.files + 1, child.size + entry.size
        if child.files == MAX_COUNTED + 1:
            entries = folder.entries(child.cursor)
    if child:
        yield child
