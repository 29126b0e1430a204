"""Starts, signals and measures a job's processes, from the server's side."""

import contextlib
import json
import os
import socket
from dataclasses import asdict

import psutil

from polyaxon.backends.local import job_folder
from polyaxon.backends.local.forking import Forker
from polyaxon.backends.local.job_folder import JobFolder
from polyaxon.backends.local.supervisor import JobConfig
from polyaxon.backends.local.workspace import Workspace
from polyaxon.storage.files import try_to_lock

FORKER = Forker()


def spawn(workspace: Workspace, folder: JobFolder, config: JobConfig) -> None:
    """Starts a supervisor, unless the job has ever had one, and waits until it has put the job on record.

    It makes no folder, so a worker that comes late cannot start a job whose folder has been removed.
    """
    line, child_end = socket.socketpair()
    with line, contextlib.suppress(ConnectionError):  # the forker has died, and the job has no record
        with child_end, folder.lock.open("w") as lock, (folder.path / "supervisor.log").open("ab") as errors:
            # A removal closes the workspace and then looks at the locks, so one of us sees the other.
            if not try_to_lock(lock) or folder.read() or not workspace.is_prepared:
                return
            FORKER.fork(child_end.fileno(), lock.fileno(), errors.fileno())
        line.sendall(json.dumps(asdict(config)).encode())
        line.shutdown(socket.SHUT_WR)
        with line.makefile("rb") as answer:
            if error_number := int.from_bytes(answer.read()):
                raise OSError(error_number, os.strerror(error_number))


def ask_to_stop(folder: JobFolder) -> None:
    if process := _supervisor(folder):
        with contextlib.suppress(psutil.Error):
            process.terminate()


def kill_unsupervised(folder: JobFolder) -> bool:
    """Kills what a dead supervisor left behind, and says whether there was anything."""
    found = False
    for process in psutil.process_iter():
        with contextlib.suppress(psutil.Error, OSError):
            if job_folder.is_marked(process, str(folder.path)):
                found = True
                process.kill()
    return found


def measure(folder: JobFolder) -> tuple[float, int] | None:
    """Returns the CPU seconds so far and the resident bytes of a running job."""
    if not (root := _supervisor(folder)):
        return None
    cpu_seconds, memory = 0.0, 0
    with contextlib.suppress(psutil.Error):
        cpu_seconds += sum(root.cpu_times()[2:4])  # that of the children it has reaped
        for process in root.children(recursive=True):
            with contextlib.suppress(psutil.Error), process.oneshot():
                cpu_seconds += sum(process.cpu_times()[:4])
                memory += process.memory_info().rss
    return cpu_seconds, memory


def _supervisor(folder: JobFolder) -> psutil.Process | None:
    with contextlib.suppress(psutil.Error, KeyError):
        process = psutil.Process(folder.read()["pid"])
        if folder.is_supervised():  # so the id has not passed to another process
            return process
    return None
