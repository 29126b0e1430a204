"""Keeps track of the artifacts that a first run puts among its job's outputs, and moves them if it becomes a child.

The job writes there too, and a loop may save each model at one path. So a copy of every artifact is set aside: a path
that is free now may be that of a file which a pod has yet to send.
"""

import contextlib
import math
import time
from typing import IO
from uuid import UUID

from polyaxon.agent.files import store
from polyaxon.agent.files.folder import Entry
from polyaxon.agent.files.store import Store
from polyaxon.server.artifacts.outputs import set_aside, store_of
from polyaxon.server.artifacts.saving import Writer
from polyaxon.server.experiments.models import Experiment
from polyaxon.server.integrations.mlflow.contributions import Part
from polyaxon.server.integrations.mlflow.models import Contribution, FirstRun


def save(job: Experiment, first: FirstRun, writer: Writer, entry: Entry, content: IO[bytes]) -> None:
    noted = first.contributions.filter(kind=Part.FILE, key=entry.path)
    store.overwrite(aside := _aside(job, first.pk), entry, content)
    is_the_jobs = _is_the_jobs(store_of(job.outputs), entry.path, noted.values_list("previous", flat=True).last())
    entry, kept = aside.open(entry.path)  # which another replica may just have replaced
    with kept:
        writer.write(entry, kept)
    written_at = None if is_the_jobs else entry.modified
    if not noted.update(previous=written_at):
        first.contributions.create(kind=Part.FILE, key=entry.path, previous=written_at)
    move(job)  # in case it has become a child meanwhile


def forget(job: Experiment, first: FirstRun, path: str) -> None:
    _aside(job, first.pk).remove(path)
    first.contributions.filter(kind=Part.FILE, key=path).delete()


def move(job: Experiment, seconds: float = math.inf) -> bool:
    """Moves the artifacts of the first runs that have become children, and says whether it had the time for all.

    What is left, also by a break, the next call moves.
    """
    until = time.monotonic() + seconds
    waiting = Contribution.objects.filter(kind=Part.FILE, first_run__experiment=job, first_run__child__isnull=False)
    for done, file in enumerate(waiting.select_related("first_run__child__outputs").order_by("pk")):
        if done and time.monotonic() > until:
            return False
        _move_one(job, file)
        Contribution.objects.filter(pk=file.pk).delete()
    return True


def _move_one(job: Experiment, file: Contribution) -> None:
    assert file.first_run.child
    outputs, target = store_of(job.outputs), store_of(file.first_run.child.outputs)
    with contextlib.suppress(FileNotFoundError):
        if store.has(aside := _aside(job, file.first_run_id), file.key, or_folder=False):
            store.move(aside, file.key, target)
        elif not store.has(target, file.key):  # the copy went with its attempt
            store.copy(outputs, file.key, target)
    if store.has(outputs, file.key, or_folder=False) and not _is_the_jobs(outputs, file.key, file.previous):
        outputs.remove(file.key)


def _is_the_jobs(outputs: Store, path: str, written_at: float | None) -> bool:
    """Says whether a file is there that is not the run's last upload. A pod's own may arrive after that upload."""
    try:
        return abs(outputs.entry(path).modified - (written_at or -1)) > 0.001
    except FileNotFoundError:
        return False


def _aside(job: Experiment, run_id: UUID) -> Store:
    return set_aside(job.pk).below(run_id.hex)
