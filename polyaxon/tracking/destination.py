"""The server to which a run outside the platform reports."""

from __future__ import annotations

import json
import os
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

from ..agent.locks import is_held
from ..agent.server import Server

OFFLINE = "offline"
"""The host of a run that stays on disk. It is no URL, so no later script takes that run for one of its server's."""


class Destination(NamedTuple):
    home: Path
    host: str = ""
    """The server's URL, or empty for the home's embedded server."""
    token: str = ""

    def server(self) -> Server:
        """Returns the server's current URL and token. The embedded server may come back on another port."""
        if self.host:
            return Server(self.host, self.token, uses_proxy=True)
        try:
            announced = json.loads((self.home / "server.json").read_text())
            if announced["pid"] == _embedded_pid(self.home):  # or the port may be a stranger's by now
                return Server(announced["url"], (self.home / "token").read_text().strip())
        except (OSError, ValueError, KeyError):
            pass
        raise ConnectionError("the embedded server is not running")


def find(is_offline: bool = False) -> Destination:
    """Finds the server to report to, or raises LookupError with the reason. It never starts a server."""
    home = Path(os.environ.get("POLYAXON_HOME") or "~/.polyaxon").expanduser().absolute()
    if is_offline:
        return Destination(home, OFFLINE)
    host, token = os.environ.get("POLYAXON_HOST", "").strip(), os.environ.get("POLYAXON_TOKEN", "").strip()
    kept_host, kept_token = _login(home)
    host = host or kept_host
    if not host:
        if not _embedded_pid(home):
            raise LookupError("no server is configured (run `polyaxon login` or `polyaxon server start`)")
        return Destination(home)
    url = (host if "://" in host else f"http://{host}").rstrip("/")
    token = token or (kept_token if url == kept_host else "")
    if not (token and token.isascii() and token.isprintable()):
        raise LookupError("POLYAXON_HOST is set, but POLYAXON_TOKEN holds no token")
    if urlsplit(url).scheme not in ("http", "https") or not urlsplit(url).hostname:
        raise LookupError(f"POLYAXON_HOST is {host!r}, not a URL such as https://polyaxon.example.com")
    return Destination(home, url, token)


def _login(home: Path) -> tuple[str, str]:
    """Returns the server and the token that `polyaxon login` has stored."""
    try:
        kept = json.loads((home / "login.json").read_text())
        return str(kept["url"]), str(kept["token"])
    except (OSError, ValueError, TypeError, KeyError):
        return "", ""


def _embedded_pid(home: Path) -> int | None:
    """Returns the process id of the embedded server, which holds the home's lock while it lives."""
    try:
        with (home / "server.lock").open() as file:
            if is_held(file):
                return int(file.read() or 0) or None
    except (OSError, ValueError):
        pass
    return None
