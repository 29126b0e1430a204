"""Starts and stops the embedded server of a home folder."""

import contextlib
import fcntl
import os
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass

from polyaxon.client.transport import Unreachable
from polyaxon.home import Home, ServerInfo

START_TIMEOUT = 120
STOP_TIMEOUT = 15
MIN_FREE_BYTES = 1 << 20


@dataclass(frozen=True)
class Options:
    settings: dict[str, str]
    host: str | None = None
    port: int | None = None
    on_demand: bool = False

    @property
    def command(self) -> list[str]:
        place = [f"--{name}={value}" for name, value in (("host", self.host), ("port", self.port)) if value]
        return [sys.executable, "-P", "-m", "polyaxon.server.embedded", *place, *["--on-demand"] * self.on_demand]


def start(home: Home, options: Options) -> tuple[ServerInfo, bool]:
    """Starts the server unless it runs. Returns its details, and whether this call started it."""
    with _start_lock(home):
        deadline = time.monotonic() + START_TIMEOUT
        process, log_start = None, 0
        while not (info := home.running_server()):
            if not process and not home.server_pid():
                process, log_start = _spawn(home, options)
            if process and process.poll() is not None and not home.server_pid():
                if shutil.disk_usage(home.path).free < MIN_FREE_BYTES:  # then the log had no room for the cause
                    raise Unreachable(f"The server cannot start: the disk that holds {home.path} is full.")
                words = home.server_log.read_bytes()[log_start:].decode(errors="replace").strip().splitlines()[-1:]
                raise Unreachable(f"{''.join(words) or 'The server did not start.'} (more in {home.server_log})")
            if time.monotonic() > deadline:
                raise Unreachable(f"The server was not ready after {START_TIMEOUT} s; see {home.server_log}")
            time.sleep(0.02)
        return info, process is not None


def stop(home: Home) -> bool:
    """Stops the server, and returns whether there was one. Its jobs run on."""
    if not home.server_pid():
        return False
    with _start_lock(home):
        deadline = time.monotonic() + STOP_TIMEOUT
        _signal(home, signal.SIGTERM)
        while home.server_pid():
            if time.monotonic() > deadline:
                _signal(home, signal.SIGKILL)
            time.sleep(0.02)
        home.server_lock.write_text("")
    return True


def has_crashed(home: Home) -> bool:
    """Returns whether the server has ended without `stop`, which alone wipes the process id from the lock file."""
    with _start_lock(home):
        return not home.server_pid() and bool(home.server_lock.read_text())


def _spawn(home: Home, options: Options) -> tuple[subprocess.Popen[bytes], int]:
    env = os.environ | options.settings | {"POLYAXON_HOME": str(home.path)}
    with home.server_log.open("ab") as log:
        process = subprocess.Popen(
            options.command,
            env=env,
            cwd=home.path,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
        return process, log.tell()


def _signal(home: Home, number: signal.Signals) -> None:
    if pid := home.server_pid():
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, number)


@contextlib.contextmanager
def _start_lock(home: Home) -> Iterator[None]:
    try:
        home.make()
        lock = home.start_lock.open("w")
    except OSError as error:
        raise Unreachable(f"POLYAXON_HOME cannot be used: {error}") from error
    with lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield
