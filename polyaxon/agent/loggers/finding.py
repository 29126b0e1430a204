"""Finds the loggers' files in a folder that may hold very many others."""

from __future__ import annotations

import os
import time
from collections.abc import Collection
from typing import NamedTuple

from ..files.folder import PARTIAL
from ..outputs.working_folder import EXCLUDED_MARKERS, EXCLUDED_NAMES, MAX_DEPTH

EVENTS, CSV, HPARAMS = ".tfevents.", "metrics.csv", "hparams.yaml"
CLOCK_TICK = 2
"""Seconds within which two changes may give a folder the same time, on the coarsest disks."""


class _Listing(NamedTuple):
    version: tuple[int, int] | None
    folders: list[str]
    files: list[str]


class LogFinder:
    """Lists a folder again only if it has changed, so a search costs one `stat` a folder and none a file."""

    def __init__(self, root: str, skipped: Collection[str] = ()) -> None:
        self._root, self._skipped = root, {f"{root}/{name}" for name in skipped}
        self._listings: dict[str, _Listing] = {}

    def find(self) -> list[str]:
        """Returns the files' paths. It follows no link, since a linked folder may hold other runs' logs."""
        earlier, self._listings = self._listings, {}
        found: list[str] = []
        ahead = [(self._root, 0)]
        while ahead:
            folder, depth = ahead.pop()
            try:
                listing = self._listings[folder] = self._list(folder, earlier.get(folder))
            except OSError:  # it has been removed, or may not be read
                continue
            found += listing.files
            if depth < MAX_DEPTH:
                ahead += [(inner, depth + 1) for inner in listing.folders]
        return found

    def _list(self, folder: str, earlier: _Listing | None) -> _Listing:
        facts = os.stat(folder)
        version = facts.st_ino, facts.st_ctime_ns
        if earlier and earlier.version == version:
            return earlier
        listing = _Listing(version if time.time() - facts.st_ctime > CLOCK_TICK else None, [], [])
        with os.scandir(folder) as children:
            for child in children:
                name = child.name
                if name in EXCLUDED_MARKERS and folder != self._root:
                    return listing._replace(folders=[], files=[])
                if child.is_dir(follow_symlinks=False):
                    if not EXCLUDED_NAMES.fullmatch(name) and child.path not in self._skipped:
                        listing.folders.append(child.path)
                elif (EVENTS in name or name in (CSV, HPARAMS)) and _is_log(child):
                    listing.files.append(child.path)
        return listing


def _is_log(file: os.DirEntry[str]) -> bool:
    is_packed = file.name.endswith((".gz", ".zip", ".tar", ".tgz", ".bz2", ".xz", ".zst", ".lock", ".metadata"))
    return file.is_file(follow_symlinks=False) and not is_packed and not file.name.startswith((PARTIAL, "."))
