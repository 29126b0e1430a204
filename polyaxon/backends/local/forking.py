"""A process that forks the supervisors, which spares each the 50 ms of starting Python. It ends with the server.

The server cannot fork them itself, since it has threads.
"""

import os
import signal
import socket
import subprocess
import sys
import threading
from collections.abc import Sequence

from polyaxon.backends.local import supervisor


class Forker:
    """The server's handle on the forking process, which it starts on first use."""

    def __init__(self) -> None:
        self._one_at_a_time = threading.Lock()
        self._process: subprocess.Popen[bytes] | None = None
        self._requests: socket.socket

    def fork(self, line: int, lock: int, errors: int) -> None:
        """Starts a supervisor, which gets copies of the descriptors."""
        with self._one_at_a_time:
            if not self._process or self._process.poll() is not None:
                self._start()
            socket.send_fds(self._requests, [b"."], [lock, errors, line])

    def close(self) -> None:
        """Ends the forking process. Its supervisors go on."""
        if self._process:
            self._requests.close()
            self._process.wait()

    def _start(self) -> None:
        self.close()
        self._requests, child_end = socket.socketpair()
        with child_end:
            command = [sys.executable, "-P", "-m", __name__]
            self._process = subprocess.Popen(
                command, stdin=child_end.fileno(), stdout=subprocess.DEVNULL, cwd="/", start_new_session=True
            )


def main() -> None:
    if descriptors := _fork_on_request():
        lock, errors, line = descriptors
        os.setsid()
        os.dup2(errors, sys.stderr.fileno())
        supervisor.supervise(socket.socket(fileno=line), lock)
        os._exit(0)  # taking Python down in order costs more than all else that a short job's supervisor does


def _fork_on_request() -> Sequence[int]:
    """Forks for each request. Returns the descriptors in each child, and none in the parent when the server ends."""
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # so the kernel reaps them
    with socket.socket(fileno=sys.stdin.fileno()) as requests:
        while descriptors := socket.recv_fds(requests, 1, 3)[1]:
            if not os.fork():
                break
            for descriptor in descriptors:
                os.close(descriptor)
    os.open(os.devnull, os.O_RDONLY)  # as standard input, lest another file take its number
    return descriptors


if __name__ == "__main__":
    main()
