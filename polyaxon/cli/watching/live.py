"""Keeps the graph at the bottom of a terminal, while the log scrolls above it."""

import os
import sys
import time
from collections.abc import Iterator, Sequence

import click
from rich.cells import cell_len, set_cell_size

from polyaxon.cli.display import COLOURS, elapsed, status_line
from polyaxon.cli.output import before_notes, printable
from polyaxon.cli.steps import ENDED, Row, by_status, remark
from polyaxon.client import Json

ERASE_BELOW = "\r\x1b[J"
STEP_COLOURS = COLOURS | {"running": "cyan"}


class LiveView:
    """The cursor rests above the graph, so neither a resize nor a key that is pressed makes it erase the log."""

    def __init__(self) -> None:
        self._frame: list[str] = []
        self._unfinished = ""
        before_notes.append(self._erase)

    def write(self, text: str) -> None:
        """Prints above the graph. A line that has not ended, such as a progress bar, is held as part of the graph."""
        whole, end, rest = (self._unfinished + text).rpartition("\n")
        self._unfinished = "\r".join(rest.rsplit("\r", 2)[-2:])  # a bar may be redrawn for hours
        if end:
            self._erase(whole + end)

    def draw(self, experiment: Json, rows: Sequence[Row]) -> None:
        size = os.get_terminal_size(sys.stderr.fileno())
        width, height = (size.columns or 80) - 1, size.lines or 24
        title = click.style(_cut(click.unstyle(status_line(experiment)), width), bold=True)
        before, _, latest = click.unstyle(self._unfinished).rpartition("\r")
        frame = [_cut(printable(latest + before[len(latest) :]), width), title]
        frame += _table(rows, width, max(height * 2 // 3 - len(frame), 1))  # the rest is for the log
        if frame != self._frame:
            self._frame = frame
            _send(ERASE_BELOW + "\r\n".join(frame) + f"\x1b[{len(frame) - 1}A\r")

    def close(self) -> None:
        before_notes.remove(self._erase)
        self._erase(self._unfinished + "\n" * bool(self._unfinished))

    def _erase(self, replacement: str = "") -> None:
        self._frame = []
        _send(ERASE_BELOW + replacement)


def _table(rows: Sequence[Row], width: int, height: int) -> Iterator[str]:
    chosen = set(range(len(rows)) if len(rows) <= height else _most_wanted(rows)[: height - 1])
    shown = [row for place, row in enumerate(rows) if place in chosen]
    titles = min(max((cell_len(row.title) for row in shown), default=0), width // 2)
    for title, step in shown:
        start = set_cell_size(printable(title), titles) + "  "
        run = f"#{step['experiment']}" if step["experiment"] else ""
        rest = _cut(f"{step['status']:9}  {_time(step):7}  {run:5}  {printable(remark(step))}", width - titles - 2)
        is_dim = step["status"] in ("waiting", "skipped")
        status, gap, rest = rest.partition(" ")
        yield start + click.style(status, fg=STEP_COLOURS.get(step["status"]), dim=is_dim) + gap + rest
    if hidden := [row.step for place, row in enumerate(rows) if place not in chosen]:
        yield _cut(f"and {len(hidden):,} more: {by_status(hidden)}", width)


def _most_wanted(rows: Sequence[Row]) -> list[int]:
    """Returns the rows' places: the first failures, what is under way, and then what is nearest to that."""
    statuses = [row.step["status"] for row in rows]
    failed = [place for place, status in enumerate(statuses) if status == "failed"][:3]
    active = [place for place, status in enumerate(statuses) if status not in (*ENDED, "waiting")]
    front = next(iter(active), statuses.index("waiting") if "waiting" in statuses else len(rows))
    active.sort(key=lambda place: statuses[place] != "running")
    return list(dict.fromkeys([*failed, *active, *sorted(range(len(rows)), key=lambda place: abs(place - front))]))


def _time(step: Json) -> str:
    if step["duration"] is None or step["reused"]:
        return ""
    since_seen = time.monotonic() - step["seen_at"] if step["status"] == "running" else 0
    return elapsed({"duration": step["duration"] + since_seen}) or ""


def _cut(text: str, width: int) -> str:
    text = text.rstrip()
    return text if cell_len(text) <= width else set_cell_size(text, max(width - 1, 0)) + "…"


def _send(text: str) -> None:
    sys.stderr.buffer.write(text.encode(sys.stderr.encoding, errors="replace"))
    sys.stderr.buffer.flush()
