"""Shows how far a long transfer has come."""

import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from polyaxon.agent.snapshot import megabytes
from polyaxon.cli.output import note
from polyaxon.client.progress import Progress

MIN_BYTES = 20 * 10**6
MIN_SECONDS = 1
LINE_INTERVAL = 5


@contextmanager
def progress_bar(title: str) -> Iterator[Progress]:
    """Yields a callback that shows progress on stderr, once the transfer proves large or slow."""
    started, show = time.monotonic(), None

    def report(done: int, total: int) -> None:
        nonlocal show
        if not show and (total >= MIN_BYTES or time.monotonic() - started >= MIN_SECONDS):
            show = stack.enter_context(_bar(title) if sys.stderr.isatty() else _lines(title))
        if show:
            show(done, max(done, total))

    with ExitStack() as stack:
        yield report


@contextmanager
def _bar(title: str) -> Iterator[Progress]:
    from rich import console, progress, table  # slow to import, so only for a terminal

    size = progress.DownloadColumn(table_column=table.Column(no_wrap=True))
    columns = title, progress.BarColumn(), size, progress.TimeRemainingColumn()
    with progress.Progress(*columns, console=console.Console(stderr=True), redirect_stdout=False) as bar:
        task = bar.add_task(title, total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)


@contextmanager
def _lines(title: str) -> Iterator[Progress]:
    """Yields a callback that prints a line every few seconds, for a log file. The last state is printed at the end."""
    line, printed_at = "", float("-inf")

    def show(done: int, total: int) -> None:
        nonlocal line, printed_at
        line = f"{title}: {megabytes(done)} of {megabytes(total)} ({done * 100 // max(total, 1)}%)"
        if time.monotonic() - printed_at >= LINE_INTERVAL:
            printed_at = time.monotonic()
            note(line)

    try:
        yield show
    finally:
        note(line)
