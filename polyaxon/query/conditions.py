"""Parses one condition of a query: the part after a field's colon, or one of its alternatives between `|`."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from polyaxon.query.fields import Type
from polyaxon.query.scanning import Token, shown

MAX_VALUE_LENGTH = 1000
NUMBER = re.compile(r"[-+]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]+)?")
TIMESTAMP = re.compile(
    r"(?P<day>\d{4}-\d\d-\d\d)([T ](?P<time>\d\d:\d\d(:\d\d(\.\d{1,6})?)?))? ?(?P<zone>Z|[-+]\d\d(:?\d\d)?)?", re.ASCII
)
COMPARISONS = {">=": "gte", "=>": "gte", "<=": "lte", "=<": "lte", ">": "gt", "<": "lt"}
BAD_RANGE = "this is not a range; write one such as 0.1..0.9, 0.1.. or ..0.9, or quotes around text"
FLAGS = {"true": True, "false": False}

Scalar = float | datetime


@dataclass(frozen=True)
class Equal:
    value: str | float | bool


@dataclass(frozen=True)
class Like:
    """A match on the start, the end or the middle of a text, whatever its case."""

    text: str
    open_start: bool = False
    open_end: bool = False


@dataclass(frozen=True)
class Bounds:
    gt: Scalar | None = None
    gte: Scalar | None = None
    lt: Scalar | None = None
    lte: Scalar | None = None


@dataclass(frozen=True)
class Present:
    """A match on any value that is set, written `*`."""


Condition = Equal | Like | Bounds | Present


def read_condition(token: Token, kind: Type) -> Condition:
    if not token.text:
        raise token.error('a value is missing; write one, or * for any, or "" for empty text')
    if len(token.text) > MAX_VALUE_LENGTH:
        raise token.error(f"this value is too long; write at most {MAX_VALUE_LENGTH:,} characters")
    if token.masked == "*":
        return Present()
    if token.masked.startswith(("=", "!")) and not token.masked.startswith(tuple(COMPARISONS)):
        raise token.error("write a for equal and ~a for not equal, or quotes around a value that starts with = or !")
    match kind:
        case Type.TEXT:
            text = _text(token)
            return Present() if isinstance(text, Like) and not text.text else text
        case Type.FLAG:
            return _flag(token)
        case Type.PARAM:
            return _param(token)
        case Type.TIME:
            return _bounds(token, _time_span) or Bounds(gte=_time_span(token)[0], lte=_time_span(token)[1])
        case _:
            read = _integer if kind is Type.INTEGER else _number
            return _bounds(token, lambda end: (read(end), read(end))) or Equal(read(token))


def _bounds(token: Token, span: Callable[[Token], tuple[Scalar, Scalar]]) -> Bounds | None:
    """Parses a comparison or a range, or returns None. `span` gives a value's two ends, which differ for a day."""
    if sign := next((sign for sign in COMPARISONS if token.masked.startswith(sign)), None):
        first, last = span(token.cut(len(sign)))
        return Bounds(**{COMPARISONS[sign]: first if COMPARISONS[sign] in ("gte", "lt") else last})
    if ".." not in token.masked or token.masked == "..":
        return None
    if "..." in token.masked:  # 0...5 might end at 5 or at .5
        raise token.error(BAD_RANGE)
    low, high = token.split("..", 1)
    if low.text and high.text and span(low)[0] > span(high)[1]:  # type: ignore[operator]
        raise token.error(f"this range is empty; write {shown(f'{high.text}..{low.text}')}")
    return Bounds(gte=span(low)[0] if low.text else None, lte=span(high)[1] if high.text else None)


def _text(token: Token) -> Equal | Like:
    if token.masked.startswith(tuple(COMPARISONS)):
        raise token.error("text has no more or less; write a value, a%, %a or %a%, in quotes if it starts like this")
    open_start, rest = token.without("%")
    if open_end := rest.masked.endswith("%"):
        rest = rest.cut(0, -1)
    return Like(rest.literal, open_start, open_end) if open_start or open_end else Equal(token.literal)


def _param(token: Token) -> Condition:
    if NUMBER.fullmatch(token.masked) and math.isfinite(float(token.masked)):  # or else it may be a hash: 1234e567
        return Equal(float(token.masked))
    if token.masked.lower() in FLAGS:
        return Like(token.masked)  # MLflow's client sends True as "True"
    is_range = all(NUMBER.fullmatch(end.masked) for end in token.split("..", 1) if end.masked)
    ends = re.split(r"\s*\.{2,}\s*", token.masked)
    if not is_range and len(ends) > 1 and any(map(NUMBER.fullmatch, ends)):
        raise token.error(BAD_RANGE)
    is_numeric = is_range or token.masked.startswith(tuple(COMPARISONS))
    return (is_numeric and _bounds(token, lambda end: (_number(end), _number(end)))) or _text(token)


def _flag(token: Token) -> Equal:
    if (word := token.literal.lower()) not in FLAGS:
        raise token.error(f"{shown(token.text)} is neither true nor false; write one of them")
    return Equal(FLAGS[word])


def _number(token: Token) -> float:
    if not NUMBER.fullmatch(token.literal):
        raise token.error(f"{_is_not(token)} a number; write one such as 0.5, >=1e-3 or 0.1..0.9, or ~* for none")
    if not math.isfinite(number := float(token.literal)):
        raise token.error("this number is too large; write one below 1e308")
    return number


def _integer(token: Token) -> int:
    if not re.fullmatch("[-+]?[0-9]{1,18}", token.literal):
        raise token.error(f"{_is_not(token)} a whole number of up to 18 digits; write one such as 7, >7 or 7..12")
    return int(token.literal)


def _time_span(token: Token) -> tuple[datetime, datetime]:
    """Returns the first and the last instant of a date or a time, which lasts as long as its smallest unit."""
    if found := TIMESTAMP.fullmatch(token.literal.upper()):
        time = found["time"] or ""
        seconds = {0: 24 * 3600, len("00:00"): 60}.get(len(time), 0.1 ** len(time.partition(".")[2]))
        try:
            first = datetime.fromisoformat(f"{found['day']}T{time or '00:00'}{found['zone'] or 'Z'}").astimezone(UTC)
            return first, first + (timedelta(seconds=seconds) - timedelta.resolution)
        except (ValueError, OverflowError):
            pass
    raise token.error(
        f"{_is_not(token)} a date; write 2026-01-31, 2026-01-31 14:30 or 2026-01-31T14:30:00+02:00 (in a URL, + is %2B)"
    )


def _is_not(token: Token) -> str:
    return f"{shown(token.text)} is not" if token.text else "this needs"
