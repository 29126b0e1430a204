"""Brings the server up to date with an outbox. Every step can be repeated without harm."""

from __future__ import annotations

import json
import time
from collections.abc import Callable
from typing import Any
from urllib.parse import quote

from ..agent.files.folder import Entry, Folder
from ..agent.outputs import saving
from ..agent.server import TRANSIENT_ERRORS, TooLarge, request, send_lines, send_outputs
from ..agent.spool import Spool
from . import records
from .destination import Destination
from .outbox import Outbox

JOB = "master-0"
BEAT_EVERY = 10
KILLED = {"status": "failed", "message": "its script was killed, or left without saying how it ended"}
RETRYABLE_ERRORS = (*TRANSIENT_ERRORS, ValueError, LookupError, TypeError)
"""Errors that are worth another try. The last three come of a proxy's page in place of an answer."""


class Delivery:
    def __init__(
        self, outbox: Outbox, destination: Destination, on_stored: Callable[[str, int], None] = lambda *_: None
    ) -> None:
        self._outbox, self._destination, self._on_stored = outbox, destination, on_stored
        self._folder = Folder(outbox.outputs)
        self._spool = Spool(outbox.spool, self._send_lines)
        self._saver = saving.Saver(self._folder, self._send_outputs, [])
        self._save_at = time.monotonic() + saving.EVERY
        self._beat_at = 0.0
        self._id = 0

    def advance(self) -> None:
        self.beat()
        self._spool.ship()
        if time.monotonic() >= self._save_at:
            self._saver.save(final=False)
            self._save_at = time.monotonic() + saving.EVERY

    def beat(self) -> None:
        """Sends a heartbeat, if one is due."""
        self._id = self._id or self._open()
        if time.monotonic() >= self._beat_at:
            self._send_lines(self._heartbeat())
            self._beat_at = time.monotonic() + BEAT_EVERY

    def finish(self, ending: dict[str, Any]) -> None:
        """Delivers everything and then the run's end, so that a run that has ended is whole."""
        end = self._heartbeat() + records.line(**ending).encode()
        try:
            self.flush()
        except TooLarge:  # the outbox keeps that file, and the run must not seem to go on
            self._send_lines(end)
            raise
        self._send_lines(end)

    def finish_abandoned(self) -> None:
        """Delivers the run of a script that is gone. The caller has claimed its outbox."""
        self.finish(self._outbox.read("ending") or KILLED)
        if not self._outbox.has_records():  # or a child of its script still logs
            self._outbox.remove()

    def flush(self) -> None:
        self._id = self._id or self._open()
        self._spool.ship()
        self._saver.save(final=True)

    def _heartbeat(self) -> bytes:
        seconds = self._outbox.read("clock").get("seconds")
        return b"" if seconds is None else records.line(seconds_run=seconds).encode()

    def _open(self) -> int:
        run = self._outbox.read("run")
        if "id" not in run:
            project = run["project"] or self._ask("me/")["default_project"]
            run["id"] = self._ask(f"projects/{quote(project, safe='')}/external-runs/", {})["id"]
            # The key alone would not do: under another token, or after a deletion, it opens a second run.
            self._outbox.write("run", run)
        return int(run["id"])

    def _ask(self, route: str, body: dict[str, Any] | None = None) -> Any:
        headers = {"Content-Type": "application/json", "Idempotency-Key": self._outbox.key}
        data = None if body is None else json.dumps(body).encode()
        with request(route, data, headers, server=self._destination.server()) as answer:
            return json.load(answer)

    def _send_lines(self, lines: bytes, stream: str = "", offset: int = 0) -> None:
        send_lines(self._id, JOB, lines, stream, offset, self._destination.server())
        self._on_stored(stream, offset)

    def _send_outputs(self, paths: list[str], removed: list[str]) -> None:
        send_outputs(self._id, JOB, self._folder, paths, list(map(Entry, removed)), self._destination.server())
