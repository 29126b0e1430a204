"""Marks a job's processes, so that they can be found if their supervisor is killed.

A process can clear its variables and leave its session, and its id may pass to another. But it inherits its limits,
and Linux does not enforce the one on file locks. So that limit holds a number that stands for the job's folder.
"""

import hashlib
import os
import sys

import psutil

from polyaxon.backends.local.job_folder import MARKER


def mark_this_process(folder: str) -> None:
    """Marks the supervisor, and so all that it starts."""
    if sys.platform == "linux":
        process = psutil.Process()
        if process.rlimit(psutil.RLIMIT_LOCKS)[1] == psutil.RLIM_INFINITY:
            process.rlimit(psutil.RLIMIT_LOCKS, (_number(folder), psutil.RLIM_INFINITY))


def is_marked(process: psutil.Process, folder: str) -> bool:
    """Whether the process belongs to the job and is still alive."""
    if sys.platform == "linux" and process.rlimit(psutil.RLIMIT_LOCKS)[0] == _number(folder):
        return process.status() != psutil.STATUS_ZOMBIE
    return process.environ().get(MARKER) == folder


def _number(folder: str) -> int:
    return int.from_bytes(hashlib.sha256(os.fsencode(folder)).digest()[:7])
