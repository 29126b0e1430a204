"""Delivers a run outside the platform, on threads that do what a pod's helper does."""

from __future__ import annotations

import contextlib
import threading
import time
from collections.abc import Callable
from typing import Any

from ..agent import spool
from ..agent.server import PermanentError
from . import watchdog
from .delivery import RETRYABLE_ERRORS, Delivery
from .destination import OFFLINE, Destination
from .notices import warn_once
from .outbox import Outbox, abandoned

LAST_TRIES = 3
RETRY_AFTER = 0.5


class ExternalRun:
    def __init__(self, outbox: Outbox, destination: Destination, project: str | None) -> None:
        """Starts delivering. With no project it waits for a record or the end, so that `init` can adopt the run."""
        self.outbox, self._destination = outbox, destination
        self._ending: dict[str, Any] = {}
        self._backlog: dict[str, int] = {}
        self._waiting_since = 0.0
        self._failures_in_a_row = 0
        self._has_ended, self._has_tried, self._is_exiting = (threading.Event() for _ in range(3))
        self._is_named = project is not None
        self._is_delivered = self._is_flushed = self._is_refused = False
        outbox.claim()
        outbox.write("run", {"host": destination.host, "project": project or ""})
        outbox.tick()
        if not self._is_offline:
            watchdog.start(outbox, destination)
        self._sender = threading.Thread(target=self._deliver, daemon=True)
        self._resender = threading.Thread(target=self._resend_abandoned, daemon=True)
        for thread in (self._sender, self._resender):
            with contextlib.suppress(RuntimeError):  # Python is shutting down; the next script will deliver it
                thread.start()

    @property
    def _is_offline(self) -> bool:
        return self._destination.host == OFFLINE

    def adopt(self, project: str, is_offline: bool) -> bool:
        if self._has_begun() or (self._is_offline and not is_offline):
            return False
        if is_offline:
            self._destination = Destination(self._destination.home, OFFLINE)
        with contextlib.suppress(OSError):
            self.outbox.write("run", {"host": self._destination.host, "project": project})
            self._is_named = True
        return self._is_named

    def end(self, status: str, message: str, timeout: float, after_backlog: bool) -> None:
        self._ending = self._ending or {"status": status, "message": message}
        self.outbox.tick()
        with contextlib.suppress(OSError):
            self.outbox.write("ending", self._ending)
        self._backlog = self.outbox.spooled_bytes() if after_backlog else {}
        self._waiting_since = time.monotonic()
        self._has_ended.set()
        try:
            while self._sender.is_alive() and not self._has_tried.is_set() and self._time_left(timeout):
                self._has_tried.wait(self._time_left(timeout))
            if self._resender.is_alive():
                self._resender.join(self._time_left(timeout))
        finally:  # also on Ctrl-C
            if not self._is_delivered:
                self._warn_undelivered()

    def clean_up(self, timeout: float) -> None:
        """Flushes and removes the outbox as the process exits. A script may still use its outputs after `end`."""
        self._is_exiting.set()
        if self._is_delivered:
            self._sender.join(timeout)
            if self._is_flushed and not self.outbox.has_records():
                self.outbox.remove()
            else:
                self._warn_undelivered()

    def _time_left(self, timeout: float) -> float:
        return max(0, self._waiting_since + timeout - time.monotonic())

    def _on_stored(self, stream: str, offset: int) -> None:
        self._failures_in_a_row = 0
        # Only what was logged before the end counts, or a child that goes on logging would hold the script.
        if offset < self._backlog.get(stream, 0):
            self._waiting_since = time.monotonic()

    def _has_begun(self) -> bool:
        if not self._is_named and self.outbox.has_records():
            self._is_named = True
        return self._is_named

    def _warn_undelivered(self) -> None:
        if self._is_offline:
            warn_once(f"this run is offline; `polyaxon import offline {self.outbox.path}` sends it to the server")
        elif not self._is_refused:
            sender = "a background process or the next tracked script"
            warn_once(f"the server lacks some of this run; {sender} will send it from {self.outbox.path}")

    def _deliver(self) -> None:
        delivery = Delivery(self.outbox, self._destination, self._on_stored)
        try:
            while not self._has_ended.is_set():
                self.outbox.tick()
                if self._has_begun() and not self._is_offline:
                    self._try(delivery.advance, 1)
                self._has_ended.wait(spool.EVERY)
            self._is_delivered = not self._is_offline and self._try(lambda: delivery.finish(self._ending), LAST_TRIES)
        finally:
            self._has_tried.set()
        if self._is_delivered:
            with contextlib.suppress(OSError):
                self.outbox.write("delivered", self._ending)  # which ends its watchdog
            self._is_exiting.wait()  # since Python 3.12, no thread can be started then
            self._is_flushed = self._try(delivery.flush, LAST_TRIES)

    def _try(self, step: Callable[[], None], tries: int) -> bool:
        self._is_refused, self._failures_in_a_row = False, 0
        while self._failures_in_a_row < tries:
            time.sleep(RETRY_AFTER * bool(self._failures_in_a_row))
            try:
                step()
                return True
            except PermanentError as error:
                self._is_refused = True
                _report_refusal("this run", self.outbox, error)
                break
            except RETRYABLE_ERRORS:
                self._failures_in_a_row += 1
        return False

    def _resend_abandoned(self) -> None:
        """Delivers what earlier scripts left."""
        while not self._is_offline:
            is_done = True
            for outbox in abandoned(self._destination.home, self._destination.host):
                try:
                    Delivery(outbox, self._destination).finish_abandoned()
                except PermanentError as error:
                    _report_refusal("an earlier run", outbox, error)
                except RETRYABLE_ERRORS:
                    is_done = False
            if is_done or self._has_ended.wait(10 * spool.EVERY):
                return


def _report_refusal(what: str, outbox: Outbox, error: PermanentError) -> None:
    """Warns that the server refused a run. Later scripts try again, but do not repeat the same warning."""
    refusal = {"words": str(error)}
    if outbox.read("refusal") != refusal:
        warn_once(f"{what} is not sent and stays in {outbox.path}, since {error}", outbox.key)
        with contextlib.suppress(OSError):
            outbox.write("refusal", refusal)
