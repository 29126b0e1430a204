"""Elects the one monitor that works, through a row that it keeps renewing. A log must have one writer."""

import logging
import secrets
import socket
import threading
import time
from datetime import timedelta
from functools import cache

from django.conf import settings
from django.db import Error, connection
from django.db.models import Q
from django.db.models.functions import Now

from polyaxon.server.scheduler.models import Leadership

logger = logging.getLogger(__name__)

TERM = timedelta(seconds=20)
SURE_FOR = 15
"""The seconds for which a leader works on without renewing. It has stopped by the time that its term ends."""
RENEW_EVERY = 1
NOBODY = ""


class Candidate:
    """Competes for the lead on a thread of its own, so that a database that hangs cannot keep it from stepping down."""

    def __init__(self) -> None:
        self._sure_until = float("-inf")
        self._withdrawn = threading.Event()
        self._thread = threading.Thread(target=self._stand, daemon=True)
        self._thread.start()

    @property
    def is_leader(self) -> bool:
        return time.monotonic() < self._sure_until

    def withdraw(self) -> None:
        """Lets another take over at once. If the database does not answer, the term runs out instead."""
        self._withdrawn.set()
        self._thread.join(timeout=5)

    def _stand(self) -> None:
        while not self._withdrawn.is_set():
            asked_at = time.monotonic()
            try:
                self._sure_until = asked_at + SURE_FOR if claim(own_name()) else float("-inf")
            except Error as error:
                logger.warning("The monitor cannot reach the database: %s", error)
                connection.close()
            self._withdrawn.wait(RENEW_EVERY)
        Leadership.objects.filter(holder=own_name()).update(holder=NOBODY)


def claim(name: str) -> bool:
    """Takes the lead if it is vacant, or renews it."""
    is_open = Q(holder__in=[name, NOBODY]) | Q(renewed_at__lt=Now() - TERM)
    if Leadership.objects.filter(is_open).update(holder=name, renewed_at=Now()):
        return True
    return Leadership.objects.get_or_create(pk=1, defaults={"holder": name, "renewed_at": Now()})[1]


def seize() -> None:
    """Takes the lead without an election: the home's lock allows only one embedded server."""
    Leadership.objects.update_or_create(pk=1, defaults={"holder": own_name(), "renewed_at": Now()})


@cache
def own_name() -> str:
    """Returns this monitor's name. It is kept in the home, so a restarted monitor need not wait for its own term."""
    return f"{socket.gethostname()} ({settings.HOME.read_or_create('monitor-name', lambda: secrets.token_hex(4))})"
