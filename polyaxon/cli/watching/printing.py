"""Prints what the followers find, and sets their pace."""

import os
import sys
import time
from collections.abc import Iterator
from contextlib import closing
from typing import NamedTuple

from polyaxon.cli.output import note, printable
from polyaxon.cli.steps import Row
from polyaxon.cli.watching.followers import Context, Event, Follower, Lines, News, follower_of
from polyaxon.client import Client, Json
from polyaxon.client.rest import FINAL_STATUSES
from polyaxon.storage.logs.merging import Labeller

MIN_PAUSE = 0.25
MAX_PAUSE = 5
REST_FACTOR = 4
"""A pause is so many times as long as the look before it, so a large pipeline is polled less often."""


class Tick(NamedTuple):
    """Nothing more is known for the moment."""

    experiment: Json
    root: Follower
    is_fresh: bool


def print_logs(
    client: Client, experiment: Json, *, follow: bool, tail: int | None = None, to_stderr: bool = False
) -> None:
    """Prints the logs of the runs within it. With `follow`, a terminal also gets the graph, and a pipe each change."""
    events = _events(client, experiment, follow, tail)
    stream = sys.stderr if to_stderr else sys.stdout
    if follow and stream.isatty() and sys.stderr.isatty() and os.environ.get("TERM") != "dumb":
        _print_live(events)
        return
    labeller = Labeller()

    def write(text: str) -> None:
        stream.buffer.write(text.encode(stream.encoding, errors="replace"))
        stream.buffer.flush()

    for event in events:
        if isinstance(event, Lines):
            write(_labelled(event, labeller))
        elif isinstance(event, News):
            write(labeller.finish())
            note(printable(event.text))
    write(labeller.finish())


def log_pages(client: Client, experiment: Json, *, follow: bool, tail: int | None) -> Iterator[Json]:
    """Yields the logs as pages whose lines also name their `step` and their `experiment`."""
    for event in _events(client, experiment, follow, tail):
        if isinstance(event, Lines):
            yield {"results": [{"step": event.label, "experiment": event.experiment} | line for line in event.lines]}


def _print_live(events: Iterator[Event | Tick]) -> None:
    from polyaxon.cli.watching.live import LiveView  # it loads Rich

    labeller, rows = Labeller(), list[Row]()
    with closing(LiveView()) as view:
        last: Tick | None = None
        for event in events:
            if isinstance(event, Tick):
                last, rows = event, list(event.root.rows()) if event.is_fresh else rows
            elif isinstance(event, Lines):
                view.write(_labelled(event, labeller))
            elif event.is_of_a_step:
                continue
            else:
                view.write(f"{labeller.finish()}{printable(event.text)}\n")
            if last:
                view.draw(last.experiment, rows)


def _events(client: Client, experiment: Json, follow: bool, tail: int | None) -> Iterator[Event | Tick]:
    context = Context(client, follow, tail)
    root, last_message = follower_of(context, experiment["id"], experiment), None
    while True:
        began, has_backlog = time.monotonic(), False
        is_last = not follow or experiment["status"] in FINAL_STATUSES  # known before the look, so it misses nothing
        for event in root.look(is_last=is_last):
            has_backlog |= isinstance(event, Lines) and event.has_backlog
            yield event
        if is_last:
            return
        if (message := _own_news(experiment)) and message != last_message:
            yield News(message, is_of_a_step=True)
        last_message = message
        now = time.monotonic()
        again_at = now + (0 if has_backlog else min(max((now - began) * REST_FACTOR, MIN_PAUSE), MAX_PAUSE))
        yield Tick(experiment, root, is_fresh=True)
        while (left := again_at - time.monotonic()) > 0:
            time.sleep(min(left, MIN_PAUSE))
            yield Tick(experiment, root, is_fresh=False)
        experiment = context.ask(lambda: client.get(root.pk))


def _own_news(experiment: Json) -> str | None:
    """Returns what the lines of its steps or its firings do not say."""
    if experiment["reason"] in ("submitted", "running_steps"):
        return None
    first, *_ = experiment["message"].split("; ") if experiment["schedule"] else [experiment["message"]]
    return f"{experiment['status']}: {first}"


def _labelled(event: Lines, labeller: Labeller) -> str:
    label = printable(event.label)
    return "".join(
        labeller.render(f"{label} {line['job']}", line["attempt"], line["text"], continues=line["continues"])
        for line in event.lines
    )
