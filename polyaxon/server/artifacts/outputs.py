"""An experiment's outputs, as the server sees them."""

import contextlib
import time
from collections.abc import Callable
from pathlib import Path

from django.db.models import Q

from polyaxon.agent.files import store
from polyaxon.agent.files.folder import Folder
from polyaxon.agent.files.store import Store
from polyaxon.backends.base import Outputs
from polyaxon.lifecycle.statuses import FINAL_STATUSES, DesiredState
from polyaxon.server.core.errors import Conflict
from polyaxon.server.experiments.expiry import require_outputs
from polyaxon.server.experiments.models import Experiment, SavedPath, storage
from polyaxon.spec.kinds import Kind
from polyaxon.storage.streams import copy_under_lease


class OutOfSight(Conflict):
    pass


def unexpired_store(experiment: Experiment) -> Store:
    require_outputs(experiment)
    return store_of(experiment.outputs)


def is_in_sight(outputs: Outputs) -> bool:
    return not outputs.volume or bool(outputs.volume.folder and Path(outputs.volume.folder).is_dir())


def store_of(outputs: Outputs) -> Store:
    if not outputs.volume:
        return storage().outputs(outputs.key)
    if is_in_sight(outputs):
        return Folder(Path(str(outputs.volume.folder)), outputs.folder)
    raise OutOfSight(
        f"The outputs are in {outputs.folder} on the volume {outputs.volume.name}, which the server has no folder for."
    )


def local_path(experiment: Experiment) -> Path | None:
    """Where they are on the server's machine, if that is where it runs."""
    outputs = experiment.outputs
    if experiment.backend != "local" or experiment.kind == Kind.GROUP or experiment.outputs_expired_at:
        return None
    return (
        Path(str(outputs.volume.folder), outputs.folder)
        if outputs.volume
        else storage().working_outputs(outputs.key).path
    )


def copy_seed(experiment: Experiment, seconds: float, confirm_lease: Callable[[], None]) -> int:
    """Gives the files that are left when the time is up. Each arrives whole, so the next call can go on."""
    source, target = store_of(experiment.outputs._replace(key=experiment.outputs_seed)), store_of(experiment.outputs)
    paths, until = store.missing(source, target), time.monotonic() + seconds
    for done, path in enumerate(paths):
        if done and time.monotonic() > until:
            return len(paths) - done
        copy_under_lease(source, path, target, confirm_lease)
    return 0


def remove_if_unused(outputs: Outputs) -> None:
    """Those that resume an experiment share its outputs, and one that is yet to copy them needs them."""
    users = Experiment.objects.filter(Q(outputs_key=outputs.key) | Q(outputs_seed=outputs.key))
    if not users.exclude(wish=DesiredState.DELETE, status__in=FINAL_STATUSES).exists():
        remove_files(outputs)
        SavedPath.objects.filter(outputs_key=outputs.key).delete()


def remove_files(outputs: Outputs) -> None:
    storage().working_outputs(outputs.key).delete()
    with contextlib.suppress(OutOfSight):
        stored = store_of(outputs)
        if isinstance(stored, Folder):  # a job may have put a link in its place
            stored.delete()
        else:
            stored.clear()
