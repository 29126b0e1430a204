"""The Celery app. A message says only "look at this", so losing or repeating one costs only time."""

import logging
import time
from datetime import datetime
from typing import Any

from celery import Celery
from kombu.exceptions import OperationalError
from kombu.transport import memory

logger = logging.getLogger(__name__)

RECONCILE = "polyaxon.reconcile"
ADMIT = "polyaxon.admit"
WORKER_OPTIONS: dict[str, Any] = {
    "pool_cls": "threads",
    "concurrency": 8,
    "without_gossip": True,
    "without_mingle": True,
    "without_heartbeat": True,
}

app = Celery("polyaxon")
app.config_from_object("django.conf:settings", namespace="CELERY")


def wake(experiment: int) -> None:
    _send(RECONCILE, experiment)


def requeue_experiment(experiment: int, due_at: datetime) -> None:
    """Sends a message as `wake` does, which is dropped if the experiment is reconciled before it arrives."""
    _send(RECONCILE, experiment, due_at=due_at)


def wake_admission() -> None:
    _send(ADMIT, time.time())


def _send(task: str, argument: float, **options: datetime) -> None:
    try:
        app.send_task(task, [argument], options, ignore_result=True)
    except OperationalError as error:
        fields = {"experiment": argument} if task == RECONCILE else {}
        logger.warning("The broker did not take a message; the monitor will send it again: %s", error, extra=fields)


MAX_WAIT = 1
"""The seconds for which the in-process worker waits for a message. It does its housekeeping in between."""


class Channel(memory.Channel):
    def _get(self, queue: str, timeout: float | None = None) -> Any:
        return self._queue_for(queue).get(timeout=MAX_WAIT)


class Transport(memory.Transport):
    Channel = Channel
    polling_interval = None
