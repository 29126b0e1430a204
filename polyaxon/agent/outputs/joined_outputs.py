"""Shows a pod's outputs and working folder as one folder, for a pod that sends its outputs to the server."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import IO

from ..files.folder import Entry, Folder
from .working_folder import IN_OUTPUTS, WorkingFolder, displaced_path, displacement_warnings

PREFIX = f"{IN_OUTPUTS}/"


class JoinedOutputs(Folder):
    """A pod's outputs as the server is to have them: with the kept files of its working folder under IN_OUTPUTS.

    They are saved as one, so a checkpoint that moves from one folder to the other is never missing from both.
    """

    def __init__(self, outputs: Folder, working: WorkingFolder) -> None:
        super().__init__(outputs.path)
        self._outputs, self._working = outputs, working
        self._kept: set[str] = set()
        self._displaced: dict[str, str] = {}
        """By the path that it has instead, each output that has a kept file's."""

    def entries(self, after: str = "") -> Iterator[Entry]:
        found = [entry._replace(path=PREFIX + entry.path) for entry in self._working.entries()]
        self._kept, self._displaced = {entry.path for entry in found}, {}
        own = list(self._outputs.entries())
        taken = {entry.path for entry in own}
        for entry in own:
            place = entry.path
            if self._clashes(place):
                place = displaced_path(place)
                while place in taken:  # by that of an earlier attempt
                    place += "~"
                self._displaced[place] = entry.path
            found.append(entry._replace(path=place))
        return (entry for entry in sorted(found) if entry.path > after)

    def entry(self, path: str) -> Entry:
        folder, there = self._source(path)
        if folder is self._outputs and path.startswith(PREFIX):
            with contextlib.suppress(FileNotFoundError):  # it is no longer kept, but has not been removed
                return self._working.entry(path[len(PREFIX) :])._replace(path=path)
        return folder.entry(there)._replace(path=path)

    def open(self, path: str, start: int = 0) -> tuple[Entry, IO[bytes]]:
        folder, there = self._source(path)
        entry, content = folder.open(there, start)
        return entry._replace(path=path), content

    def warnings(self) -> list[str]:
        found = self._working.warnings()
        self.entries()
        return found + displacement_warnings(list(self._displaced.values()))

    def _clashes(self, path: str) -> bool:
        if not f"{path}/".startswith(PREFIX):
            return False
        is_a_kept_folder = (self._working.path / path[len(PREFIX) :]).is_dir() and bool(self._kept)
        return is_a_kept_folder or not self._kept.isdisjoint([path, *map(str, PurePosixPath(path).parents)])

    def _source(self, path: str) -> tuple[Folder, str]:
        if path in self._kept:
            return self._working, path[len(PREFIX) :]
        return self._outputs, self._displaced.get(path, path)
