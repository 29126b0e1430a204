"""Holds a gang back until every pod's name resolves, since frameworks tend to give up on one that does not yet."""

from __future__ import annotations

import contextlib
import os
import socket

from .server import Failure, retry

PORT = 2221


def meet(me: str, first: str, size: int, patience: float) -> bytes:
    """All get the same random word, which stands in for POLYAXON_GANG_SECRET where no server makes one."""
    retry(lambda: socket.getaddrinfo(me, None), f"find {me} in the cluster's DNS", patience)
    if me == first:
        return _host(size - 1, patience)
    return retry(lambda: _join(me, first, patience), f"reach {first} on port {PORT}", patience)


def _host(expected: int, patience: float) -> bytes:
    arrived: dict[bytes, socket.socket] = {}
    family = socket.getaddrinfo(socket.gethostname(), None)[0][0]
    with socket.socket(family) as server:
        server.bind(("", PORT))
        server.listen(socket.SOMAXCONN)
        server.settimeout(patience)
        while len(arrived) < expected:
            try:
                guest, _ = server.accept()
            except socket.timeout:
                raise Failure(f"gather the gang: {len(arrived)} of {expected} peers came") from None
            guest.settimeout(5)
            try:
                if guest.recv(5) == b"here ":
                    arrived[guest.recv(255)] = guest
            except OSError:
                guest.close()
    word = os.urandom(32).hex().encode()
    for guest in arrived.values():
        with guest, contextlib.suppress(OSError):
            guest.sendall(word)
    return word


def _join(me: str, first: str, patience: float) -> bytes:
    with socket.create_connection((first, PORT), timeout=5) as host:
        host.sendall(f"here {me}".encode())
        host.settimeout(patience)
        word = host.makefile("rb").read()
    if not word:
        raise ConnectionError("it left before the gang was complete")
    return word
