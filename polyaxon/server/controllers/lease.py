"""Leases, by which one worker at a time advances an experiment without a row lock while it calls a backend."""

import threading
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Self

from django.db import DatabaseError, connection, transaction
from django.db.models import Q, QuerySet
from django.utils import timezone

from polyaxon.server.core.celery import wake
from polyaxon.server.core.prepared import Rows, prepared
from polyaxon.server.experiments.models import Experiment

TERM = timedelta(seconds=30)
MAX_RENEWALS = 60
"""The renewals that one reconcile gets, so that a worker that hangs is replaced after ten minutes."""
TRUSTED_FOR = 1
"""For so many seconds after a renewal, a guard does not ask the database again."""


class LeaseLost(Exception):
    pass


@dataclass(frozen=True)
class Lease:
    experiment: int
    token: uuid.UUID
    due_at: datetime
    """The `due_at` that the claim stored. A request that comes meanwhile overwrites it, and is noticed by that."""

    @classmethod
    def claim(cls, experiment: int) -> Self | None:
        """Takes the lease. If another worker holds it, this returns None, and that worker will look again."""
        while True:
            now = timezone.now()
            lease = cls(experiment, uuid.uuid4(), now + TERM)
            if _free(experiment, now).update(lease_token=lease.token, lease_until=now + TERM, due_at=lease.due_at):
                return lease
            if _taken(experiment, now).update(due_at=now) or not Experiment.objects.filter(pk=experiment).exists():
                return None

    def load(self) -> Experiment:
        if not (experiment := _whole(self.experiment).first()):
            raise Experiment.DoesNotExist
        return experiment

    @contextmanager
    def writing(self) -> Iterator[bool]:
        """Opens a transaction if the lease still holds, and renews it. Yields whether a request has come meanwhile."""
        with transaction.atomic():
            if has_news := not self._row_without_news.update(lease_until=timezone.now() + TERM):
                self.renew()
            yield has_news

    def renew(self) -> None:
        if not self._row.update(lease_until=timezone.now() + TERM):
            raise LeaseLost

    def guard(self) -> Callable[[], None]:
        """Gives a function that raises LeaseLost or renews. It is cheap enough to call for each block of a copy."""
        renewed_at = 0.0

        def confirm() -> None:
            nonlocal renewed_at
            if not 0 <= (now := time.time()) - renewed_at < TRUSTED_FOR:  # the wall clock, which runs on in sleep
                self.renew()
                renewed_at = now

        return confirm

    @contextmanager
    def kept_alive(self) -> Iterator[None]:
        """Renews the lease from a thread. A worker that is frozen still loses it, so no action may count on this."""
        is_done = threading.Event()

        def keep() -> None:
            with suppress(LeaseLost), closing(connection):
                for _ in range(MAX_RENEWALS):
                    if is_done.wait(TERM.total_seconds() / 3):
                        return
                    with suppress(DatabaseError):  # the next try may still be in time
                        self.renew()

        threading.Thread(target=keep, daemon=True).start()
        try:
            yield
        finally:
            is_done.set()

    def release(self, due_at: datetime | None) -> None:
        if self._row_without_news.update(lease_token=None, lease_until=None, due_at=due_at):
            return
        if self._row.update(lease_token=None, lease_until=None):
            wake(self.experiment)

    @property
    def _row(self) -> Rows[Experiment]:
        return _held(self.experiment, self.token)

    @property
    def _row_without_news(self) -> Rows[Experiment]:
        return _held_without_news(self.experiment, self.token, self.due_at)


def unleased(experiments: QuerySet[Experiment], now: datetime) -> QuerySet[Experiment]:
    return experiments.filter(Q(lease_until=None) | Q(lease_until__lte=now))


def forget_leases() -> None:
    Experiment.objects.exclude(lease_token=None).update(lease_token=None, lease_until=None, due_at=timezone.now())


@prepared
def _free(pk: int, now: datetime) -> QuerySet[Experiment]:
    return unleased(Experiment.objects.filter(pk=pk), now)


@prepared
def _taken(pk: int, now: datetime) -> QuerySet[Experiment]:
    return Experiment.objects.filter(pk=pk, lease_until__gt=now)


@prepared
def _held(pk: int, token: uuid.UUID) -> QuerySet[Experiment]:
    return Experiment.objects.filter(pk=pk, lease_token=token)


@prepared
def _held_without_news(pk: int, token: uuid.UUID, due_at: datetime) -> QuerySet[Experiment]:
    return Experiment.objects.filter(pk=pk, lease_token=token, due_at=due_at)


@prepared
def _whole(pk: int) -> QuerySet[Experiment]:
    row = Experiment.objects.filter(pk=pk)
    return row.select_related("project__owner", "user", "outputs", "queue_entry", "overrides")
