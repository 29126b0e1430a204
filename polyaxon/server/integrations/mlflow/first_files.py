"""Keeps track of the artifacts that a first run puts among its job's outputs, and moves them if it becomes a child.

The job writes there too. A loop may save each model at one path before it begins that model's run.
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
    if _is_the_jobs(store_of(job.outputs), entry.path, noted.values_list("previous", flat=True).last()):
        store.overwrite(aside := _aside(job, first.pk), entry, content)
        with aside.open(entry.path)[1] as kept:
            writer.write(entry, kept)
        written_at = None
    else:
        writer.write(entry, content)
        written_at = entry.modified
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
        assert file.first_run.child
        outputs, target = store_of(job.outputs), store_of(file.first_run.child.outputs)
        with contextlib.suppress(FileNotFoundError):
            if file.previous is None and store.has(aside := _aside(job, file.first_run_id), file.key, or_folder=False):
                store.move(aside, file.key, target)
            elif _is_the_jobs(outputs, file.key, file.previous):
                store.copy(outputs, file.key, target)
            else:
                store.move(outputs, file.key, target)
        Contribution.objects.filter(pk=file.pk).delete()
    return True


def _is_the_jobs(outputs: Store, path: str, written_at: float | None) -> bool:
    """Says whether a file is there that is not the run's last upload. A pod's own may arrive after that upload."""
    try:
        return abs(outputs.entry(path).modified - (written_at or -1)) > 0.001
    except FileNotFoundError:
        return False


def _aside(job: Experiment, run_id: UUID) -> Store:
    return set_aside(job.pk).below(run_id.hex)
