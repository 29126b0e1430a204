"""Reads unquoted text as a number or a boolean, and formats values for messages."""

import math
import re
from typing import Any

_BOOLEANS = {
    spelling: meaning
    for words, meaning in ((("true", "yes", "on"), True), (("false", "no", "off"), False))
    for word in words
    for spelling in (word, word.capitalize(), word.upper())
}
_NOT_FINITE = {".nan": "NaN", ".inf": "Infinity", "+.inf": "Infinity", "-.inf": "-Infinity"}
# No octal and no base 60, so that `007` and `1:10:2` stay what they look like.
_INTEGER = re.compile(r"[-+]?(0|[1-9][0-9]{0,307}|[1-9][0-9]{0,2}(_[0-9]{3}){1,9}|0x[0-9a-fA-F]{1,16})")
_FLOAT = re.compile(r"[-+]?(([0-9]+\.[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?|[0-9]+[eE][-+]?[0-9]+)")
_SCIENTIFIC = re.compile(r"-?[1-9]0?(\.[0-9]+)?[eE][-+]?[0-9]{1,2}")
_FRACTION = re.compile(r"-?0?\.[0-9]{0,16}[1-9]")


class Bare(str):
    """Unquoted text. Its place decides: a text field keeps it as written, any other reads a number or a boolean."""


def typed(value: Any) -> Any:
    """Returns JSON data with each Bare read as a number, a boolean or text. Dates and infinities are text."""
    match value:
        case dict():
            return {str(key): typed(item) for key, item in value.items()}
        case list():
            return [typed(item) for item in value]
        case Bare() if value in _BOOLEANS:
            return _BOOLEANS[value]
        case Bare() if _INTEGER.fullmatch(value):
            return int(value, 0)
        case Bare() if _FLOAT.fullmatch(value) and math.isfinite(float(value)):
            return float(value)
        case Bare():
            return _NOT_FINITE.get(value.lower(), str(value))
    return value


def bare_if_lossless(text: str) -> str:
    """Marks text as Bare unless typing it would lose something: `1e-5` may be a number, but `1.10` stays text."""
    meaning = typed(Bare(text))
    lossless = isinstance(meaning, bool) or str(meaning) == text
    return Bare(text) if lossless or _SCIENTIFIC.fullmatch(text) or _FRACTION.fullmatch(text) else str(text)


def number(text: Any) -> int | float:
    """Parses a number, quoted or not. A whole number stays an int. Raises ValueError."""
    written = str(text).strip()
    value = int(written) if re.fullmatch(r"[-+]?[0-9]{1,308}", written) else typed(Bare(written))
    if isinstance(value, bool) or not isinstance(value, int | float):
        raise ValueError(f"{shown(text)} is not a number; write one such as 3, 0.5 or 1e-5")
    return value


def rounded(value: float, digits: int = 6) -> str:
    """Formats a number with so many significant digits, but never rounds its whole part."""
    short = f"{value:.{digits}g}"
    if "e+" not in short or abs(value) >= 1e15 or (abs(value) >= 1e9 and float(short) == value):
        return short
    return f"{value:.0f}"


def shown(value: Any) -> str:
    """Returns a short description of a value for a message: quoted text, `a map` or `a list`."""
    match value:
        case None:
            return "an empty value"
        case dict():
            return "a map"
        case list():
            return "a list"
    text = str(value)
    return repr(text if len(text) <= 60 else text[:57] + "...")
