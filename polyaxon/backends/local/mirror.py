"""Uploads the logs and the outputs of local jobs, when the storage is a bucket."""

import contextlib
import logging
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from functools import cache, cached_property, partial
from itertools import product
from pathlib import Path
from typing import ClassVar

from polyaxon.agent.files import store
from polyaxon.agent.files.folder import BadPath, Folder
from polyaxon.agent.outputs import saving
from polyaxon.backends.base import Attempt, Listener
from polyaxon.backends.local.kept_folder import kept_folders
from polyaxon.backends.local.workspace import Workspace
from polyaxon.storage.files import write_atomically
from polyaxon.storage.layout import Storage
from polyaxon.storage.shipping import LogShipper
from polyaxon.storage.streams import copy_under_lease

logger = logging.getLogger(__name__)

RETRY_AFTER = 1
OUTPUTS, LOG = "outputs", "log"


def restore(storage: Storage, key: str, confirm_lease: Callable[[], None]) -> None:
    saved, folder = storage.outputs(key), storage.working_outputs(key)
    for path in store.missing(saved, folder) if storage.bucket else ():
        copy_under_lease(saved, path, folder, confirm_lease)


def pending_upload(workspace: Workspace, job: str) -> str | None:
    """Returns a status message while an ended job's outputs or log are not in the bucket yet, or else None."""
    for request in (UploadRequest(workspace, OUTPUTS), UploadRequest(workspace, LOG)):
        if request.is_pending_for(job):
            return f"{job} has ended; saving its {request.what}{request.last_error}"
    return None


class UploadRequest:
    """The files through which the reconciler asks the monitor to upload logs or outputs, and learns the result."""

    def __init__(self, workspace: Workspace, what: str) -> None:
        self.workspace, self.what = workspace, what
        self._file, self._error = workspace.path / f"save-{what}", workspace.path / f"save-{what}.trouble"

    def create(self, details: str = "") -> None:
        write_atomically(self._file, details)

    @property
    def exists(self) -> bool:
        return self._file.exists()

    @property
    def details(self) -> str:
        return self._file.read_text()

    @property
    def last_error(self) -> str:
        return self._error.read_text() if self._error.exists() else ""

    def record_error(self, error: Exception | None) -> bool:
        """Records the last upload's error, or that it had none, and says whether that has changed."""
        words = f"; the last try failed: {error}" if error else ""
        if is_news := words != self.last_error:
            write_atomically(self._error, words)
        return is_news

    def is_pending_for(self, job: str) -> bool:
        return self.exists and not self._done_marker(job).exists()

    def mark_done(self, job: str) -> None:
        self._done_marker(job).touch()

    def _done_marker(self, job: str) -> Path:
        return self.workspace.job(job).path / f"saved-{self.what}"


class Mirror(ABC):
    """Serves one UploadRequest, on a thread of its own, so that a large checkpoint holds up no log."""

    WHAT: ClassVar[str]
    EVERY: ClassVar[float]

    def __init__(self, attempt: Attempt, workspace: Workspace, storage: Storage, listener: Listener) -> None:
        self.attempt, self.workspace, self.storage, self.listener = attempt, workspace, storage, listener
        self.request = UploadRequest(workspace, self.WHAT)
        self.wakeup = threading.Event()

    def run(self) -> None:
        while self.request.exists:
            self.wakeup.clear()
            try:
                self._sync_once()
            except Exception as error:
                with contextlib.suppress(OSError):  # the workspace has gone, or the disk is full
                    if self.request.record_error(error):
                        name, fields = self.workspace.path.name, {"experiment": self.attempt.experiment}
                        logger.warning("Could not save the %s of %s: %s", self.WHAT, name, error, extra=fields)
                        self.listener.changed(self.attempt.experiment)
                self.wakeup.wait(RETRY_AFTER)
            else:
                self.wakeup.wait(self.EVERY)

    @abstractmethod
    def save(self, ended: list[str]) -> None:
        """Uploads all that the `ended` jobs wrote, and what is due of the others."""

    def _sync_once(self) -> None:
        jobs = self.workspace.jobs().items()
        ended = [job for job, folder in jobs if self.request.is_pending_for(job) and folder.has_ended()]
        self.save(ended)
        self.request.record_error(None)
        for job in ended:
            self.request.mark_done(job)
            self.listener.changed(self.attempt.experiment)


class LogMirror(Mirror):
    WHAT, EVERY = LOG, 1

    def run(self) -> None:
        super().run()
        with contextlib.suppress(OSError):  # a stop by force waits for nothing
            self.save([log.stem for log in self.storage.attempt_logs(*self.attempt).glob("*.log")])

    def save(self, ended: list[str]) -> None:
        for job in ended:
            with contextlib.suppress(FileNotFoundError):  # the experiment was deleted
                self._shipper(job).finish()
        for shipper in map(self._shipper, filter(self.request.is_pending_for, self.workspace.jobs())):
            if shipper.is_behind:
                with contextlib.suppress(FileNotFoundError):
                    shipper.ship()

    @cached_property
    def _shipper(self) -> Callable[[str], LogShipper]:
        return cache(partial(self.storage.shipper, *self.attempt))


class OutputsMirror(Mirror):
    WHAT, EVERY = OUTPUTS, saving.EVERY

    def save(self, ended: list[str]) -> None:
        for folder in kept_folders(self.workspace):
            if not folder.workspace.jobs().keys().isdisjoint(ended):
                folder.save_for_ended()
        if self._folder.path.is_dir():  # or else it was wiped, which must not empty the bucket
            self._saver.save(final=bool(ended))

    @cached_property
    def _folder(self) -> Folder:
        return self.storage.working_outputs(self.request.details)

    @cached_property
    def _bucket(self) -> store.Store:
        return self.storage.outputs(self.request.details)

    @cached_property
    def _saver(self) -> saving.Saver:
        saved = [self._bucket.entry(listed.path) for listed in self._bucket.entries()]
        return saving.Saver(self._folder, self._send, saved, as_tar=False)

    def _send(self, paths: list[str], removed: list[str]) -> None:
        for path in paths:
            try:
                store.copy(self._folder, path, self._bucket)
            except (BadPath, PermissionError) as error:
                self.listener.warned(self.attempt, f"the output {path!a} was not saved: {error}")
            except FileNotFoundError:  # the job has removed it meanwhile
                continue
        for path in removed:
            with contextlib.suppress(BadPath):
                self._bucket.remove(path)


class Mirrors:
    def __init__(self, storage: Storage, listener: Listener) -> None:
        self._storage, self._listener = storage, listener
        self._running: dict[tuple[Attempt, str], Mirror] = {}

    def update(self, workspaces: Mapping[Attempt, Workspace], woken: int) -> None:
        self._running = {key: mirror for key, mirror in self._running.items() if mirror.attempt in workspaces}
        for (attempt, workspace), kind in product(workspaces.items(), (OutputsMirror, LogMirror)):
            if mirror := self._running.get((attempt, kind.WHAT)):
                if attempt.experiment == woken:
                    mirror.wakeup.set()
            elif UploadRequest(workspace, kind.WHAT).exists:
                mirror = self._running[attempt, kind.WHAT] = kind(attempt, workspace, self._storage, self._listener)
                threading.Thread(target=mirror.run, daemon=True).start()
