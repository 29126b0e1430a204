"""Tells what a table's column holds, and gives each cell its place in the order: numbers, dates or text."""

import math
import re
import unicodedata
from collections.abc import Callable, Sequence
from typing import Any

Key = Callable[[Any], Any]
"""Gives a cell's place, or None if it has none and comes last."""

MISSING = frozenset(
    ("", "-", "\u2013", "\u2014", "?", "na", "n/a", "#n/a", "nan", "null", "none", "<na>", "#div/0!", "#value!")
)
ORNAMENTS = re.compile(r"[\s'\u2019$€£¥%]|^=\"|\"$")
"""What spreadsheets put in and around a number: group separators, currencies, per cent, and the marks of text."""
WITH_POINT = re.compile(r"[-+]?(?:(?:\d{1,3}(?:,\d{2,3})*,\d{3}|\d+)(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+)?", re.ASCII)
WITH_COMMA = re.compile(r"[-+]?(?:(?:[1-9]\d{0,2}(?:\.\d{3})+|\d+)(?:,\d*)?|,\d+)(?:[eE][-+]?\d+)?", re.ASCII)
INFINITY = re.compile(r"[-+]?inf(?:inity)?", re.IGNORECASE | re.ASCII)
DATE = re.compile(r"(\d\d?)([./-])(\d\d?)\2(\d{4}|\d\d)(?!\S)(.*)", re.ASCII | re.DOTALL)
MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
MONTH = rf"({'|'.join(MONTHS)})[a-z]*\.?"
WORDED_DATE = re.compile(
    rf"(?:(\d\d?)[ -]{MONTH}|{MONTH} (\d\d?)),?[ -](\d{{4}}|\d\d)(?!\S)(.*)", re.ASCII | re.I | re.S
)
DIGITS = re.compile(r"[0-9]{1,18}")


def number_key(cells: Sequence[Any], prefers_comma: bool) -> Key | None:
    """Returns the key of a column that is mostly numbers. The whole column decides what `1,234` means."""
    present = [cell for cell in cells if not is_missing(cell)]
    best, most = None, len(present) // 2
    for key in (_with_comma, _with_point) if prefers_comma else (_with_point, _with_comma):
        if most < len(present) and (count := sum(key(cell) is not None for cell in present)) > most:
            best, most = key, count
    return best


def date_key(cells: Sequence[Any]) -> Key | None:
    """Returns the key of a column of dates that end in the year. Raises ValueError if they can be read in two ways."""
    present = [str(cell).strip() for cell in cells if not is_missing(cell)]
    if present and all(map(WORDED_DATE.fullmatch, present)):
        return _worded_date
    if not present or not all(map(DATE.fullmatch, present)):
        return None
    dates = list(filter(None, map(DATE.fullmatch, present)))
    is_day_first = any(int(date[1]) > 12 or date[2] == "." for date in dates)
    is_month_first = any(int(date[3]) > 12 for date in dates)
    if is_day_first == is_month_first:
        raise ValueError(f"{present[0]!r} may begin with the day or with the month; write dates as 2024-02-01")

    def key(cell: Any) -> Any:
        if not (date := DATE.fullmatch(str(cell).strip())):
            return None
        day, month = (date[1], date[3]) if is_day_first else (date[3], date[1])
        return int(date[4]), int(month), int(day), _time(date[5])

    return key


def text_key(cell: Any) -> str | None:
    """Orders text without regard to case, with `run2` before `run10`."""
    if cell is None or not (text := str(cell).strip().casefold()):
        return None
    return DIGITS.sub(lambda digits: digits[0].zfill(18), text[:200])


def is_missing(cell: Any) -> bool:
    return cell is None or (isinstance(cell, str) and cell.strip().lower() in MISSING)


def is_number(cell: Any) -> bool:
    return _with_point(cell) is not None or _with_comma(cell) is not None


def _worded_date(cell: Any) -> Any:
    if not (date := WORDED_DATE.fullmatch(str(cell).strip())):
        return None
    return int(date[5]), MONTHS.index((date[2] or date[3]).lower()), int(date[1] or date[4]), _time(date[6])


def _time(written: str) -> tuple[bool, str]:
    return "pm" in written.lower(), text_key(re.sub(r"(?i)^ 12(?=:.*[ap]m)", " 0", written)) or ""


def _with_point(cell: Any) -> float | None:
    return _number(cell, WITH_POINT, ",", ".")


def _with_comma(cell: Any) -> float | None:
    return _number(cell, WITH_COMMA, ".", ",")


def _number(cell: Any, form: re.Pattern[str], group: str, decimal: str) -> float | None:
    if not isinstance(cell, str):
        return cell if type(cell) is int or (type(cell) is float and not math.isnan(cell)) else None
    if len(cell) > 100:
        return None
    text = cell
    if not form.fullmatch(text):
        text = re.sub(
            r"^\((.+)\)$|^([^-]+)-$",
            r"-\1\2",
            ORNAMENTS.sub("", unicodedata.normalize("NFKC", cell)).replace("\u2212", "-"),
        )
        if not form.fullmatch(text) and not INFINITY.fullmatch(text):
            return None
    text = text.replace(group, "").replace(decimal, ".")
    number = int(text) if text.lstrip("+-").isdigit() else float(text)  # a float would round a long id
    return number / 100 if "%" in cell else number
