"""Takes a working folder's files to an outputs folder that is on the same machine or mounted there, and back."""

from __future__ import annotations

import contextlib
import os
import shutil
from collections.abc import Callable
from pathlib import Path, PurePosixPath

from .folder import PARTIAL, Entry, Folder
from .room import writing_to
from .saving import Saver
from .working_folder import IN_OUTPUTS, WorkingFolder

SMALL = 16 << 20
"""A file below this size is copied back rather than linked: gzip and its kin refuse a file that has two names."""


class KeptFiles:
    """The files of the working folder, as they lie in the outputs."""

    def __init__(self, outputs: Path, *, is_master: bool = True) -> None:
        """Each pod has a working folder of its own. The master's files win over the others'."""
        self._outputs, self._is_master = outputs, is_master
        self._kept = Folder(outputs, IN_OUTPUTS)
        self._known: dict[str, Entry | None] = {}
        """How this replica last found or left each path in the outputs."""
        self._written: set[str] = set()
        self._late_removals: set[str] = set()
        self._may_link = False

    def entries(self) -> list[Entry]:
        return [entry for entry in self._kept.entries() if not entry.leads_out]

    def restore(self, folder: Path) -> set[str]:
        """Puts the files back into a working folder, and gives their paths."""
        for entry in self.entries():
            if _transfer(self._kept, entry, folder, entry.path, may_link=entry.size >= SMALL):
                self._known[entry.path] = entry
        return set(self._known)

    def saver(self, folder: WorkingFolder, saved: list[Entry]) -> Saver:
        return Saver(folder, lambda paths, removed: self._send(folder, paths, removed), saved)

    def save(self, saver: Saver, *, final: bool, may_link: bool = False) -> None:
        """With `may_link`, a file gets a second name, so that removing the working folder completes a move."""
        self._may_link = may_link
        saver.save(final=final)
        for path in filter(self._is_ours, self._late_removals if final else ()):
            self._kept.remove(path)

    def _send(self, folder: WorkingFolder, paths: list[str], removed: list[str]) -> None:
        for path in paths:
            try:
                entry = folder.entry(path)
            except FileNotFoundError:  # the job has removed it meanwhile
                continue
            self._store(folder, entry)
        for path in removed:
            self._remove(folder, path)

    def _store(self, folder: WorkingFolder, entry: Entry) -> None:
        path = entry.path
        self._late_removals.discard(path)
        self._outputs.mkdir(exist_ok=True)
        target = f"{IN_OUTPUTS}/{path}"
        if _transfer(folder, entry, self._outputs, target, self._may_link, lambda: self._is_ours(path)):
            self._known[path] = self._found(path)
            self._written.add(path)

    def _remove(self, folder: WorkingFolder, path: str) -> None:
        if self._is_master:
            self._kept.remove(path)
            # A folder that the master has removed takes the other replicas' shards with it.
            for parent in map(str, list(PurePosixPath(path).parents)[:-1]):
                if not os.path.lexists(folder.path / parent):
                    self._kept.below(parent).clear()
        elif path not in self._written:  # it may be the master's checkpoint, whose successor is not saved yet
            self._late_removals.add(path)
        elif self._is_ours(path):
            self._kept.remove(path)

    def _is_ours(self, path: str) -> bool:
        """Whether this replica may change the path: another has not written it since."""
        return self._is_master or self._found(path) in (None, self._known.get(path))

    def _found(self, path: str) -> Entry | None:
        try:
            return self._kept.entry(path)
        except FileNotFoundError:
            return None


def _transfer(
    source: Folder, entry: Entry, root: Path, path: str, may_link: bool, may_replace: Callable[[], bool] = lambda: True
) -> bool:
    """Gives the file a place under `root`, whole or not at all, and says whether it did."""
    origin, target = source.path / entry.path, root / path
    partial = target.with_name(PARTIAL + os.urandom(8).hex())
    if not may_replace():
        return False
    try:
        with writing_to(root):
            facts = origin.lstat()
            _make_parents(root, path, facts)
            _duplicate(origin, entry, partial, may_link)
            _give(partial, facts)
            if not may_replace():  # asked again, since a copy takes time
                return False
            if target.is_dir() and not target.is_symlink():
                Folder(target).clear()
            partial.replace(target)
    except (FileNotFoundError, NotADirectoryError):
        if os.path.lexists(origin):
            raise
        return False
    finally:
        with contextlib.suppress(FileNotFoundError, NotADirectoryError):
            partial.unlink()
    return True


def _duplicate(origin: Path, entry: Entry, copy: Path, may_link: bool) -> None:
    if entry.link is not None:
        copy.symlink_to(entry.link)
        os.utime(copy, (entry.modified, entry.modified), follow_symlinks=False)
        return
    if may_link:
        with contextlib.suppress(OSError):  # the two lie on different disks
            os.link(origin, copy)
            return
    if entry.size < SMALL:
        shutil.copy2(origin, copy)
    else:
        with origin.open("rb") as content:
            Folder(copy.parent).put(entry._replace(path=copy.name), content)


def _make_parents(root: Path, path: str, owner: os.stat_result) -> None:
    """A file or a link in the way is replaced, so nothing is written outside `root`."""
    for part in path.split("/")[:-1]:
        root = root / part
        if root.is_symlink() or root.is_file():
            root.unlink()
        with contextlib.suppress(FileExistsError):
            root.mkdir()
            _give(root, owner)


def _give(path: Path, owner: os.stat_result) -> None:
    """A pod's helper may be root, and what it saves is to be the job's user's as if the job had written it there."""
    if owner.st_uid != os.getuid():
        with contextlib.suppress(PermissionError):
            os.chown(path, owner.st_uid, owner.st_gid, follow_symlinks=False)
