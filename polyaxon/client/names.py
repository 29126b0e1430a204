"""Puts names into routes, so that no name can lead to another route."""

from http import HTTPStatus
from urllib.parse import quote

from polyaxon.client.transport import DOT_NAMES, ApiError


def segment(name: str, what: str) -> str:
    """Writes a name as one part of a route. Encoding is not enough: servers and proxies decode before they route."""
    if not name or name in DOT_NAMES or "/" in name:
        raise ApiError(HTTPStatus.NOT_FOUND, f"There is no {what} {name!r}.")
    return quote(name, safe="", errors="replace")


def user_segment(username: str) -> str:
    """Writes a username as one part of a route. An account that 0.1.0 let be called `..` is written `~..`."""
    return f"~{username}" if username in DOT_NAMES else segment(username, "user")
