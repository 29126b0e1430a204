"""Parses a retention period for logs or outputs."""

import re

HOUR = 3600
SECONDS = {"h": HOUR, "d": 24 * HOUR, "w": 7 * 24 * HOUR, "y": 365 * 24 * HOUR}
MAX_SECONDS = 100 * SECONDS["y"]


def parse_retention(written: str) -> int:
    """Returns a period in seconds. `90` and `6m` are refused: who meant days or months would lose everything."""
    advice = "write hours, days, weeks or years, such as 12h, 90d, 6w or 2y, or leave it unset to keep them for ever"
    if not (match := re.fullmatch(r"([0-9]{1,9}) ?([hdwy])", written.strip().lower())):
        raise ValueError(f"{written!r} is not a period; {advice}")
    seconds = int(match[1]) * SECONDS[match[2]]
    if not HOUR <= seconds <= MAX_SECONDS:
        raise ValueError(f"{written!r} is not between 1h and 100y; {advice}")
    return seconds
