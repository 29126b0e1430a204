"""Holds a gang back until every pod's name resolves, since frameworks tend to give up on one that does not yet."""

from __future__ import annotations

import contextlib
import os
import socket

from .server import PermanentError, retry

PORT = 2221


def wait_for_gang(me: str, first: str, size: int, timeout: float) -> bytes:
    """Waits for the whole gang, and returns a random secret that all share, for pods that the server gave none."""
    retry(lambda: socket.getaddrinfo(me, None), f"find {me} in the cluster's DNS", timeout)
    if me == first:
        return _gather(size - 1, timeout)
    return retry(lambda: _join(me, first, timeout), f"reach {first} on port {PORT}", timeout)


def _gather(expected: int, timeout: float) -> bytes:
    arrived: dict[bytes, socket.socket] = {}
    family = socket.getaddrinfo(socket.gethostname(), None)[0][0]
    with socket.socket(family) as server:
        server.bind(("", PORT))
        server.listen(socket.SOMAXCONN)
        server.settimeout(timeout)
        while len(arrived) < expected:
            try:
                peer, _ = server.accept()
            except socket.timeout:
                raise PermanentError(f"gather the gang: {len(arrived)} of {expected} peers came") from None
            peer.settimeout(5)
            try:
                if peer.recv(5) == b"here ":
                    arrived[peer.recv(255)] = peer
            except OSError:
                peer.close()
    secret = os.urandom(32).hex().encode()
    for peer in arrived.values():
        with peer, contextlib.suppress(OSError):
            peer.sendall(secret)
    return secret


def _join(me: str, first: str, timeout: float) -> bytes:
    with socket.create_connection((first, PORT), timeout=5) as host:
        host.sendall(f"here {me}".encode())
        host.settimeout(timeout)
        secret = host.makefile("rb").read()
    if not secret:
        raise ConnectionError("it left before the gang was complete")
    return secret
