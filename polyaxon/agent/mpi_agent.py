"""Carries mpirun's commands from the launcher to the other replicas, so that no image needs sshd.

    mpi_agent.py serve INTERFACE PORT                 on a worker
    mpi_agent.py ssh GANG_FILE [OPTION]... HOST CMD   on the launcher, in place of ssh

Each message is a line of JSON. The worker sends a challenge; the launcher sends a command, signed together with that
challenge under the gang's secret; the worker sends the command's output and then its exit status. The launcher stops
the command by closing its side of the connection.
"""

from __future__ import annotations

import contextlib
import getopt
import hmac
import json
import os
import secrets
import signal
import socket
import socketserver
import subprocess
import sys
import tempfile
import threading
import time
from io import BufferedIOBase
from pathlib import Path
from typing import Any

FAILED = 255  # as ssh
HANDSHAKE_SECONDS = 30
MAX_MESSAGE_BYTES = 4 * 1024 * 1024
STOP_SCRIPT = Path(__file__).with_name("stop.sh")


def serve(interface: str, port: int) -> None:
    secret = os.environ.pop("POLYAXON_GANG_SECRET", "")
    if not secret:
        sys.exit("POLYAXON_GANG_SECRET is not set, so the launcher could not be told from a stranger")
    # horovodrun gives every rank the launcher's variables. These names it does not have, so they stay this replica's.
    for name in ("SPOOL", "TASK_INFO"):
        os.environ[f"POLYAXON_AGENT_{name}"] = os.environ.get(f"POLYAXON_{name}", "")
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(128 + signal.SIGTERM))
    # Under `&` these are ignored, and ranks would inherit that. stop.sh tells a script's background jobs by it.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGQUIT, signal.SIG_DFL)
    # Open MPI's daemons clash when those of several replicas share a temporary folder.
    with tempfile.TemporaryDirectory(prefix="mpi") as scratch, Agent((interface, port), secret) as agent:
        os.environ["TMPDIR"] = scratch
        print("Waiting for the launcher, whose log will hold the output of this replica's ranks", flush=True)
        agent.serve_forever()


def ssh(gang_file: Path, arguments: list[str]) -> int:
    gang = json.loads(gang_file.read_text())
    with contextlib.suppress(getopt.GetoptError):
        words = without_options(arguments)
        if words and words[0] in gang["agents"]:
            host, port = gang["agents"][words[0]]
            return run_remotely((host, port), gang["secret"], " ".join(without_options(words[1:])))
    # Not one of ours: git, say, wants the real ssh.
    os.environ["PATH"] = os.pathsep.join(folder for folder in os.get_exec_path() if Path(folder) != gang_file.parent)
    try:
        os.execvp("ssh", ["ssh", *arguments])
    except FileNotFoundError:
        sys.exit(f"ssh is not installed, and the host is none of this experiment's: {', '.join(gang['agents'])}")


def without_options(words: list[str]) -> list[str]:
    """Strips ssh's leading options, none of which matters here. They may come both before and after the host."""
    return getopt.getopt(words, "46AaCnqTtvXxYc:F:i:l:o:p:")[1]


def run_remotely(address: tuple[str, int], secret: str, command: str) -> int:
    with connect(address) as connection, connection.makefile("rb") as replies:
        try:
            challenge = receive(replies)["challenge"]
            send(connection, command=command, signature=sign(secret, challenge, command))
            # While this process stays, mpirun is left alone, and so are the ranks that are saving.
            signal.signal(signal.SIGTERM, lambda *_: connection.shutdown(socket.SHUT_WR))
            while True:
                reply = receive(replies)
                if "status" in reply:
                    return int(reply["status"])
                sys.stdout.buffer.write(reply["output"].encode("latin-1"))
                sys.stdout.buffer.flush()
        except (OSError, ValueError):
            print(f"Lost the connection to the worker at {address[0]}:{address[1]}", file=sys.stderr)
            return FAILED


def connect(address: tuple[str, int]) -> socket.socket:
    """Connects to a worker, trying for ever: if the worker never starts, the platform ends the experiment."""
    while True:
        try:
            connection = socket.create_connection(address, timeout=5)
        except OSError:
            time.sleep(0.1)
        else:
            connection.settimeout(None)
            return connection


class Agent(socketserver.ThreadingTCPServer):
    allow_reuse_address = True
    daemon_threads = True

    def __init__(self, address: tuple[str, int], secret: str) -> None:
        self.secret = secret
        self.running: set[subprocess.Popen[bytes]] = set()
        self.stops: dict[subprocess.Popen[bytes], subprocess.Popen[bytes]] = {}
        self.stops_lock = threading.Lock()
        super().__init__(address, socketserver.BaseRequestHandler)

    def finish_request(self, request: Any, client_address: Any) -> None:
        with contextlib.suppress(OSError, ValueError):  # a port scan, or a launcher that has gone
            command = self.signed_command(request)
            if command is None:
                send(request, output="The worker refused the command: wrong secret\n")
            send(request, status=FAILED if command is None else self.run(command, request))

    def signed_command(self, connection: socket.socket) -> str | None:
        challenge = secrets.token_hex(16)
        connection.settimeout(HANDSHAKE_SECONDS)
        send(connection, challenge=challenge)
        with connection.makefile("rb") as requests:
            request = receive(requests)
        connection.settimeout(None)
        command, signature = str(request.get("command")), str(request.get("signature"))
        is_signed = hmac.compare_digest(signature.encode(), sign(self.secret, challenge, command).encode())
        return command if is_signed else None

    def run(self, command: str, connection: socket.socket) -> int:
        with subprocess.Popen(
            command,
            shell=True,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        ) as process:
            self.running.add(process)
            threading.Thread(target=self.stop_on_hangup, args=(process, connection), daemon=True).start()
            assert process.stdout is not None
            output = process.stdout.fileno()
            for chunk in iter(lambda: os.read(output, 65536), b""):
                send(connection, output=chunk.decode("latin-1"))
        self.running.discard(process)
        return process.returncode if process.returncode >= 0 else 128 - process.returncode

    def stop_on_hangup(self, process: subprocess.Popen[bytes], connection: socket.socket) -> None:
        with contextlib.suppress(OSError):
            connection.recv(1)
        self.stop(process)

    def stop(self, process: subprocess.Popen[bytes]) -> None:
        """Stops a command once, though both the launcher and this replica's own stop may ask."""
        with self.stops_lock:
            if process in self.running and process not in self.stops:
                self.stops[process] = subprocess.Popen(["/bin/sh", str(STOP_SCRIPT), str(process.pid)])

    def server_close(self) -> None:
        """Stops the running commands and waits for them, so that ranks get the grace period to save their work."""
        super().server_close()
        running = list(self.running)
        for process in running:
            self.stop(process)
        for process in [*running, *self.stops.values()]:
            process.wait()


def sign(secret: str, challenge: str, command: str) -> str:
    return hmac.new(secret.encode(), json.dumps([challenge, command]).encode(), "sha256").hexdigest()


def send(connection: socket.socket, **message: object) -> None:
    connection.sendall(json.dumps(message).encode() + b"\n")


def receive(stream: BufferedIOBase) -> dict[str, Any]:
    message = json.loads(stream.readline(MAX_MESSAGE_BYTES))
    if not isinstance(message, dict):
        raise ValueError("not a message")
    return message


if __name__ == "__main__":
    if sys.argv[1] == "serve":
        serve(sys.argv[2], int(sys.argv[3]))
    else:
        sys.exit(ssh(Path(sys.argv[2]), sys.argv[3:]))
