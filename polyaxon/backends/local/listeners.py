"""Finds where a service's program listens. Local jobs share the machine's ports, so a port alone proves nothing."""

import contextlib
import ipaddress
import socket
from typing import NamedTuple

import psutil

from polyaxon.backends.base import NotListening
from polyaxon.backends.local import job_folder
from polyaxon.backends.local.job_folder import JobFolder
from polyaxon.backends.local.ports import LOOPBACK
from polyaxon.spec.messages import listing


class Listener(NamedTuple):
    host: str
    port: int
    pid: int | None
    """None for a process of another user."""


def connect(folder: JobFolder, port: int) -> socket.socket:
    """Connects to the port, provided that the job alone listens on it. Raises NotListening or OSError."""
    listeners = _listeners()
    own = [listener for listener in listeners if _belongs_to(folder, listener.pid)]
    on_the_port = [listener for listener in listeners if listener.port == port]
    if not set(on_the_port) <= set(own):  # even if the job listens too, as SO_REUSEPORT allows
        raise NotListening(f"another program on this machine has port {port}; stop that, or use another port")
    if not on_the_port:
        others = listing([str(number) for number in sorted({listener.port for listener in own})])
        hint = f", but its program listens on {others}; make the file and the program agree" if own else ""
        raise NotListening(f"nothing listens on port {port} yet{hint}")
    host = on_the_port[0].host
    if ipaddress.ip_address(host).is_unspecified:
        host = "::1" if ":" in host else LOOPBACK
    return socket.create_connection((host, port), 5)


def _listeners() -> list[Listener]:
    try:
        found = [(one.laddr, one.status, one.pid) for one in psutil.net_connections("tcp")]
    except psutil.AccessDenied:  # macOS shows only one's own processes
        found = []
        for process in psutil.process_iter():
            with contextlib.suppress(psutil.Error):
                found += [(one.laddr, one.status, process.pid) for one in process.net_connections("tcp")]
    return [Listener(*address, pid) for address, status, pid in found if address and status == psutil.CONN_LISTEN]


def _belongs_to(folder: JobFolder, pid: int | None) -> bool:
    with contextlib.suppress(psutil.Error, OSError):
        return pid is not None and job_folder.is_marked(psutil.Process(pid), str(folder.path))
    return False
