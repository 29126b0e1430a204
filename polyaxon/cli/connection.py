"""Gives the commands their client."""

import os

from polyaxon.cli.output import note, printable
from polyaxon.client import Client
from polyaxon.client.locating import Locator
from polyaxon.client.settings import NEW_TOKEN_HINT, current_token, remote_url


def connect(*, to_submit: bool = False) -> Client:
    """Returns a client of the user's server. With `to_submit`, refuses one that differs from the environment."""
    locator = Locator(note)
    client = Client(locator.url, current_token(), on_lost=locator.reconnect, on_warning=_warn)
    locator.match_environment(client, to_submit=to_submit)
    return client


def bad_token_hint() -> str:
    if os.environ.get("POLYAXON_TOKEN"):
        return "Check that POLYAXON_TOKEN is for this server, and has neither expired nor been revoked."
    if remote_url():
        return "It has expired or been revoked; run `polyaxon login`."
    return NEW_TOKEN_HINT


def _warn(text: str) -> None:
    note(f"warning: {printable(text)}")
