"""The Warning header, as Kubernetes has it: for an answer whose body has no room for remarks."""

import json
from itertools import accumulate

MAX_HEADER_LENGTH = 3000
"""A proxy commonly takes 4 KiB of headers."""


def as_headers(warnings: list[str]) -> dict[str, str]:
    values = list(map(_value, warnings))
    fitting = sum(length <= MAX_HEADER_LENGTH for length in accumulate(len(value) + 2 for value in values))
    if fitting < len(values):
        values[fitting:] = [_value(f"{len(values) - fitting} more did not fit here; a submission lists them all")]
    return {"Warning": ", ".join(values)} if values else {}


def _value(text: str) -> str:
    return f"299 - {json.dumps(text)}"
