"""Keeps the models of ranks whose files differ from those that the version takes.

Bytes cannot tell a model of its own from a copy with another timestamp or device in it. So each becomes a logged model
of the run: it can be downloaded and registered, it takes no alias, and it expires with the outputs.
"""

from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple

from polyaxon.agent.files.folder import BLOCK
from polyaxon.agent.files.store import Store
from polyaxon.backends.base import Attempt
from polyaxon.server.experiments.history import record_warning
from polyaxon.server.registry import files, logged
from polyaxon.server.registry.files import NewFile
from polyaxon.server.registry.models import LoggedModel, Registration
from polyaxon.server.registry.validation import NOT_IN_LOGGED_NAMES


class Place(NamedTuple):
    store: Store | files.Reader
    path: str


def differing(own: Mapping[str, Place], taken: Mapping[str, Place]) -> list[str]:
    """Lists the paths at which the version takes other bytes than a rank has."""
    return [path for path, place in own.items() if place != taken[path] and not _are_equal(place, taken[path])]


def keep(
    call: Registration, rank: int, tags: Mapping[str, str], paths: Collection[str], content: Iterable[NewFile]
) -> None:
    """Stores a rank's model, which has these `paths`. Of two files in `content` with one path, it takes the later."""
    run, name = call.run, "".join("_" if sign in NOT_IN_LOGGED_NAMES else sign for sign in call.name)
    ready = LoggedModel.Status.READY
    model = logged.create(
        run.user, run.project, str(run.project_id), f"{name}-rank-{rank}", run=run, model_tags=tags, status=ready
    )
    files.attach(model, {file.path: file for file in content if file.path in paths}.values())
    record_warning(
        Attempt(run.pk, call.attempt),
        f"Ranks logged different files as the model {call.name!a}. Its version has the lowest rank's, and"
        f" `polyaxon model ls --run {run.pk}` lists the others. If they are copies of one model, log it on rank 0 only;"
        " if not, give each a name of its own.",
    )


def _are_equal(one: Place, other: Place) -> bool:
    entry, content = one.store.open(one.path)
    with content:
        other_entry, other_content = other.store.open(other.path)
        with other_content:
            blocks = iter(lambda: content.read(BLOCK), b"")
            return entry.size == other_entry.size and all(block == other_content.read(len(block)) for block in blocks)
