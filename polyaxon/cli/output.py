"""Prints results to stdout, as JSON, tables or sentences, and notes and progress to stderr."""

import json
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

import click

from polyaxon.client import Json
from polyaxon.client.progress import Progress

GAP = 2
MIN_WRAPPED_WIDTH = 11
"""The narrowest that wrapping may make a column. A date fits, also where Rich gives a column one less."""
MAX_WORD_WIDTH = 24
"""A column of single words, such as names or numbers, is not wrapped unless it is wider than this."""
MAX_WRAPPED_ROWS = 1000
"""Longer tables are printed plain: Rich would take seconds to lay them out."""

json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON value.")
PROGRESS_MIN_BYTES = 20 * 10**6
PROGRESS_MIN_SECONDS = 1
PROGRESS_LINE_INTERVAL = 5
before_notes: list[Callable[[], None]] = []
"""What is drawn live in the terminal takes itself away here, or a note would be printed over it."""


class BadInput(click.ClickException):
    """An error in what the user gave. The command exits with status 2."""

    exit_code = 2


def note(text: str) -> None:
    """Prints a line to stderr."""
    for make_room in before_notes:
        make_room()
    click.echo(text, err=True)


def print_json(value: Any) -> None:
    click.echo(json.dumps(value, indent=2))


def print_result(value: Any, text: str, as_json: bool, hint: str = "") -> None:
    """Prints the value as JSON, or else the text, with the hint after it on stderr."""
    click.echo(json.dumps(value, indent=2) if as_json else text)
    if hint and not as_json:
        note(hint)


def print_records(
    records: Json | list[Json], header: Sequence[str], row: Callable[[Json], Sequence[object]], as_json: bool
) -> None:
    """Prints one of the API's objects, or a list of them, as JSON or as a table with a row for each."""
    if as_json:
        print_json(records)
    else:
        print_table(header, map(row, records if isinstance(records, list) else [records]))


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]], *, keep_first: bool = False) -> None:
    """Prints aligned columns, under the header if there is one. Nothing is cut.

    In a terminal, long cells of a table with a header wrap within their columns, if there is room for all columns.
    Otherwise each row is one plain line, as grep and awk need it. With `keep_first`, the first column never wraps.
    """
    cells = [[_cell(value) for value in row] for row in ([header, *rows] if header else rows)]
    if header and sys.stdout.isatty() and len(cells) <= MAX_WRAPPED_ROWS and _print_wrapped(cells, keep_first):
        return
    widths = [max(map(_width, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        padded = (cell + " " * (width - _width(cell) + GAP) for cell, width in zip(row, widths, strict=True))
        click.echo("".join(padded).rstrip())


def printable(text: str) -> str:
    """Replaces control characters with spaces, so that other people's text cannot move the cursor or start a row."""
    return "".join(character if character.isprintable() else " " for character in text)


@contextmanager
def progress_bar(title: str) -> Iterator[Progress]:
    """Yields a callback that shows progress on stderr, once the transfer proves large or slow."""
    started, show = time.monotonic(), None

    def report(done: int, total: int) -> None:
        nonlocal show
        if not show and (total >= PROGRESS_MIN_BYTES or time.monotonic() - started >= PROGRESS_MIN_SECONDS):
            show = stack.enter_context(_rich_bar(title) if sys.stderr.isatty() else _progress_lines(title))
        if show:
            show(done, max(done, total))

    with ExitStack() as stack:
        yield report


def _print_wrapped(cells: list[list[str]], keep_first: bool) -> bool:
    """Prints the table to fit the terminal, and returns whether it could. Rich would drop a column that has no room."""
    from rich.console import Console  # slow to import, so only for a terminal
    from rich.table import Table
    from rich.text import Text  # in a str, Rich would read markup

    console, table, needed = Console(), Table(box=None, pad_edge=False), -GAP
    for column in zip(*cells, strict=True):
        width = max(map(_width, column))
        wraps = width > MAX_WORD_WIDTH or any(" " in cell for cell in column)
        wraps &= bool(table.columns) or not keep_first
        table.add_column(Text(column[0]), no_wrap=not wraps, overflow="fold")
        needed += GAP + (min(width, MIN_WRAPPED_WIDTH) if wraps else width)
    if needed > console.width:
        return False
    for row in cells[1:]:
        table.add_row(*map(Text, row))
    console.print(table)
    return True


def _cell(value: object) -> str:
    return "-" if value in (None, "") else printable(str(value))


def _width(text: str) -> int:
    """Returns how many columns of a terminal the text takes: two for most CJK characters and emoji."""
    if text.isascii():
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)


@contextmanager
def _rich_bar(title: str) -> Iterator[Progress]:
    from rich import console, progress, table  # slow to import, so only for a terminal

    size = progress.DownloadColumn(table_column=table.Column(no_wrap=True))
    columns = title, progress.BarColumn(), size, progress.TimeRemainingColumn()
    with progress.Progress(*columns, console=console.Console(stderr=True), redirect_stdout=False) as bar:
        task = bar.add_task(title, total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)


@contextmanager
def _progress_lines(title: str) -> Iterator[Progress]:
    """Yields a callback that prints a line every few seconds, for a log file. The last state is printed at the end."""
    from polyaxon.agent.snapshot import megabytes  # loads tarfile

    line, printed_at = "", float("-inf")

    def show(done: int, total: int) -> None:
        nonlocal line, printed_at
        line = f"{title}: {megabytes(done)} of {megabytes(total)} ({done * 100 // max(total, 1)}%)"
        if time.monotonic() - printed_at >= PROGRESS_LINE_INTERVAL:
            printed_at = time.monotonic()
            note(line)

    try:
        yield show
    finally:
        note(line)
