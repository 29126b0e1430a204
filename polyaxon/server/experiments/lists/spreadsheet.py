"""A list as CSV, in which what users wrote cannot become a formula."""

import csv
import io
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from operator import attrgetter

from polyaxon.query.columns import leaves
from polyaxon.query.fields import Field
from polyaxon.query.params import NUMERIC_TEXT
from polyaxon.server.experiments.lists.columns import ListRow, expanded, load

FACTS = {
    "id": "pk",
    "project": "project.name",
    "user": "user.username",
    **{name: name for name in ("kind", "name", "description", "status", "reason", "tags")},
    "group": "parent_id",
    "origin": "origin_id",
    **{name: name for name in ("commit", "created_at", "started_at", "finished_at", "duration")},
}
FORMULA = re.compile("[\t\r\n]|\\s*[-=+@\uff0d\uff1d\uff0b\uff20]")  # some spreadsheets take the wide forms too
MAX_ROWS_AT_ONCE = 1000
MAX_CELLS_AT_ONCE = 200_000
ROWS_OF_UNKNOWN_WIDTH = 100


def as_csv(ids: Sequence[int], columns: Sequence[Field]) -> Iterator[bytes]:
    """Yields the CSV in blocks, each read from the database when it is asked for."""
    batches = _batches(ids, ROWS_OF_UNKNOWN_WIDTH)
    names = expanded(columns, (row for batch in batches for row in _load(batch, columns)))
    yield csv_lines([[*FACTS, *map(".".join, names)]])
    for batch in _batches(ids, min(MAX_ROWS_AT_ONCE, 1 + MAX_CELLS_AT_ONCE // (1 + len(names)))):
        yield csv_lines(_values(row, names) for row in _load(batch, columns))


def _load(ids: Sequence[int], columns: Sequence[Field]) -> Iterator[ListRow]:
    """Yields the rows, with the members of each nested param in its place. A map that is named itself stays too."""
    named = {column.key for column in columns if column.name == "params" and column.path}
    for row in load(ids, columns):
        params = row.values.get("params", {})
        row.values["params"] = leaves(params) | {name: params[name] for name in named & params.keys()}
        yield row


def _batches(ids: Sequence[int], size: int) -> Iterator[Sequence[int]]:
    return (ids[start : start + size] for start in range(0, len(ids), size))


def _values(row: ListRow, names: list[tuple[str, str]]) -> list[object]:
    return [*attrgetter(*FACTS.values())(row.experiment), *(row.values[family].get(name) for family, name in names)]


def csv_lines(rows: Iterable[Iterable[object]]) -> bytes:
    # All text is quoted, so that it stays in its cell where a spreadsheet splits at semicolons or tabs too.
    csv.writer(text := io.StringIO(), quoting=csv.QUOTE_NONNUMERIC).writerows(map(_cell, row) for row in rows)
    return text.getvalue().encode(errors="replace")


def _cell(value: object) -> object:
    match value:
        case bool() | list() | dict():
            return json.dumps(value, ensure_ascii=False)
        case datetime():
            return value.isoformat().replace("+00:00", "Z")
        case str() if FORMULA.match(value) and not (value[0] == "-" and re.match(NUMERIC_TEXT, value)):
            return f"'{value}"
        case _:
            return value
