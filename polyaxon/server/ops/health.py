"""Whether the database and the broker answer, found out within a time limit whatever they do."""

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
"""A question on a connection that died silently is never answered, though a new connection may work."""
_lock = threading.Lock()


def readiness() -> dict[str, bool]:
    """Callers share a question that is still open, so a part that hangs collects few threads."""
    with _lock:
        for part, ask in {"database": _ask_database, "broker": _ask_broker}.items():
            if part not in _questions or not _questions[part].is_open:
                _questions[part] = Question(part, ask)
                _questions[part].start()
        questions = dict(_questions)
    for question in questions.values():
        question.join(question.asked_at + TIME_LIMIT - time.monotonic())
    return {part: question.is_answered for part, question in questions.items()}


class Question(threading.Thread):
    def __init__(self, part: str, ask: Callable[[], None]) -> None:
        super().__init__(name=part, daemon=True)
        self.asked_at, self.is_answered, self._ask = time.monotonic(), False, ask

    def run(self) -> None:
        try:
            self._ask()
        except Exception as error:
            logger.warning("Not ready, since the %s fails: %s", self.name, error)
        else:
            self.is_answered = True

    @property
    def is_open(self) -> bool:
        return self.is_alive() and time.monotonic() - self.asked_at < GIVE_UP_AFTER


_questions: dict[str, Question] = {}


class Leader(NamedTuple):
    name: str
    silence: float
    """Seconds since it last renewed its leadership."""


def leader() -> Leader | None:
    """None until a monitor has run."""
    if not (row := Leadership.objects.values_list("holder", "renewed_at", Now()).first()):
        return None
    name, renewed_at, now = row
    return Leader(name, max((now - renewed_at).total_seconds(), 0))


def _ask_database() -> None:
    with closing(connection), connection.cursor() as cursor:
        cursor.execute("SELECT 1")


def _ask_broker() -> None:
    with app.connection_for_write() as broker:
        broker.ensure_connection(max_retries=0)
