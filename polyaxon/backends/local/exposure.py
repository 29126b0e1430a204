"""Notices a service whose port is open to the network, where nothing asks who connects."""

import contextlib
import ipaddress
import time

import psutil

LOOK_EVERY = 0.25
LOOK_AGAIN_EVERY = 5
"""Once the program has its port. It may still restart on another address."""


class ExposureCheck:
    """Looks at the sockets of this process's descendants."""

    def __init__(self, port: int) -> None:
        self._port, self._due_at = port, 0.0

    def seconds_until_due(self) -> float:
        return max(0, self._due_at - time.monotonic())

    def problem(self) -> str:
        """Returns why the service must not go on, if a look is due and finds a reason."""
        if self.seconds_until_due():
            return ""
        hosts = self._hosts()
        self._due_at = time.monotonic() + (LOOK_AGAIN_EVERY if hosts else LOOK_EVERY)
        for host in hosts:
            address = ipaddress.ip_address(host)
            if not (getattr(address, "ipv4_mapped", None) or address).is_loopback:
                return (
                    f"it opened port {self._port} on {host}, where anyone on the network gets in without signing in."
                    " Have it listen on 127.0.0.1, or set POLYAXON_PUBLIC_PORT=1 in its env if you mean that"
                )
        return ""

    def _hosts(self) -> list[str]:
        found = []
        for process in psutil.Process().children(recursive=True):
            with contextlib.suppress(psutil.Error):
                found += [one.laddr for one in process.net_connections("tcp") if one.status == psutil.CONN_LISTEN]
        return [address[0] for address in found if address and address[1] == self._port]
