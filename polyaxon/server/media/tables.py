"""Reads a table among the outputs, and gives a sorted page of it: CSV, TSV, and MLflow's and wandb's JSON."""

import json
import posixpath
import re
import threading
from dataclasses import dataclass, field
from typing import IO, Any

from polyaxon.server.core.errors import Refused
from polyaxon.server.media import delimited, ordering
from polyaxon.server.media.decoding import decode

MAX_BYTES = 25 * 10**6
MAX_ROWS = 250_000
MAX_CELLS = 2_000_000
MAX_COLUMNS = 1000
START_BYTES = 256 * 1024
"""How much is shown of a CSV file that is over the limits."""
SAMPLED_ROWS = 200
TELLING_BYTES = 256
TABLE_JSON = re.compile(rb'(?:\xef\xbb\xbf)?\s*\{\s*(?:"columns"\s*:\s*\[|"_type"\s*:\s*"table"|"column_types"\s*:)')
SEPARATORS = (b",", b";", b"\t", b"|")
QUOTED_CELL = re.compile(rb'(?<![^,;\t|\r\n])(?:"[^"]*+")++(?![^,;\t|\r\n])')
LIMITS = f"a table may have {MAX_BYTES // 10**6} MB, {MAX_ROWS:,} rows and {MAX_CELLS:,} cells"

_readers = threading.BoundedSemaphore(2)
"""Bounds the memory that tables take, since one at the limits needs about 300 MB."""


@dataclass
class Table:
    columns: list[str]
    rows: list[list[Any]]
    notes: list[str] = field(default_factory=list)
    is_whole: bool = True
    prefers_comma: bool = False


def is_table(path: str, start: bytes) -> bool:
    name = path.lower()
    return name.endswith((".csv", ".tsv", ".table.json")) or (name.endswith(".json") and bool(TABLE_JSON.match(start)))


