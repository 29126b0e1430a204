"""Copies a working folder's files to an outputs folder that is on the same machine or mounted there, and back."""

from __future__ import annotations

import contextlib
import os
import shutil
from collections.abc import Callable
from functools import partial
from pathlib import Path, PurePosixPath

from ..files.disk_full import writing_to
from ..files.folder import PARTIAL, Entry, Folder, copy_owner, make_parents
from .saving import Saver, SyncPoint
from .working_folder import IN_OUTPUTS, WorkingFolder, displaced_path, displacement_warnings

SMALL = 16 << 20
"""The size below which a file is copied back rather than linked: gzip and its kin refuse a file with two names."""


class KeptFiles:
    """The copies of a working folder's files in the outputs, for a run that has one working folder."""

    def __init__(self, outputs: Path, place: str = IN_OUTPUTS) -> None:
        self._outputs, self._place = outputs, place
        self._all = Folder(outputs.parent, outputs.name)  # so that a link in its place is not followed
        self._kept = self._all.below(place)
        self.known: dict[str, Entry] = {}
        """Each file's metadata in the outputs, as of its last restore or save."""
        self.displaced: set[str] = set()
        self._sent: dict[str, Entry] = {}
        """Each file's metadata in the working folder at that time, since that disk may keep other modes and times."""
        self._saver: Saver | None = None
        self._on_sync: Callable[[SyncPoint], None] | None = None
        self._may_link = False

    def restore(self, folder: Path) -> None:
        for entry in list(self._kept.entries()):
            if not entry.leads_out and transfer(self._kept, entry, folder, entry.path, entry.size >= SMALL):
                self.known[entry.path] = entry

    def watch(self, folder: WorkingFolder, on_sync: Callable[[SyncPoint], None] | None) -> None:
        """Notes the restored files as they are now, just before the command starts. `on_sync` is the Saver's."""
        self._on_sync = on_sync
        self._sent = {entry.path: entry for entry in folder.entries() if entry.path in self.known}
        self.known = {path: self.known[path] for path in self._sent}  # the rest is excluded, or under a volume's link

    def save(self, folder: WorkingFolder, *, final: bool, may_link: bool = False) -> None:
        """Saves what has changed. With `may_link` a file gets a second name, so removing the folder ends a move."""
        self._may_link = may_link
        if not self._saver or (final and self._may_lack_files()):
            saved = [self._sent.get(path, entry) for path, entry in self.known.items() if not self._is_lost(path)]
            self._saver = Saver(folder, partial(self._send, folder), saved, as_tar=False, on_sync=self._on_sync)
        self._saver.save(final=final)

    def warnings(self, folder: WorkingFolder) -> list[str]:
        """Returns warnings for the history. They are the same before and after the last save."""
        found = folder.warnings()
        in_the_way = [path for entry in folder.entries() for path in self._in_the_way(entry)]
        return found + displacement_warnings(self.displaced.union(in_the_way))

    def _send(self, folder: WorkingFolder, paths: list[str], removed: list[str]) -> None:
        for path in paths:
            try:
                entry = folder.entry(path)
            except FileNotFoundError:  # the job has removed it meanwhile
                continue
            self._store(folder, entry)
        for path in removed:
            self._remove(folder, path)
            self.known.pop(path, None)

    def _store(self, folder: WorkingFolder, entry: Entry) -> None:
        for path in self._in_the_way(entry):
            self._displace(path)
        target = f"{self._place}/{entry.path}"
        if transfer(folder, entry, self._outputs, target, self._may_link, lambda: self._may_change(entry.path)):
            self._sent[entry.path], self.known[entry.path] = entry, self._found(entry.path) or entry

    def _remove(self, folder: WorkingFolder, path: str) -> None:
        if self._is_saved(path):
            self._kept.remove(path)

    def _is_saved(self, path: str) -> bool:
        """Whether the outputs still hold the file that was restored or saved. A linked one changes with the job's."""
        known, found = self.known.get(path), self._found(path)
        return bool(known and found and (found == known or known.size >= SMALL))

    def _is_lost(self, path: str) -> bool:
        """Whether a file must be saved again even if the job has not changed it."""
        return not self._is_saved(path)

    def _may_lack_files(self) -> bool:
        """Whether the last save must check that the copies still exist. The job may have emptied its outputs."""
        return True

    def _may_change(self, path: str) -> bool:
        return True

    def _in_the_way(self, entry: Entry) -> list[str]:
        """Lists the outputs that the job wrote itself, and that saving this file would destroy."""
        target = PurePosixPath(IN_OUTPUTS, entry.path)
        paths = [f"{target}/{below.path}" for below in self._kept.below(entry.path).entries()]
        for path in map(str, [target, *target.parents][:-1]):
            with contextlib.suppress(FileNotFoundError):
                if self._all.entry(path)[1:] != entry[1:]:  # or else a save that was cut short put it there
                    paths.append(path)
        return [path for path in paths if path == IN_OUTPUTS or not self._is_saved(path.partition("/")[2])]

    def _displace(self, path: str) -> None:
        place = displaced_path(path, lambda place: os.path.lexists(self._outputs / place))
        make_parents(self._outputs, place, self._outputs.stat())
        (self._outputs / path).rename(self._outputs / place)
        self.displaced.add(path)

    def _found(self, path: str) -> Entry | None:
        try:
            return self._kept.entry(path)
        except FileNotFoundError:
            return None


