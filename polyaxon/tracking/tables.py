"""Turns what a script has for a table into a file of columns and rows."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Any

from . import records
from .media_files import File, is_path, read

EXTENSIONS = (".csv", ".tsv", ".json")
MISSING = ("NAType", "NaTType")
"""The types of pandas' missing values."""


def encode(given: Any, columns: Any) -> File:
    if is_path(given):
        return read(given, EXTENSIONS)
    names, rows = _columns_and_rows(given)
    width = max(map(len, rows), default=len(names))
    if columns is not None:
        wanted = list(columns)
        if names and all(name in names for name in wanted):
            places = [names.index(name) for name in wanted]
            rows = [[row[place] for place in places] for row in rows]
        elif rows and len(wanted) != width:
            raise ValueError(f"it has {width} columns, and `columns` names {len(wanted)}")
        names = wanted
    table = {
        "columns": [_title(name) for name in names or range(width)],
        "data": [[None if type(cell).__name__ in MISSING else records.plain(cell) for cell in row] for row in rows],
    }
    return File(".json", json.dumps(table, separators=(",", ":"), ensure_ascii=False).encode(errors="replace"))


def _columns_and_rows(given: Any) -> tuple[list[Any], list[Any]]:
    if hasattr(given, "to_frame"):  # a Series
        given = given.to_frame()
    if hasattr(given, "itertuples"):
        return _from_pandas(given)
    if hasattr(given, "iter_rows"):  # Polars
        return list(given.columns), list(given.iter_rows())
    if hasattr(given, "to_pydict"):  # Arrow
        given = given.to_pydict()
    if isinstance(given, Mapping):
        return _from_dict(given)
    given = records.plain(given) if _is_array(given) else given
    if isinstance(given, (str, bytes)) or not hasattr(given, "__iter__"):
        raise TypeError(f"this {type(given).__name__} is not a table; give a DataFrame, rows, or a dict of columns")
    rows = [row._asdict() if hasattr(row, "_asdict") else row for row in given]
    if rows and all(isinstance(row, Mapping) for row in rows):
        names = list({name: None for row in rows for name in row})
        return names, [[row.get(name) for name in names] for row in rows]
    return [], [_items(row) if _is_sequence(row) else [row] for row in rows]


def _from_pandas(frame: Any) -> tuple[list[Any], list[Any]]:
    """Keeps the index as columns, unless it only numbers the rows."""
    rows, levels = frame.itertuples(index=False, name=None), frame.index.names
    if list(levels) == [None] and frame.index.dtype.kind == "i":
        return list(frame.columns), list(rows)
    keys = frame.index if len(levels) > 1 else ((key,) for key in frame.index)
    names = ["index" if name is None else name for name in levels]
    return [*names, *frame.columns], [(*key, *row) for key, row in zip(keys, rows)]


def _from_dict(given: Mapping[Any, Any]) -> tuple[list[Any], list[Any]]:
    """Takes a dict of columns, or else of one row's cells."""
    if not all(map(_is_sequence, given.values())):
        return list(given), [list(given.values())]
    columns = [_items(column) for column in given.values()]
    if len(set(map(len, columns))) > 1:
        raise ValueError("its columns differ in length")
    return list(given), list(zip(*columns))


def _is_array(given: Any) -> bool:
    return hasattr(given, "shape") and len(given.shape) > 0 and not hasattr(given, "column_names")


def _is_sequence(given: Any) -> bool:
    return isinstance(given, (list, tuple, range)) or _is_array(given)


def _items(sequence: Any) -> list[Any]:
    return list(sequence.tolist() if hasattr(sequence, "tolist") else sequence)


def _title(name: Any) -> str:
    return " ".join(map(records.as_text, name)).strip() if isinstance(name, tuple) else records.as_text(name)
