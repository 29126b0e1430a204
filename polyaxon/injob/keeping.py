"""Restores a pod's working folder before the command starts, and saves it while the command runs."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import IO

from .folder import Entry, Folder
from .kept_files import KeptFiles
from .saving import Saver
from .server import MAY_PASS, Failure
from .store import overwrite
from .working_folder import IN_OUTPUTS, WorkingFolder, fingerprints

PREFIX = f"{IN_OUTPUTS}/"


class Keeping:
    def __init__(self, path: Path, exclude: Sequence[str], on_volume: KeptFiles | None) -> None:
        """It is made once the code is unpacked. Without a volume, the files travel through the server."""
        self._folder = WorkingFolder(path, exclude, fingerprints(path))
        self._on_volume = on_volume

    def restore_from_volume(self) -> None:
        if self._on_volume:
            self._on_volume.restore(self._folder.path)

    def take(self, entry: Entry, content: IO[bytes]) -> bool:
        """Restores a file of the run's outputs if it belongs in the working folder, and says whether it does."""
        if entry.path.startswith(PREFIX):
            overwrite(Folder(self._folder.path), entry._replace(path=entry.path[len(PREFIX) :]), content)
        return entry.path.startswith(PREFIX)

    def delivery(
        self, send: Callable[[Folder, list[str], list[str]], None], warn: Callable[[list[str]], None]
    ) -> Callable[[bool], None]:
        """Gives the function that saves what has changed since now. It is told whether the command has ended."""
        restored, volume = list(self._folder.entries()), self._on_volume
        saver = (
            volume.saver(self._folder, restored) if volume else Saver(self._folder, partial(self._send, send), restored)
        )

        def deliver(final: bool) -> None:
            unsent = self._folder.warnings() if final else []
            if unsent:  # first, since they may explain a long wait; but a volume is written also without the server
                with contextlib.suppress(Failure, *MAY_PASS):
                    warn(unsent)
                    unsent = []
            if volume:
                volume.save(saver, final=final)
            else:
                saver.save(final=final)
            if unsent:
                warn(unsent)

        return deliver

    def _send(self, send: Callable[[Folder, list[str], list[str]], None], paths: list[str], removed: list[str]) -> None:
        send(_AsInOutputs(self._folder), [PREFIX + path for path in paths], [PREFIX + path for path in removed])


class _AsInOutputs(Folder):
    """Reads the working folder's files by the paths that they have among the outputs."""

    def __init__(self, folder: WorkingFolder) -> None:
        super().__init__(folder.path)
        self._folder = folder

    def entry(self, path: str) -> Entry:
        return self._folder.entry(path[len(PREFIX) :])._replace(path=path)

    def open(self, path: str, start: int = 0) -> tuple[Entry, IO[bytes]]:
        entry, content = self._folder.open(path[len(PREFIX) :], start)
        return entry._replace(path=path), content
