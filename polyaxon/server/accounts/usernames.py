"""Which names an account may have, and how a name is written in a route."""

from urllib.parse import quote

from django.core.exceptions import ValidationError

from polyaxon.server.accounts.models import User
from polyaxon.server.core.errors import Refused

DOT_NAMES = (".", "..")
"""The names that browsers, proxies and HTTP libraries resolve in a path, and that so would lead to another route."""


def check_username(username: str) -> None:
    """Refuses a name that a new account may not have."""
    if username in DOT_NAMES:
        raise Refused(f"{username!r} cannot be a username, since it has another meaning in an address.")
    try:
        User._meta.get_field("username").clean(username, None)
    except ValidationError:
        raise Refused("A username has up to 150 letters, digits and @ . + - _ characters.") from None


def user_segment(username: str) -> str:
    """Writes a username as a part of a route. An account that 0.1.0 let be called `..` is written `~..`."""
    return f"~{username}" if username in DOT_NAMES else quote(username, safe="")


def username_in(segment: str) -> str:
    """Reads a username from a decoded part of a route."""
    return segment[1:] if segment.startswith("~") and segment[1:] in DOT_NAMES else segment
