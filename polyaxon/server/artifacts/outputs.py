"""Opens, copies and removes folders of outputs, and refuses requests for logs and outputs that have expired."""

import contextlib
import time
from collections.abc import Callable, Iterable
from datetime import datetime
from pathlib import Path

from django.db.models import ProtectedError, Q
from django.utils.text import capfirst

from polyaxon.agent.files import store
from polyaxon.agent.files.folder import Folder
from polyaxon.agent.files.store import Store
from polyaxon.lifecycle.statuses import FINAL_STATUSES, DesiredState
from polyaxon.server.core.errors import Conflict
from polyaxon.server.experiments.models import Experiment, OutputsFolder, SavedPath, storage
from polyaxon.storage.streams import copy_under_lease


class OutOfSight(Conflict):
    pass


def unexpired_store(experiment: Experiment) -> Store:
    require_outputs(experiment)
    return store_of(experiment.outputs)


def is_in_sight(outputs: OutputsFolder) -> bool:
    return not outputs.volume or bool(outputs.volume.folder and Path(outputs.volume.folder).is_dir())


def store_of(outputs: OutputsFolder) -> Store:
    if not outputs.volume:
        return storage().outputs(outputs.key)
    if is_in_sight(outputs):
        return Folder(Path(str(outputs.volume.folder)), outputs.location.folder)
    raise OutOfSight(
        f"The outputs are in {outputs.location.folder} on the volume {outputs.volume.name},"
        " which the server has no folder for."
    )


def set_aside(experiment: int) -> Store:
    """Returns the place for copies of outputs that a job may yet overwrite. It is emptied when an attempt ends."""
    return storage().files.below(f"aside/{experiment}")


def local_path(experiment: Experiment) -> Path | None:
    """Returns the path of the outputs on the server's machine, if that is where the experiment runs."""
    outputs = experiment.outputs
    if not experiment.capabilities.same_machine or not experiment.traits.has_jobs or outputs.expired_at:
        return None
    return (
        Path(str(outputs.volume.folder), outputs.location.folder)
        if outputs.volume
        else storage().working_outputs(outputs.key).path
    )


def copy(seed: OutputsFolder, outputs: OutputsFolder, seconds: float, confirm_lease: Callable[[], None]) -> int:
    """Copies whole files until the time is up, and returns how many are left for the next call."""
    source, target = store_of(seed), store_of(outputs)
    paths, until = store.missing(source, target), time.monotonic() + seconds
    for done, path in enumerate(paths):
        if done and time.monotonic() > until:
            return len(paths) - done
        copy_under_lease(source, path, target, confirm_lease)
    return 0


def refers_to(outputs: OutputsFolder) -> Q:
    """Returns the condition for the experiments that write these outputs, or are yet to copy them."""
    return Q(outputs=outputs) | Q(outputs_seed=outputs)


def remove_if_unused(outputs: OutputsFolder) -> None:
    """Removes the files, if all that still refers to them has ended and is being deleted."""
    users = Experiment.objects.filter(refers_to(outputs))
    if not users.exclude(desired_state=DesiredState.DELETE, status__in=FINAL_STATUSES).exists():
        remove_files(outputs)
        SavedPath.objects.filter(outputs_key=outputs.key).delete()


def forget_if_unused(folders: Iterable[OutputsFolder]) -> None:
    """Deletes the rows of those that nothing refers to."""
    for folder in folders:
        with contextlib.suppress(ProtectedError):
            OutputsFolder.objects.filter(pk=folder.key).delete()


def remove_files(outputs: OutputsFolder) -> None:
    storage().working_outputs(outputs.key).delete()
    with contextlib.suppress(OutOfSight):
        stored = store_of(outputs)
        if isinstance(stored, Folder):  # a job may have put a link in its place
            stored.delete()
        else:
            stored.clear()


class Expired(Conflict):
    pass


def require_logs(experiment: Experiment) -> None:
    if experiment.logs_expired_at:
        raise Expired(f"The logs of {experiment} {_expired(experiment.logs_expired_at)}.")


def require_outputs(experiment: Experiment, consequence: str = "") -> None:
    if clause := expired_outputs(experiment):
        raise Expired(f"{capfirst(clause)}{consequence}.")


def expired_outputs(experiment: Experiment) -> str | None:
    when = experiment.outputs.expired_at
    return f"the outputs of {experiment} {_expired(when)}" if when else None


def _expired(when: datetime) -> str:
    return f"expired on {when:%Y-%m-%d at %H:%M} UTC"
