"""Writes names into the paths of routes."""

from http import HTTPStatus
from urllib.parse import quote

from polyaxon.client.transport import DOT_NAMES, ApiError


def project_path(name: str) -> str:
    return f"projects/{segment(name, 'project')}/"


def segment(name: str, what: str) -> str:
    """Writes a name as one part of a route. Encoding is not enough: servers and proxies decode before they route."""
    if not name or name in DOT_NAMES or "/" in name:
        raise ApiError(HTTPStatus.NOT_FOUND, f"There is no {what} {name!r}.")
    return quote(name, safe="", errors="replace")
