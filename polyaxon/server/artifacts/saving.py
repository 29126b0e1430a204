"""Takes the outputs that pods send. Replicas' files merge by path, and those that the first replica wrote win."""

import contextlib
import hashlib
import json
import tarfile
import time
from collections.abc import Iterator, Sequence
from datetime import timedelta
from functools import cached_property
from pathlib import PurePosixPath
from typing import IO, Any

from django.utils import timezone

from polyaxon.agent.files import archive, store
from polyaxon.agent.files.archive import OverLimit
from polyaxon.agent.files.folder import BadPath, Entry
from polyaxon.backends.base import Attempt
from polyaxon.server.artifacts.outputs import unexpired_store
from polyaxon.server.core.errors import Refused
from polyaxon.server.experiments.history import record_warning
from polyaxon.server.experiments.models import Experiment, SavedPath, SavingMark
from polyaxon.server.registry import registrations
from polyaxon.server.registry.registering import STAGING

WRITE_TIMEOUT = timedelta(minutes=10)
"""How long a replica may take to write a path. After that it is taken to have died."""


def receive(experiment: Experiment, job: str, body: IO[bytes]) -> None:
    writer = _writer(experiment, job)
    try:
        for entry, content in archive.unpack(body):
            if content and entry.path.startswith(f"{STAGING}/") and registrations.are_sent(experiment):
                registrations.inbox(experiment).put(entry, content)
            elif content is None and entry.modified:
                writer.remove_if_no_newer(entry)
            else:
                writer.write(entry, content)
    except OverLimit as error:
        raise Refused(f"In this archive of outputs, {error}.") from None
    except (tarfile.TarError, BadPath) as error:
        raise Refused(f"This is not a tar archive of outputs: {error}.") from None
    if not experiment.traits.is_managed:
        registrations.advance(experiment.pk)


def store_mark(experiment: Experiment, job: str, mark: dict[str, Any]) -> None:
    _replicas(experiment, job)
    SavingMark.objects.update_or_create(
        experiment=experiment, job=job, defaults={"attempt": experiment.attempt, "content": json.dumps(mark)}
    )


def marks_of(experiment: Experiment) -> dict[str, Any]:
    marks = SavingMark.objects.filter(experiment=experiment, attempt=experiment.attempt)
    return {job: json.loads(content) for job, content in marks.values_list("job", "content")}


def _replicas(experiment: Experiment, job: str) -> list[str]:
    """Gives the names of all, and refuses a `job` that is none of them."""
    if job not in (names := [replica.name for replica in experiment.plan.replicas]):
        raise Refused(f"Experiment {experiment.pk} has no job {job!r}.")
    return names


def _writer(experiment: Experiment, job: str) -> "Writer":
    """Only pods that work side by side have a master. One that comes later may change what it has found."""
    names, spec = _replicas(experiment, job), experiment.spec
    if all(role.batch.is_lockstep for role in spec.roles if role.batch):
        return Writer(experiment, job, names[0], is_alone=len(names) == 1)
    role = spec.role(job.rpartition("-")[0])
    if role.takes_turns or role.count == 1:
        return Writer(experiment, job, job, is_alone=True)
    return Writer(experiment, job, f"{role.name}-0", is_alone=False, masters=[f"{one.name}-0" for one in spec.roles])


class Writer:
    def __init__(
        self, experiment: Experiment, job: str, master: str, *, is_alone: bool, masters: Sequence[str] = ()
    ) -> None:
        """`masters` are those of the other roles, whose claims last and are not waited for."""
        self._experiment, self._job, self._master, self._is_alone = experiment, job, master, is_alone
        self._masters = [master, *masters]
        self._claims = SavedPath.objects.filter(outputs_key=experiment.outputs_id)

    @cached_property
    def _store(self) -> store.Store:
        return unexpired_store(self._experiment)

    def write(self, entry: Entry, content: IO[bytes] | None) -> None:
        with self._turn(entry.path) as may_write:
            if not may_write:
                return
            try:
                if content is None:
                    self._store.remove(entry.path)
                    self._claims.filter(job=self._job, path_hash=_hash(entry.path)).delete()
                elif self._job == self._master:
                    store.overwrite(self._store, entry, content)
                else:
                    self._store.put(entry, content)
            except (IsADirectoryError, BadPath) as error:
                why = "a folder has that name" if isinstance(error, IsADirectoryError) else error
                attempt = Attempt(self._experiment.pk, self._experiment.attempt)
                record_warning(attempt, f"{self._job}: the output {entry.path!a} was not saved: {why}")

    def remove_if_no_newer(self, removal: Entry) -> None:
        for path in store.no_newer(self._store, removal.path, removal.modified):
            self.write(Entry(path), None)

    @contextlib.contextmanager
    def _turn(self, path: str) -> Iterator[bool]:
        """Says whether this replica may write the path. Each claims it before looking, so one of two sees the other."""
        if self._is_alone:
            yield True
            return
        claim, _ = self._claims.update_or_create(
            outputs_key=self._experiment.outputs_id,
            path_hash=_hash(path),
            job=self._job,
            defaults={"since": timezone.now()},
        )
        if self._job == self._master:
            peers = self._claims.filter(path_hash=claim.path_hash).exclude(job__in=self._masters)
            while peers.filter(since__gt=timezone.now() - WRITE_TIMEOUT).exists():
                time.sleep(0.1)
            yield True
            return
        try:
            in_the_way = [claim.path_hash, *(_hash(str(parent)) for parent in PurePosixPath(path).parents)]
            yield not self._claims.filter(job=self._master, path_hash__in=in_the_way).exists()
        finally:
            claim.delete()


def _hash(path: str) -> str:
    """Hashes a path, which may be longer than an index allows and need not be text."""
    return hashlib.sha256(path.encode(errors="surrogateescape")).hexdigest()