def page_of(
    path: str, content: IO[bytes], size: int, sort: int | None, descending: bool, rows: slice
) -> dict[str, Any]:
    """Returns some rows of the table, in the order of a column. Cells stay as they are written."""
    with _readers:
        try:
            table = _read(path, content, size)
            _limit_columns(table)
            if sort is not None:
                _sort(table, sort, descending)
        except ValueError as error:
            raise Refused(f"{posixpath.basename(path)} cannot be shown as asked: {error}.") from None
        sample, places = table.rows[:: len(table.rows) // SAMPLED_ROWS + 1], range(len(table.columns))
        return {
            "columns": [
                {"name": name, "numeric": bool(ordering.number_key(_column(sample, place), table.prefers_comma))}
                for place, name in enumerate(table.columns)
            ],
            "rows": [[_shown(_cell(row, place), path) for place in places] for row in table.rows[rows]],
            "count": len(table.rows),
            "truncated": not table.is_whole,
            "notes": table.notes,
        }


def _read(path: str, content: IO[bytes], size: int) -> Table:
    is_json = path.lower().endswith(".json")
    if not is_json and not path.lower().endswith((".csv", ".tsv")):
        raise ValueError("a table is a .csv, .tsv or .json file")
    data = content.read(MAX_BYTES if size <= MAX_BYTES else START_BYTES)
    fits = size <= MAX_BYTES and _is_within_limits(data, is_json)
    if is_json and not fits:
        raise ValueError(f"it is too large: {LIMITS}. Download it instead")
    if is_json:
        return _from_json(data)
    if not fits:
        data = data[:START_BYTES]
        is_wide = data.startswith((b"\xff\xfe", b"\xfe\xff"))
        data = data if is_wide else data[: max(data.rfind(b"\n"), data.rfind(b"\r")) + 1]  # not within a character
    if "\0" in decode(data[:START_BYTES]):
        raise ValueError("it is not text; save it as CSV in UTF-8")
    found = delimited.read(decode(data), "\t" if path.lower().endswith(".tsv") else ",", is_whole=fits)
    notes = [title[:500] for title in found.titles]
    if not fits:
        notes.append(
            f"This table is too large: {LIMITS}."
            f" These are its first {len(found.rows):,} rows, unsorted. The download has the rest."
        )
    return Table(found.columns, found.rows, notes, fits, prefers_comma=found.delimiter == ";")


def _is_within_limits(data: bytes, is_json: bool) -> bool:
    """Counts rows and cells by their separators, before any memory is spent on them."""
    if is_json:
        return data.count(b",") + data.count(b"{") <= MAX_CELLS and data.count(b"[") <= MAX_ROWS + 3
    return _has_few_separators(data) or _has_few_separators(QUOTED_CELL.sub(b"", data))


def _has_few_separators(data: bytes) -> bool:
    lines = max(data.count(b"\n"), data.count(b"\r"))
    return lines <= MAX_ROWS + 1 and max(map(data.count, SEPARATORS)) + lines <= MAX_CELLS


def _from_json(data: bytes) -> Table:
    try:
        found = json.loads(data, parse_constant=str, parse_float=_finite_or_text)
    except (ValueError, RecursionError) as error:
        raise ValueError(f"it is not whole JSON ({error})") from None
    columns, rows = (found.get("columns"), found.get("data")) if isinstance(found, dict) else (None, None)
    if not (isinstance(columns, list) and isinstance(rows, list) and all(isinstance(row, list) for row in rows)):
        raise ValueError('a table in JSON has a list of "columns", and its rows as lists under "data"')
    names = [_text(name) for name in columns]
    names += [str(place + 1) for place in range(len(names), max(map(len, rows), default=0))]
    index = found.get("index")  # pandas' `orient="split"`
    if isinstance(index, list) and len(index) == len(rows) and index != list(range(len(rows))):
        return Table(["index", *names], [[key, *row] for key, row in zip(index, rows, strict=True)])
    return Table(names, rows)


def _finite_or_text(written: str) -> float | str:
    return number if abs(number := float(written)) != float("inf") else written


def _limit_columns(table: Table) -> None:
    if len(table.columns) > MAX_COLUMNS:
        table.notes.append(f"These are the first {MAX_COLUMNS:,} of its {len(table.columns):,} columns.")
        del table.columns[MAX_COLUMNS:]


def _sort(table: Table, place: int, descending: bool) -> None:
    """Sorts the rows. Either way, ties keep their order, and cells without a value come last."""
    if not table.is_whole:
        raise ValueError(f"it is too large to sort; {LIMITS}")
    if place >= len(table.columns):
        raise ValueError(f"it has no column {place}; its {len(table.columns)} are counted from 0")
    cells = _column(table.rows, place)
    key = ordering.number_key(cells, table.prefers_comma) or ordering.date_key(cells) or ordering.text_key
    keys: list[Any] = list(map(key, cells))
    order = sorted((at for at, it in enumerate(keys) if it is not None), key=keys.__getitem__, reverse=descending)
    table.rows = [table.rows[at] for at in order] + [table.rows[at] for at, it in enumerate(keys) if it is None]


def _column(rows: list[list[Any]], place: int) -> list[Any]:
    return [_cell(row, place) for row in rows]


def _cell(row: list[Any], place: int) -> Any:
    return row[place] if place < len(row) else None


def _shown(cell: Any, table: str) -> Any:
    """Gives a picture as its path in the outputs, and any other list or dict as text."""
    if isinstance(cell, dict) and cell.get("type") == "image" and isinstance(cell.get("filepath"), str):
        return {"image": _text(cell["filepath"])}
    if isinstance(cell, dict) and cell.get("_type") == "image-file" and isinstance(cell.get("path"), str):
        root = (
            f"/{table}".rpartition("/media/table/")[0][1:]
            if "/media/table/" in f"/{table}"
            else posixpath.dirname(table)
        )
        return {"image": _text(posixpath.join(root, cell["path"]))}
    is_exact = type(cell) is not int or abs(cell) <= 2**53  # a browser would round a longer one
    return cell if isinstance(cell, int | float | None) and is_exact else _text(cell)


def _text(value: Any) -> str:
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return text.encode(errors="replace").decode()  # JSON may hold half a surrogate pair
