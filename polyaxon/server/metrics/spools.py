"""Stores what local jobs have logged. In a pod, the helper sends it."""

from collections.abc import Collection
from functools import partial
from pathlib import Path

from polyaxon.agent.spool import Spool
from polyaxon.backends.base import Attempt, Backend, KeepsLocalFiles
from polyaxon.server.metrics import recording


class SpoolFollower:
    def __init__(self, backend: KeepsLocalFiles) -> None:
        self._backend = backend
        self._spools: dict[Path, Spool] = {}

    def read(self) -> None:
        """It asks the database nothing unless a job has logged something."""
        self._spools = {
            folder: self._spools.get(folder) or _spool(attempt, job, folder)
            for (attempt, job), folder in self._backend.spools().items()
        }
        errors = []
        for spool in self._spools.values():
            try:
                spool.ship()
            except Exception as error:  # one job's trouble must not hold up the others
                errors.append(error)
        if errors:
            raise errors[0]


def drain(backend: Backend, attempt: Attempt, jobs: Collection[str] | None = None) -> None:
    """The monitor may read the same files at the same time: each line is still stored once."""
    spools = backend.spools(attempt) if isinstance(backend, KeepsLocalFiles) else {}
    for (_, job), folder in spools.items():
        if jobs is None or job in jobs:
            _spool(attempt, job, folder).ship()


def _spool(attempt: Attempt, job: str, folder: Path) -> Spool:
    return Spool(folder, partial(recording.receive, attempt, job))
