"""Serves the server's API on a pod's loopback, for a server that pods have no route to, such as one on a laptop.

The server connects to TUNNEL_PORT through Kubernetes' port forwarding, and waits. Each local client is joined to one
such connection.
"""

from __future__ import annotations

import contextlib
import socket
import threading
from collections.abc import Callable

TUNNEL_PORT = 2220
API_PORT = 2219
CALL = b"?"
ANSWER = b"!"
TIMEOUT = 10


def start() -> None:
    _in_background(_serve, _listen(API_PORT), _listen(TUNNEL_PORT))


def _serve(api: socket.socket, tunnel: socket.socket) -> None:
    tunnel.settimeout(TIMEOUT)
    while True:
        _in_background(_join, api.accept()[0], tunnel)


def _join(client: socket.socket, tunnel: socket.socket) -> None:
    with client, contextlib.suppress(OSError):
        while True:
            with tunnel.accept()[0] as connection:
                if _is_alive(connection):
                    _in_background(_copy_stream, client, connection)
                    _copy_stream(connection, client)
                    return


def _is_alive(connection: socket.socket) -> bool:
    try:
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        connection.settimeout(TIMEOUT)
        connection.sendall(CALL)
        return connection.recv(1) == ANSWER
    except OSError:
        return False
    finally:
        connection.settimeout(None)


def _copy_stream(source: socket.socket, target: socket.socket) -> None:
    with contextlib.suppress(OSError):
        for block in iter(lambda: source.recv(1 << 18), b""):
            target.sendall(block)
    with contextlib.suppress(OSError):
        target.shutdown(socket.SHUT_RDWR)


def _listen(port: int) -> socket.socket:
    listener = socket.socket()
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    listener.bind(("127.0.0.1", port))
    listener.listen(socket.SOMAXCONN)
    return listener


def _in_background(work: Callable[[socket.socket, socket.socket], None], *sockets: socket.socket) -> None:
    threading.Thread(target=work, args=sockets, daemon=True).start()
