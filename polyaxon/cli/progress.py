"""Shows how far a long transfer has come."""

import contextlib
import sys
import time
from collections.abc import Iterator

import click

from polyaxon.agent.snapshot import megabytes
from polyaxon.client.progress import Progress

MIN_BYTES = 20 * 10**6
MIN_SECONDS = 1


@contextlib.contextmanager
def progress_bar(what: str) -> Iterator[Progress]:
    """A terminal gets one line that changes; a file gets a line now and then. A short transfer shows nothing."""
    is_terminal, started = sys.stderr.isatty(), time.monotonic()
    pause, shown_at, line = 0.1 if is_terminal else 5, None, ""

    def show() -> None:
        click.echo(f"\r{line}\x1b[K" if is_terminal else line, err=True, nl=not is_terminal)

    def progress(done: int, total: int) -> None:
        nonlocal shown_at, line
        now = time.monotonic()
        line = f"{what}: {megabytes(done)} of {megabytes(max(done, total))} ({done * 100 // max(done, total, 1)}%)"
        if now - shown_at >= pause if shown_at else total >= MIN_BYTES or now - started >= MIN_SECONDS:
            shown_at = now
            show()

    try:
        yield progress
    finally:
        if shown_at:
            show()
            click.echo(err=True, nl=is_terminal)
