"""Keeps a long queue's rounds of admission from taking a worker's threads, or most of its time."""

import threading
import time
from collections.abc import Callable
from datetime import datetime

CHEAP = 0.05
"""The seconds of CPU up to which a round may be followed by the next at once."""
REST_FACTOR = 6
MAX_REST = 3


class Rounds:
    def __init__(self, run: Callable[[datetime], None]) -> None:
        self._run, self._lock = run, threading.Lock()
        self._asked_at: datetime | None = None
        self._is_busy = False

    def ask(self, asked_at: datetime) -> None:
        """Runs a round. If another thread is running one, that one runs one more for all that was asked meanwhile."""
        with self._lock:
            self._asked_at = max(asked_at, self._asked_at or asked_at)
            if self._is_busy:
                return
            self._is_busy = True
        try:
            while latest := self._next():
                began = time.thread_time()
                self._run(latest)
                time.sleep(min(max(time.thread_time() - began - CHEAP, 0) * REST_FACTOR, MAX_REST))
        except BaseException:
            self._is_busy = False
            raise

    def _next(self) -> datetime | None:
        with self._lock:
            latest, self._asked_at = self._asked_at, None
            self._is_busy = latest is not None
            return latest