class ReplicasFiles(KeptFiles):
    """One pod's copies, where each pod of a gang has a working folder. Files merge by path, and the master's win."""

    def __init__(self, outputs: Path, *, is_master: bool, place: str = IN_OUTPUTS) -> None:
        super().__init__(outputs, place)
        self._is_master = is_master

    def _may_lack_files(self) -> bool:
        """Whether all copies are gone. Single ones may have been removed by rank 0, and must not come back."""
        return not self._kept.path.is_dir()

    def _may_change(self, path: str) -> bool:
        return self._is_master or self._found(path) in (None, self.known.get(path))

    def _in_the_way(self, entry: Entry) -> list[str]:
        return []  # it is a peer's


class PeersFiles(KeptFiles):
    """One local job's copies, where each has a working folder. A peer's file at the same path is displaced."""

    def _is_lost(self, path: str) -> bool:
        return not self._kept.path.is_dir()  # a single file was changed or removed by a peer, and must not come back

    def _in_the_way(self, entry: Entry) -> list[str]:
        is_as_restored = entry == self.known.get(entry.path) and not self._is_lost(entry.path)
        return [] if is_as_restored else super()._in_the_way(entry)


def completions_files(outputs: Path, completion: str) -> KeptFiles:
    """Returns the copies of one completion's working folder, in which a later try replaces an earlier one's files."""
    return ReplicasFiles(outputs, is_master=True, place=f"{IN_OUTPUTS}/{completion}")


def transfer(
    source: Folder, entry: Entry, root: Path, path: str, may_link: bool, may_replace: Callable[[], bool] = lambda: True
) -> bool:
    """Copies or links a file to `path` under `root` atomically, and says whether it did."""
    origin, target = source.path / entry.path, root / path
    draft = target.with_name(PARTIAL + os.urandom(8).hex())
    if not may_replace():
        return False
    try:
        with writing_to(root):
            facts = origin.lstat()
            make_parents(root, path, facts)
            _duplicate(origin, entry, draft, may_link)
            copy_owner(draft, facts)
            if not may_replace():  # asked again, since a copy takes time
                return False
            if target.is_dir() and not target.is_symlink():
                Folder(target).clear()
            draft.replace(target)
    except (FileNotFoundError, NotADirectoryError):
        if os.path.lexists(origin):
            raise
        return False
    finally:
        with contextlib.suppress(FileNotFoundError, NotADirectoryError):
            draft.unlink()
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
