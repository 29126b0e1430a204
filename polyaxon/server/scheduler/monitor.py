"""Turns what the backend sees, and the passing of time, into wake-ups. It also collects logs and tidies up."""

import asyncio
import logging
import queue
import threading
import time
from collections.abc import Callable, Iterable
from functools import partial

from django.conf import settings
from django.db import connection

from polyaxon.agent import spool
from polyaxon.backends.base import Attempt, Backend, KeepsLocalFiles, Rejected, Unavailable
from polyaxon.backends.registry import BACKENDS
from polyaxon.server.accounts.expiry import delete_expired
from polyaxon.server.artifacts import snapshots
from polyaxon.server.core.celery import wake
from polyaxon.server.experiments import submitter_env
from polyaxon.server.experiments.backends import backend_named, remove_orphans
from polyaxon.server.experiments.history import record_warning
from polyaxon.server.experiments.queue import request_admission
from polyaxon.server.metrics import printed
from polyaxon.server.metrics.recording import SpoolFollower
from polyaxon.server.ops import retention
from polyaxon.server.registry import files, registrations
from polyaxon.server.scheduler import leadership, requeue
from polyaxon.server.scheduler.requeue import resync_running
from polyaxon.server.scheduler.silence import SilenceWatch
from polyaxon.server.scheduler.usage import UsageMeter
from polyaxon.server.services.idle_culler import cull_idle

logger = logging.getLogger(__name__)


class Monitor:
    def __init__(self) -> None:
        self._changed: queue.SimpleQueue[int] = queue.SimpleQueue()
        self._warnings: queue.SimpleQueue[tuple[Attempt, str]] = queue.SimpleQueue()

    def run(self) -> None:
        # An embedded server that was restarted on Kubernetes still sees its local jobs to their end.
        at_hand = [name for name in BACKENDS if settings.EMBEDDED and BACKENDS[name].same_machine]
        backends = {name: backend_named(name) for name in (settings.BACKEND, *at_hand)}
        if settings.EMBEDDED:
            _repeat(leadership.seize, pause=5)
            _repeat(submitter_env.forget_expired, pause=600)
        _repeat(self._send_changes, pause=0.02)
        _repeat(lambda: record_warning(*self._warnings.get()), pause=0)
        _repeat(requeue.requeue_due, pause=0.5)
        _repeat(resync_running, pause=30)
        _repeat(request_admission, pause=5)  # other people's pods end, and nodes appear, without our being told
        for backend in backends.values():
            _repeat(partial(remove_orphans, backend), pause=60)
            if isinstance(backend, KeepsLocalFiles):
                _repeat(SpoolFollower(backend).read, pause=spool.EVERY)
        _repeat(printed.PrintedMetrics().read, pause=printed.EVERY)
        _repeat(SilenceWatch().look, pause=5)
        _repeat(cull_idle, pause=1)
        _repeat(delete_expired, pause=600)
        _repeat(snapshots.forget_unused, pause=600)
        _repeat(registrations.advance_all, pause=registrations.EVERY)
        _repeat(files.remove_unused, pause=600)
        _repeat(retention.expire, pause=600)
        _repeat(UsageMeter(backends[settings.BACKEND]).sample, pause=BACKENDS[settings.BACKEND].usage_interval)
        asyncio.run(self._watch(backends.values()))

    def changed(self, experiment: int) -> None:
        self._changed.put(experiment)

    def warned(self, attempt: Attempt, message: str) -> None:
        self._warnings.put((attempt, message))

    async def _watch(self, backends: Iterable[Backend]) -> None:
        await asyncio.gather(*(backend.watch(self) for backend in backends))

    def _send_changes(self) -> None:
        """Sends one wake-up for each changed experiment, however many of its pods have changed."""
        experiments = {self._changed.get()}
        while not self._changed.empty():
            experiments.add(self._changed.get())
        for experiment in experiments:
            wake(experiment)


def _repeat(job: Callable[[], None], pause: float) -> None:
    def loop() -> None:
        while True:
            try:
                job()
            except (Unavailable, Rejected, ConnectionError) as error:
                logger.warning("%s", error)
            except Exception:
                logger.exception("One of the monitor's periodic jobs failed; it will be tried again")
                connection.close()  # it may be broken
                time.sleep(1)
            time.sleep(pause)

    threading.Thread(target=loop, daemon=True).start()
