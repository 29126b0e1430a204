"""Checks whether the database and the broker answer, within a time limit, and which monitor leads."""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import closing
from typing import NamedTuple

from django.db import connection
from django.db.models.functions import Now

from polyaxon.server.core.celery import app
from polyaxon.server.scheduler.models import Leadership

logger = logging.getLogger(__name__)

TIME_LIMIT = 2
GIVE_UP_AFTER = 15
"""The seconds after which a hung check is replaced, since a new connection may work where the old has died."""
_lock = threading.Lock()


def readiness() -> dict[str, bool]:
    """Returns whether each part answers. Callers share a pending check, so a part that hangs collects few threads."""
    with _lock:
        for part, ping in {"database": _ping_database, "broker": _ping_broker}.items():
            if part not in _checks or not _checks[part].is_pending:
                _checks[part] = Check(part, ping)
                _checks[part].start()
        checks = dict(_checks)
    for check in checks.values():
        check.join(check.started_at + TIME_LIMIT - time.monotonic())
    return {part: check.has_passed for part, check in checks.items()}


class Check(threading.Thread):
    def __init__(self, part: str, ping: Callable[[], None]) -> None:
        super().__init__(name=part, daemon=True)
        self.started_at, self.has_passed, self._ping = time.monotonic(), False, ping

    def run(self) -> None:
        try:
            self._ping()
        except Exception as error:
            logger.warning("Not ready, since the %s fails: %s", self.name, error)
        else:
            self.has_passed = True

    @property
    def is_pending(self) -> bool:
        return self.is_alive() and time.monotonic() - self.started_at < GIVE_UP_AFTER


_checks: dict[str, Check] = {}


class Leader(NamedTuple):
    name: str
    staleness: float
    """Seconds since it last renewed its leadership."""


def leader() -> Leader | None:
    """Returns the monitor that leads, or None if none has ever run."""
    if not (row := Leadership.objects.values_list("holder", "renewed_at", Now()).first()):
        return None
    name, renewed_at, now = row
    return Leader(name, max((now - renewed_at).total_seconds(), 0))


def _ping_database() -> None:
    with closing(connection), connection.cursor() as cursor:
        cursor.execute("SELECT 1")


def _ping_broker() -> None:
    with app.connection_for_write() as broker:
        broker.ensure_connection(max_retries=0)
