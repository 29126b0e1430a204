"""Keeps a Python service's port to the proxy. Such a program seldom asks for a password, and often binds to 0.0.0.0."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

TABLES = ("/proc/net/tcp", "/proc/net/tcp6")
LISTENING = "0A"


def adapt(module: Any) -> None:
    """Has the `socket` module bind the service's port on the loopback, and on a shared machine refuse other users."""
    port, user = int(os.environ["POLYAXON_SERVICE_PORT"]), os.geteuid()
    real_bind, real_accept = module.socket.bind, module.socket.accept

    def bind(self: Any, address: Any) -> None:
        if isinstance(address, tuple) and address[1:2] == (port,) and address[0] in ("", "0.0.0.0", "::"):
            if self.family == module.AF_INET:
                address = ("127.0.0.1", port)
            elif self.family == module.AF_INET6:
                takes_ipv4 = not self.getsockopt(module.IPPROTO_IPV6, module.IPV6_V6ONLY)
                address = ("::ffff:127.0.0.1" if takes_ipv4 else "::1", port)
        real_bind(self, address)

    def accept(self: Any) -> Any:
        while True:  # as if a refused client had never come, since an error would end a plain accept loop
            connection, peer = real_accept(self)
            is_guarded = isinstance(peer, tuple) and self.getsockname()[1] == port
            # Asked twice, since the kernel may skip a row of a table that changes while it is read.
            if not (is_guarded and all(_is_foreign(peer[1], port, user) for _ in range(2))):
                return connection, peer
            connection.close()

    module.socket.bind = bind
    if os.environ["POLYAXON_PRIVATE_PORT"] == "user":
        module.socket.accept = accept


def _is_foreign(peer_port: int, port: int, user: int) -> bool:
    """Says whether the connection's other end is not this user's. Only Linux tells, so elsewhere it is taken to be."""
    rows = [line.split() for table in map(Path, TABLES) if table.exists() for line in table.read_text().splitlines()]
    ours, theirs = f":{port:04X}", f":{peer_port:04X}"
    if not any(row[1].endswith(ours) and row[3] == LISTENING for row in rows):
        return False
    # A socket that its process has closed has no inode, and shows as root's.
    owners = {row[7] if row[9] != "0" else "" for row in rows if row[1].endswith(theirs) and row[2].endswith(ours)}
    return owners != {str(user)}
