"""The storage's layout: where code, outputs and logs lie, and their working copies on this machine."""

import contextlib
import io
import logging
import os
import shutil
import threading
import time
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache
from pathlib import Path

from polyaxon.agent.files.folder import Entry, Folder
from polyaxon.agent.files.store import Store
from polyaxon.storage import shipping
from polyaxon.storage.address import Address
from polyaxon.storage.files import write_atomically
from polyaxon.storage.logs import files as log_files
from polyaxon.storage.shipping import BEGUN, LogShipper

KEPT_UNUSED = 3600
"""Seconds for which the working copies of an attempt's logs stay after their last use."""
logger = logging.getLogger(__name__)

EVICT_EVERY = 600


@dataclass(frozen=True)
class Storage:
    root: Path
    """A folder of this machine. With a bucket it holds only working copies."""
    bucket: Store | None = None

    @property
    def files(self) -> Store:
        return self.bucket or Folder(self.root)

    def snapshots(self, user: int) -> Store:
        return self.files.below(f"code/{user}")

    def outputs(self, key: str) -> Store:
        return self.files.below(f"outputs/{key}")

    @property
    def models(self) -> Store:
        return self.files.below("models")

    def working_outputs(self, key: str) -> Folder:
        """Returns the folder in which local jobs write outputs. Without a bucket, it is where they stay."""
        return Folder(self.root, f"outputs/{key}")

    def logs(self, experiment: int) -> Path:
        return self.root / "logs" / str(experiment)

    def attempt_logs(self, experiment: int, attempt: int) -> Path:
        return self.logs(experiment) / str(attempt)

    def job_log(self, experiment: int, attempt: int, job: str) -> Path:
        """Returns the path at which a job's log is written. A reader calls `fetch_logs` first."""
        return self.attempt_logs(experiment, attempt) / f"{job}.log"

    def begin_logs(self, experiment: int, attempt: int) -> None:
        """Prepares the storage for an attempt's logs, which are accepted from now until they are removed."""
        self.attempt_logs(experiment, attempt).mkdir(parents=True, exist_ok=True)
        if self.bucket:
            self.touch_logs(experiment, attempt)
            self._log_store(experiment, attempt).put(Entry(BEGUN), io.BytesIO())

    def shipper(self, experiment: int, attempt: int, job: str) -> LogShipper:
        return LogShipper(self._log_store(experiment, attempt), self.job_log(experiment, attempt, job))

    def fetch_logs(self, experiment: int, attempt: int, jobs: Iterable[str]) -> None:
        if self.bucket:
            self.touch_logs(experiment, attempt)
            logs = [self.job_log(experiment, attempt, job) for job in jobs]
            shipping.pull(self._log_store(experiment, attempt), logs)

    def log_ending(self, experiment: int, attempt: int, job: str) -> Path:
        """Returns a file with the end of a log. It is closed only once all of the log is safely stored."""
        log = self.job_log(experiment, attempt, job)
        if not self.bucket:
            return log
        self.touch_logs(experiment, attempt)
        return shipping.pull_ending(self._log_store(experiment, attempt), log)

    def last_logged(self, experiment: int, attempt: int) -> datetime | None:
        """Returns when an attempt last logged something, going by what every machine can see."""
        if not self.bucket:
            return log_files.last_written(self.attempt_logs(experiment, attempt))
        times = [entry.modified for entry in self._log_store(experiment, attempt).entries() if entry.path != BEGUN]
        return datetime.fromtimestamp(max(times), UTC) if times else None

    def store_last_status(self, experiment: int, attempt: int, job: str, pod: str) -> None:
        """Stores the last status of a pod that is being taken away. Raises FileNotFoundError if the logs are gone."""
        if self.bucket:
            entry = Entry(_last_status_name(job))
            shipping.put_unless_deleted(self._log_store(experiment, attempt), entry, io.BytesIO(pod.encode()))
        else:
            write_atomically(self.attempt_logs(experiment, attempt) / _last_status_name(job), pod)

    def last_status(self, experiment: int, attempt: int, job: str) -> bytes | None:
        try:
            with self._log_store(experiment, attempt).open(_last_status_name(job))[1] as content:
                return content.read()
        except FileNotFoundError:
            return None

    def remove_logs(self, experiment: int) -> None:
        if self.bucket:
            stored = self.bucket.below(f"logs/{experiment}")
            for marker in [entry.path for entry in stored.entries() if entry.path.endswith(f"/{BEGUN}")]:
                stored.remove(marker)
            stored.clear()
        Folder(self.logs(experiment)).clear()

    def touch_logs(self, experiment: int, attempt: int) -> None:
        """Marks the working copies of an attempt's logs as used, which puts off their eviction."""
        if self.bucket:
            with contextlib.suppress(FileNotFoundError):
                os.utime(self.attempt_logs(experiment, attempt))

    def evict_logs(self) -> None:
        """Removes the working copies that nobody has used for a while, unless they may hold what the bucket lacks."""
        for folder in self.root.glob("logs/*/*") if self.bucket else ():
            with contextlib.suppress(FileNotFoundError):
                if _is_unused(folder):
                    store = self._log_store(int(folder.parent.name), int(folder.name))
                    stored = {entry.path for entry in store.entries()}
                    is_safe = BEGUN not in stored or all(log.name in stored for log in folder.glob("*.log"))
                    if is_safe and _is_unused(folder):
                        shutil.rmtree(folder)
                        with contextlib.suppress(OSError):
                            folder.parent.rmdir()  # only if it is empty

    def _log_store(self, experiment: int, attempt: int) -> Store:
        return self.files.below(f"logs/{experiment}/{attempt}")


def open_storage(root: Path, address: Address | None) -> Storage:
    return _with_bucket(root, address) if address else Storage(root)


def blob_path(key: str) -> str:
    """Returns where the content of a model's file lies within `Storage.models`."""
    return f"{key[:2]}/{key}"


def _last_status_name(job: str) -> str:
    return f"{job}.pod.json"


def _is_unused(folder: Path) -> bool:
    return time.time() - folder.stat().st_mtime > KEPT_UNUSED


@cache
def _with_bucket(root: Path, address: Address) -> Storage:
    from polyaxon.storage.bucket import Bucket  # a server with a folder should not pay for importing boto3

    storage = Storage(root, Bucket.at(address))
    # Not a periodic job of the monitor's, since the API and the workers may each have a disk of their own.
    threading.Thread(target=_keep_evicting, args=[storage], daemon=True).start()
    return storage


def _keep_evicting(storage: Storage) -> None:
    while True:
        time.sleep(EVICT_EVERY)
        try:
            storage.evict_logs()
        except OSError as error:
            logger.warning("Could not remove unused copies of logs: %s", error)
