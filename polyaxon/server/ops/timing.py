"""How long reconciles take. Each worker adds its times up in memory, and now and then to the database's."""

import logging
import threading
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing, contextmanager

from django.db import Error, connection, transaction
from django.db.models import F

from polyaxon.server.ops.models import ReconcileTally

logger = logging.getLogger(__name__)

BOUNDS = ("0.005", "0.01", "0.025", "0.05", "0.1", "0.25", "0.5", "1.0", "2.5", "5.0", "10.0", "30.0", "+Inf")
FLUSH_AFTER = 5


class ReconcileTimer:
    def __init__(self, flush_after: float = FLUSH_AFTER) -> None:
        self._flush_after = flush_after
        self._lock = threading.Lock()
        self._unsaved: defaultdict[str, tuple[int, float]] = defaultdict(lambda: (0, 0.0))

    @contextmanager
    def timing(self) -> Iterator[None]:
        began = time.monotonic()
        try:
            yield
        finally:
            self.record(time.monotonic() - began)

    def record(self, seconds: float) -> None:
        self._add(next(bound for bound in BOUNDS if seconds <= float(bound)), 1, seconds)

    def flush(self) -> None:
        with self._lock:
            taken = dict(self._unsaved)
            self._unsaved.clear()
        try:
            _store(taken)
        except Error as error:
            logger.warning("Could not store the reconciles' times; trying again: %s", error)
            for bound, (count, seconds) in taken.items():
                self._add(bound, count, seconds)

    def _add(self, bound: str, count: int, seconds: float) -> None:
        with self._lock:
            if not self._unsaved:
                timer = threading.Timer(self._flush_after, self._flush_and_disconnect)
                timer.daemon = True
                timer.start()
            count_before, seconds_before = self._unsaved[bound]
            self._unsaved[bound] = count_before + count, seconds_before + seconds

    def _flush_and_disconnect(self) -> None:
        with closing(connection):
            self.flush()


@transaction.atomic
def _store(times: dict[str, tuple[int, float]]) -> None:
    for bound, (count, seconds) in sorted(times.items()):  # in one order, so that two workers cannot deadlock
        row = ReconcileTally.objects.filter(bound=bound)
        while not row.update(count=F("count") + count, seconds=F("seconds") + seconds):
            ReconcileTally.objects.get_or_create(bound=bound)
