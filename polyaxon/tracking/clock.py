"""An external run's running time. It lies in the outbox, where the script and its watchdog both advance it."""

from __future__ import annotations

import contextlib
import json
import os
import threading
import time

from .outbox import Outbox

MAX_TICK = 3
"""Seconds. Of a longer gap between two ticks, the rest was spent asleep or suspended."""


def tick(outbox: Outbox) -> None:
    now, before = time.time(), outbox.read("clock")
    seconds = before["seconds"] + min(max(0, now - before["at"]), MAX_TICK) if before else 0
    draft = outbox.path / f".clock-{os.getpid()}-{threading.get_ident()}"
    with contextlib.suppress(OSError):  # the disk is full
        draft.write_text(json.dumps({"seconds": seconds, "at": now}))
        draft.replace(outbox.path / "clock.json")


def seconds_run(outbox: Outbox) -> float | None:
    return outbox.read("clock").get("seconds")
