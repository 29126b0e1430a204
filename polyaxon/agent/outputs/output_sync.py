"""Restores a pod's outputs and working folder before the command starts, and saves them while it runs."""

from __future__ import annotations

import argparse
import contextlib
import json
import os
from collections.abc import Callable, Iterator
from pathlib import Path, PurePosixPath
from typing import IO

from ..files import archive, store
from ..files.folder import Entry, Folder
from ..files.readable import ReadableFolder
from ..server import TRANSIENT_ERRORS, PermanentError, has_server, request, send_lines, send_outputs
from .gang_removals import GangRemovals, Json, RemovalWatch
from .kept_files import KeptFiles, ReplicasFiles, completions_files
from .saving import Saver, SyncPoint
from .working_folder import IN_OUTPUTS, WorkingFolder, displaced_path, displacement_warnings, fingerprints

PREFIX = f"{IN_OUTPUTS}/"


class OutputSync:
    """Restores and saves a pod's files. It must be made after the code is unpacked, to tell code from results."""

    def __init__(self, args: argparse.Namespace) -> None:
        self._args = args
        self._working = None if args.keep is None else WorkingFolder(args.code, args.keep, fingerprints(args.code))
        self._has_warned = False

    def _on_sync(self, roots: dict[str, Path]) -> Callable[[SyncPoint], None] | None:
        args = self._args
        if args.replicas == 1:
            return None
        watch = RemovalWatch(roots) if args.rank_0 else None
        return GangRemovals(args.save_as, args.replicas, self._exchange, self._remove, watch).on_sync

    def _remove(self, job: str, removed: list[Entry]) -> None:
        send_outputs(self._args.experiment, job, Folder(self._args.outputs), [], removed)

    def _exchange(self, mark: Json, wants_all: bool) -> Json:
        route = f"experiments/{self._args.experiment}/outputs/marks/?job={self._args.save_as}&all={wants_all}"
        with request(route, json.dumps(mark).encode(), {"Content-Type": "application/json"}) as answer:
            return json.load(answer)

    def _warn(self, find: Callable[[], list[str]]) -> None:
        """Sends warnings to the history, once, before the last save. An error here must not fail that save."""
        if has_server() and not self._has_warned:
            with contextlib.suppress(PermanentError, *TRANSIENT_ERRORS):
                lines = "".join(json.dumps({"warning": warning}) + "\n" for warning in find())
                if lines:
                    send_lines(self._args.experiment, self._args.save_as, lines.encode())
                self._has_warned = True


class ServerSync(OutputSync):
    """Syncs through the server, for a pod whose outputs folder is its own."""

    def restore(self) -> None:
        fetch_outputs(self._args.experiment, self._put)

    def start(self, on_progress: Callable[[], None]) -> Callable[[bool], None]:
        """Returns the function that saves what changes from now on. Its argument says whether the command has ended."""
        args, outputs = self._args, ReadableFolder(self._args.outputs)
        prefix = f"{PREFIX}{args.completion}/" if args.completion else PREFIX
        joined = JoinedOutputs(outputs, self._working, prefix) if self._working else None
        folder = joined or outputs

        def send(paths: list[str], removed: list[str]) -> None:
            send_outputs(args.experiment, args.save_as, folder, paths, list(map(Entry, removed)))
            on_progress()

        on_sync = self._on_sync({"": args.outputs, **({prefix: args.code} if joined else {})})
        saver = Saver(folder, send, list(folder.entries()), on_sync=on_sync)

        def deliver(final: bool) -> None:
            if final and joined:
                self._warn(joined.warnings)
            saver.save(final=final)
            if final and outputs.unreadable:
                raise PermanentError(
                    f"all was saved but {outputs.unreadable[0]!a}{' and others' * (len(outputs.unreadable) > 1)}, which"
                    f" the helper's user {os.getuid()} may not read; name the command's user with runAsUser"
                )

        return deliver

    def _put(self, entry: Entry, content: IO[bytes]) -> None:
        if self._working and entry.path.startswith(PREFIX):
            if not self._args.completion:
                store.overwrite(Folder(self._args.code), entry._replace(path=entry.path[len(PREFIX) :]), content)
        else:
            store.overwrite(Folder(self._args.outputs), entry, content)


