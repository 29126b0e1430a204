"""Ids, as requests and files spell them."""

import re

ID = "[0-9]{1,18}"
"""No more digits than the database can hold."""


def id_in(text: str) -> int | None:
    return int(text) if re.fullmatch(ID, text) else None
