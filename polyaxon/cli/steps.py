"""Lays out the steps of a pipeline that has been submitted, a row for each."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

import click

from polyaxon.cli import graph
from polyaxon.cli.display import elapsed
from polyaxon.cli.output import print_table
from polyaxon.client import Json
from polyaxon.client.rest import FINAL_STATUSES
from polyaxon.spec.messages import listing

ENDED = (*FINAL_STATUSES, "skipped")
BRIEF_ROWS = 30
FAILURES_SHOWN = 10
ROUTINE = re.compile(r"running [^:;]+|[^:;]+ succeeded")


class Row(NamedTuple):
    title: str
    """The name, after its part of the drawing."""
    step: Json


def rows_of(steps: Sequence[Json], within: Callable[[Json], Iterable[Row]] = lambda step: ()) -> Iterator[Row]:
    """Yields a row for each step. Under it come its items, and the rows that `within` has for it or for them."""
    drawing = graph.draw(steps)
    for place, step in enumerate(steps):
        at, below = (f"{line} " for line in drawing[place]) if drawing else ("", "")
        after = f" (after {listing(step['needs'])})" if step["needs"] and not drawing else ""
        yield Row(at + step["name"] + after, step)
        yield from (Row(f"{below}  {row.title}", row.step) for row in within(step))
        for item in step["items"] or ():
            yield Row(f"{below}  {item['name']}", item)
            yield from (Row(f"{below}    {row.title}", row.step) for row in within(item))


def show_steps(pipeline: Json, *, is_brief: bool) -> None:
    """Prints a table of its steps. If `is_brief`, a long one has only the first that failed or were stopped."""
    rows = shown = list(rows_of(pipeline["steps"]))
    if is_brief and len(rows) > BRIEF_ROWS:
        failures = (step for status in ("failed", "stopped") for _, step in rows if step["status"] == status)
        shown = [Row(step["name"], step) for step in islice(failures, FAILURES_SHOWN)]
    click.echo()
    if shown:
        print_table(("STEP", "STATUS", "TIME", "RUN", "MESSAGE"), map(_cells, shown), keep_first=True)
    if len(shown) < len(rows):
        click.echo(f"`polyaxon get {pipeline['id']}` lists all of its steps.")


def remark(step: Json) -> str:
    """Returns its message, unless that only says that its replicas run or have succeeded."""
    if step["reused"]:
        return f"reused #{step['reused']}" if step["reused"] != step["experiment"] else "reused a run that is deleted"
    return "" if ROUTINE.fullmatch(step["message"]) else str(step["message"])


def by_status(steps: Iterable[Json]) -> str:
    return ", ".join(f"{count:,} {status}" for status, count in Counter(step["status"] for step in steps).items())


def _cells(row: Row) -> tuple[object, ...]:
    step = row.step
    return row.title, step["status"], None if step["reused"] else elapsed(step), step["experiment"], remark(step)
