"""Reads CSV and TSV as programs and spreadsheets save them."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from polyaxon.server.media.ordering import is_number

DELIMITERS = "\t;,|"
DECLARED = re.compile(r'"?sep=([^\r\n"])"?[^\r\n]*(?:\r\n?|\n)')
SAMPLED_ROWS = 50
SAMPLED_CHARACTERS = 200_000

csv.field_size_limit(2**31 - 1)  # a cell may hold a whole document; the file's size is limited instead


class Delimited(NamedTuple):
    columns: list[str]
    rows: list[list[str]]
    delimiter: str
    titles: list[str]
    """The lines above the header."""


def read(text: str, usual: str, *, is_whole: bool = True) -> Delimited:
    """Parses the text. `usual` is the delimiter that the file's name suggests. Raises ValueError for an open quote."""
    if declared := DECLARED.match(text):
        text, delimiter = text[declared.end() :], declared[1]
    else:
        delimiter = max(dict.fromkeys(usual + DELIMITERS), key=lambda one: _fit(text[:SAMPLED_CHARACTERS], one))
    rows = list(_rows(text.rstrip("\x1a"), delimiter, checks_quotes=is_whole))
    if not is_whole:
        del rows[-1:]
    start = _header_at(rows[:SAMPLED_ROWS])
    start += _spans_columns(rows[start : start + 3])
    titles = [" ".join(filter(None, row)) for row in rows[:start]]
    del rows[:start]
    header = [name.strip() for name in rows.pop(0)] if rows and not _is_data(rows[0]) else []
    if header:
        rows = [row for row in rows if row != header]  # as when logs are joined
    width = max(map(len, [header, *rows]))
    return Delimited(header + [str(place + 1) for place in range(len(header), width)], rows, delimiter, titles)


def _rows(text: str, delimiter: str, *, checks_quotes: bool = False) -> Iterator[list[str]]:
    """Yields the rows that hold something, without their empty cells at the end."""
    has_ended = False

    def lines() -> Iterator[str]:
        nonlocal has_ended
        yield from io.StringIO(text, newline="")
        has_ended = True

    # In TSV from a program, a quote is mostly a character like any other.
    is_plain = delimiter == "\t" and not _quotes_cells(text)
    reader = csv.reader(
        lines(), delimiter=delimiter, skipinitialspace=True, quoting=csv.QUOTE_NONE if is_plain else csv.QUOTE_MINIMAL
    )
    line = 1
    for row in reader:
        if has_ended and checks_quotes:
            raise ValueError(f"a quote on line {line} is never closed")
        while row and not row[-1].strip():
            row.pop()
        if row:
            yield row
        line = reader.line_num + 1


def _quotes_cells(text: str) -> bool:
    try:
        return all(True for _ in csv.reader(io.StringIO(text, newline=""), delimiter="\t", strict=True))
    except csv.Error:
        return False


def _fit(sample: str, delimiter: str) -> tuple[int, int]:
    """Scores a delimiter by the rows that it splits, and then by how few of their cells it leaves unreadable.

    In `a;b` over `1,5;2,5` the comma splits as many rows of data, but not the header.
    """
    rows = list(islice(csv.reader(io.StringIO(sample, newline=""), delimiter=delimiter), SAMPLED_ROWS))
    widths = Counter(len(row) for row in rows if len(row) > 1)
    if not widths:
        return 0, 0
    width, count = max(widths.items(), key=lambda item: (item[1], item[0]))
    first = next(place for place, row in enumerate(rows) if len(row) == width)
    if first and rows[first - 1] and all(map(is_number, (delimiter.join(row) for row in rows[first:] if row))):
        return -1, 0  # one column of numbers such as 1,5
    others = DELIMITERS.replace(delimiter, "")
    mixed = sum(any(other in cell for other in others) and not is_number(cell) for row in rows for cell in row)
    return count, -mixed


def _header_at(rows: list[list[str]]) -> int:
    """Passes over titles and comments: the first lines, if each has one cell and a header of several follows."""
    for place, row in enumerate(rows[:-1]):
        is_comment = row[0].startswith("#") and len(row) != len(rows[-1])
        if not is_comment and sum(bool(cell.strip()) for cell in row) > 1:
            return place if not any(map(is_number, row)) or rows[0][0].startswith("#") else 0
    return 0


def _spans_columns(rows: list[list[str]]) -> bool:
    """Says whether the first row holds merged cells, which head groups of the columns that the second names."""
    if len(rows) < 3 or all(rows[0][1:]) or not all(rows[1]):
        return False
    return not any(map(is_number, rows[0] + rows[1])) and any(map(is_number, rows[2]))


def _is_data(row: list[str]) -> bool:
    """Says whether a first row is data, as `numpy.savetxt` writes it. Whole numbers, such as years, may be names."""
    return all(map(is_number, row)) and not all(cell.strip().isdigit() for cell in row)
