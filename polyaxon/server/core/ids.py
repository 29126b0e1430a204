"""Parses the ids in requests and files."""

import re

ID = "[0-9]{1,18}"
"""The pattern of an id, with no more digits than the database can hold."""


def id_in(text: str) -> int | None:
    return int(text) if re.fullmatch(ID, text) else None
