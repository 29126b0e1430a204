"""Limits what a completion's pod fetches of the other completions' outputs, whose sum grows with each pod."""

from collections.abc import Iterable
from datetime import UTC, datetime

from django.db.models import QuerySet

from polyaxon.agent.files.folder import Entry
from polyaxon.agent.outputs.working_folder import IN_OUTPUTS
from polyaxon.backends.base import Attempt
from polyaxon.server.experiments.history import record_warning
from polyaxon.server.experiments.models import Experiment, SavedPath

MAX_BYTES = 64 << 20
MAX_FILES = 1000
LONG_AGO = datetime.fromtimestamp(0, UTC)
"""The time of a note of who wrote a path, so that no master waits for it as for a write in progress."""


def note_writer(experiment: Experiment, job: str, path: str) -> None:
    """Notes which completion wrote the path last, if one of a role that takes turns did."""
    if any(role.takes_turns for role in experiment.spec.roles):
        found = {"outputs_key": experiment.outputs_id, "path_hash": SavedPath.hash(path)}
        _notes(experiment).filter(**found).delete()
        if writer := _completion(experiment, job):
            SavedPath.objects.get_or_create(**found, job=writer, defaults={"since": LONG_AGO})


def to_fetch(experiment: Experiment, job: str, entries: Iterable[Entry]) -> list[Entry]:
    """Leaves out the working folders, and the older files of the role's other completions."""
    if not (own := _completion(experiment, job)):
        return list(entries)
    role = job.rpartition("-")[0]
    notes = _notes(experiment).filter(job__startswith=f"{role}:").exclude(job=own)
    of_others = set(notes.values_list("path_hash", flat=True))
    wanted, room, count = [], MAX_BYTES, 0
    outputs = [entry for entry in entries if not entry.path.startswith(f"{IN_OUTPUTS}/")]
    for entry in sorted(outputs, key=lambda entry: -entry.modified):
        if SavedPath.hash(entry.path) in of_others:
            if entry.size > room or count == MAX_FILES:
                continue
            room, count = room - entry.size, count + 1
        wanted.append(entry)
    if len(wanted) < len(outputs):
        record_warning(
            Attempt(experiment.pk, experiment.attempt),
            f"the completions of {role} have saved over {MAX_BYTES >> 20} MiB or {MAX_FILES:,} files, so a pod starts"
            " with only the newest of the others' files. All are kept; to read them all, use artifact_refs",
        )
    return sorted(wanted)


def _notes(experiment: Experiment) -> QuerySet[SavedPath]:
    return SavedPath.objects.filter(outputs_key=experiment.outputs_id, since=LONG_AGO)


def _completion(experiment: Experiment, job: str) -> str | None:
    if (turn := experiment.progress.turns.get(job)) is None:
        return None
    name, _, index = job.rpartition("-")
    role = experiment.spec.role(name)
    return f"{name}:{int(index) // role.batch.parallelism}:{turn}" if role.batch and role.takes_turns else None
