"""Decides which replica a log belongs to, where a gang shares a folder. Each replica comes to the same answer."""

from __future__ import annotations

import contextlib
import os
import re
from collections.abc import Sequence
from pathlib import Path

from ..startup.polyaxon_hooks.writers import OWNER, WRITERS
from .event_files import NAME


def is_from_pod(path: str, replica: str, roles: Sequence[str], *, is_first: bool, host: str | None = None) -> bool:
    """Goes by the host in an event file's name, which ends in its replica's. A log without one is the first's.

    `host` is the pod's own, where the gang's host names do not tell their replicas.
    """
    name = NAME.search(os.path.basename(path))
    if not name:
        with contextlib.suppress(OSError):
            return Path(path).with_name(OWNER).read_bytes() == replica.encode()
    if name and host:
        return name["host"] == host
    writer = re.search(rf"-((?:{'|'.join(map(re.escape, roles))})-\d+)\Z", name["host"]) if name else None
    return writer[1] == replica if writer else is_first


def is_from_local_job(path: str, job_folder: Path, *, is_first: bool) -> bool:
    """Goes by what the jobs' Pythons have noted of themselves. A log that none of them claims is the first's."""
    name = NAME.search(os.path.basename(path))
    marks = {os.path.realpath(path), os.path.realpath(os.path.dirname(path)), name and name["pid"]}
    for notes in sorted(job_folder.parent.glob(f"*/{WRITERS}")):
        with contextlib.suppress(FileNotFoundError):
            if not marks.isdisjoint(os.fsdecode(notes.read_bytes()).split("\0")):
                return notes.parent == job_folder
    return is_first
