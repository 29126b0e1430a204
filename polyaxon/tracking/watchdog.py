"""A process beside a script outside the platform, which reports the run's end if the script cannot.

It also sends heartbeats, since a long call into C can hold up all the script's threads.
"""

from __future__ import annotations

import contextlib
import json
import os
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

from ..agent.server import PermanentError
from .delivery import RETRYABLE_ERRORS, Delivery
from .destination import OFFLINE, Destination
from .outbox import Outbox

CONFIG_VARIABLE = "POLYAXON_WATCHDOG"
"""The variable that holds the watchdog's settings. They include a token, and anyone can read a command line."""
PROGRAM = "import sys; sys.path.insert(0, sys.argv[1]); from polyaxon.tracking import watchdog; watchdog.main()"
LOOK_EVERY = 0.5
RETRY_AFTER = 5
DELIVERY_TIMEOUT = 600
"""Seconds for which the watchdog tries to deliver. After that the next tracked script does."""
GRACE_PERIOD = 5


def start(outbox: Outbox, destination: Destination) -> None:
    """Starts the watchdog, detached and in a session of its own, so that what kills the script's tree spares it."""
    if not sys.executable or getattr(sys, "frozen", False):  # then that program is no Python
        return
    config = [os.getpid(), outbox.key, str(destination.home), destination.host, destination.token]
    with contextlib.suppress(OSError, RuntimeError):
        subprocess.call(
            ["/bin/sh", "-c", '"$@" &', "sh", sys.executable, "-c", PROGRAM, str(Path(__file__).absolute().parents[2])],
            env={**os.environ, CONFIG_VARIABLE: json.dumps(config)},
            cwd="/",
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )


def main() -> None:
    script, key, home, host, token = json.loads(os.environ[CONFIG_VARIABLE])
    outbox, destination = Outbox(Path(home), key), Destination(Path(home), host, token)
    # A shutdown, or a batch system, signals every process at once. That is when there is an end to report.
    signal.signal(signal.SIGTERM, lambda *_: signal.alarm(GRACE_PERIOD))
    threading.Thread(target=_beat, args=(script, outbox, destination), daemon=True).start()
    while _is_open(outbox):
        state = _state(script)
        if state == "gone" and outbox.claim():
            return _deliver(outbox, destination)
        if state != "suspended" and not outbox.read("ending"):
            outbox.tick()
        time.sleep(LOOK_EVERY)
    return None


def _is_open(outbox: Outbox) -> bool:
    return outbox.read("run").get("host", OFFLINE) != OFFLINE and not outbox.read("delivered")


def _state(pid: int) -> str:
    """Returns a process's state. Without /proc every process seems gone, and the outbox's lock alone tells."""
    try:
        letter = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()[0]
    except (OSError, IndexError):
        return "gone"
    return {b"Z": "gone", b"X": "gone", b"T": "suspended"}.get(letter, "running")


def _beat(script: int, outbox: Outbox, destination: Destination) -> None:
    delivery = Delivery(outbox, destination)
    while True:
        time.sleep(RETRY_AFTER)
        if "id" in outbox.read("run") and _state(script) != "suspended":
            with contextlib.suppress(PermanentError, *RETRYABLE_ERRORS):
                delivery.beat()


def _deliver(outbox: Outbox, destination: Destination) -> None:
    """Delivers the run of a script that is gone. A refusal is left for the next script, which has a terminal."""
    deadline = time.monotonic() + DELIVERY_TIMEOUT
    with contextlib.suppress(PermanentError):
        while _is_open(outbox) and not outbox.read("refusal") and time.monotonic() < deadline:
            with contextlib.suppress(*RETRYABLE_ERRORS):
                return Delivery(outbox, destination).finish_abandoned()
            time.sleep(RETRY_AFTER)
    return None