class VolumeSync(OutputSync):
    """Syncs only the working folder, for a pod that writes its outputs straight to a volume."""

    def __init__(self, args: argparse.Namespace) -> None:
        super().__init__(args)
        if args.completion:
            self._kept = completions_files(args.outputs, args.completion)
        elif args.replicas > 1:
            self._kept = ReplicasFiles(args.outputs, is_master=args.master)
        else:
            self._kept = KeptFiles(args.outputs)

    def restore(self) -> None:
        if not self._args.completion:
            self._kept.restore(self._args.code)

    def start(self, on_progress: Callable[[], None]) -> Callable[[bool], None]:
        assert self._working
        working = self._working
        self._kept.watch(working, None if self._args.completion else self._on_sync({"": self._args.code}))

        def deliver(final: bool) -> None:
            if final:
                self._warn(lambda: self._kept.warnings(working))
            try:
                self._kept.save(working, final=final)
            except PermissionError as error:
                raise PermanentError(f"the helper may not write to the outputs' volume: {error}") from error

        return deliver

    def _exchange(self, mark: Json, wants_all: bool) -> Json:
        """Exchanges marks if the server answers. Without it the files are still safe, and only removals wait."""
        if has_server():
            with contextlib.suppress(PermanentError, *TRANSIENT_ERRORS):
                return super()._exchange(mark, wants_all)
        return {}

    def _remove(self, job: str, removed: list[Entry]) -> None:
        kept = Folder(self._args.outputs, IN_OUTPUTS)
        for removal in removed:
            for path in store.no_newer(kept, removal.path, removal.modified):
                kept.remove(path)


def fetch_outputs(experiment: int | str, put: Callable[[Entry, IO[bytes]], None]) -> None:
    with request(f"experiments/{experiment}/outputs/archive/") as packed:
        for entry, content in archive.unpack(packed):
            if content:
                put(entry, content)


class JoinedOutputs(Folder):
    """A view of a pod's outputs that also has the kept files of its working folder, under `prefix`.

    They are saved as one, so a checkpoint that moves from one folder to the other is never missing from both.
    """

    def __init__(self, outputs: Folder, working: WorkingFolder, prefix: str = PREFIX) -> None:
        super().__init__(outputs.path)
        self._outputs, self._working, self._kept_under = outputs, working, prefix
        self._kept: set[str] = set()
        self._displaced: dict[str, str] = {}
        """The real path of each output that makes way for a kept file, by the path that it gets instead."""

    def entries(self, after: str = "") -> Iterator[Entry]:
        found = [entry._replace(path=self._kept_under + entry.path) for entry in self._working.entries()]
        self._kept, self._displaced = {entry.path for entry in found}, {}
        own = list(self._outputs.entries())
        taken = {entry.path for entry in own}
        for entry in own:
            place = entry.path
            if self._clashes(place):
                place = displaced_path(place, taken.__contains__)
                self._displaced[place] = entry.path
            found.append(entry._replace(path=place))
        return (entry for entry in sorted(found) if entry.path > after)

    def entry(self, path: str) -> Entry:
        folder, there = self._source(path)
        if folder is self._outputs and path.startswith(self._kept_under):
            with contextlib.suppress(FileNotFoundError):  # it is no longer kept, but has not been removed
                return self._working.entry(path[len(self._kept_under) :])._replace(path=path)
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
        if not f"{path}/".startswith(self._kept_under):
            return False
        is_a_kept_folder = (self._working.path / path[len(self._kept_under) :]).is_dir() and bool(self._kept)
        return is_a_kept_folder or not self._kept.isdisjoint([path, *map(str, PurePosixPath(path).parents)])

    def _source(self, path: str) -> tuple[Folder, str]:
        if path in self._kept:
            return self._working, path[len(self._kept_under) :]
        return self._outputs, self._displaced.get(path, path)
