"""Finds what is new in a run and in all runs within it. A parent's list tells of all its children in one request."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from http import HTTPStatus
from itertools import islice, takewhile
from typing import NamedTuple, TypeVar

from polyaxon.cli.display import elapsed, traits_of
from polyaxon.cli.firings import firing_line
from polyaxon.cli.steps import ENDED, Row, remark, rows_of
from polyaxon.client import ApiError, Client, Json
from polyaxon.client.transport import RECONNECT_TIMEOUT

T = TypeVar("T")

SETTLED = 2
"""A passing state, such as `queued`, is worth a line once it has lasted so many seconds."""
FULL_PAGE = 100_000
"""After a page with about so many bytes, more of the log is likely to be waiting."""
MAX_UNFINISHED_FIRINGS = 100


class Lines(NamedTuple):
    label: str
    experiment: int
    lines: list[Json]

    @property
    def has_backlog(self) -> bool:
        return sum(len(line["text"]) + 40 for line in self.lines) > FULL_PAGE


class News(NamedTuple):
    text: str
    is_of_a_step: bool = False
    """The live graph shows it too."""


Event = Lines | News


@dataclass(frozen=True)
class Context:
    client: Client
    follows: bool
    """If not, there is one look, which takes all that is there."""
    tail: int | None = None

    def ask(self, call: Callable[[], T]) -> T:
        return self.client._retrying(call, retry_for=RECONNECT_TIMEOUT * self.follows)


@dataclass
class Follower:
    context: Context
    pk: int
    label: str
    is_done: bool = False
    children: dict[int, "Follower"] = field(default_factory=dict)

    def look(self, *, is_last: bool) -> Iterator[Event]:
        """Yields what is new. `is_last` says that the run was seen to have ended, so all of it is to be read now."""
        if self.is_done:
            return
        try:
            yield from self._look(is_last=is_last)
        except ApiError as error:
            # One run within it that is deleted, or whose log has expired, must not hide the others.
            if not self.label or error.status not in (HTTPStatus.NOT_FOUND, HTTPStatus.CONFLICT):
                raise
            self.is_done = True
            yield News(f"{self.label}: {error}")
        self.is_done |= is_last
        self.context = replace(self.context, tail=None)  # what starts from now on is shown whole

    def rows(self) -> Iterator[Row]:
        """Yields its part of the live graph."""
        return iter(())

    def _look(self, *, is_last: bool) -> Iterator[Event]:
        raise NotImplementedError

    def _child(self, pk: int, of_kind: Json, name: str) -> "Follower":
        if pk not in self.children:
            self.children[pk] = follower_of(self.context, pk, of_kind, self._label_of(name))
        return self.children[pk]

    def _label_of(self, name: str) -> str:
        return f"{self.label}/{name}" if self.label else name


def follower_of(context: Context, pk: int, run: Json, label: str = "") -> Follower:
    """`run` is anything that has its `kind`. That of a schedule must be the whole experiment."""
    traits = traits_of(run)
    if traits.has_firings:
        return Firings(context, pk, label, schedule=run["schedule"])
    return (Steps if traits.has_steps else Trials if traits.has_trials else Log)(context, pk, label)


@dataclass
class Log(Follower):
    page: Json | None = None

    def _look(self, *, is_last: bool) -> Iterator[Event]:
        read = partial(self.context.client.log_page, self.pk, follow=not is_last, tail=self.context.tail)
        while True:
            self.page = page = self.context.ask(partial(read, after=self.page))
            if page["results"]:
                yield Lines(self.label, self.pk, page["results"])
            self.is_done = not page["next"]
            if self.is_done or not is_last:
                return


@dataclass
class Trials(Follower):
    newest: int = 0

    def _look(self, *, is_last: bool) -> Iterator[Event]:
        filters: Json = {"group": self.pk, "query": f"id:>{self.newest}, archived:*", "sort": "id"}
        for trial in self.context.ask(lambda: list(self.context.client.experiments(**filters))):
            self.newest = trial["id"]
            if trial["group"] == self.pk or not self.context.follows:  # the others ran in the group that it resumes
                self._child(trial["id"], trial, f"#{trial['id']}")
        for child in self.children.values():
            yield from child.look(is_last=is_last)


@dataclass
class Steps(Follower):
    steps: list[Json] = field(default_factory=list)
    told: dict[str, tuple[str, str]] = field(default_factory=dict)
    since: dict[str, tuple[tuple[str, str], float]] = field(default_factory=dict)

    def rows(self) -> Iterator[Row]:
        def within(step: Json) -> Iterator[Row]:
            child = self.children.get(step["experiment"])
            return child.rows() if child and step["status"] != "succeeded" else iter(())

        return rows_of(self.steps, within)

    def _look(self, *, is_last: bool) -> Iterator[Event]:
        self.steps, now = self.context.client.steps(self.pk), time.monotonic()
        for step in self.steps:
            for state in (*(step["items"] or ()), step):
                state["seen_at"] = now
                has_ended = state["status"] in ENDED
                news = self._news(state, step, now)
                yield from news if not has_ended else ()
                yield from self._within(state, step, is_last=is_last or has_ended)
                yield from news if has_ended else ()

    def _within(self, state: Json, step: Json, *, is_last: bool) -> Iterator[Event]:
        may_have_a_log = state["started_at"] or state["status"] not in ("created", "queued")
        if state["reused"] and not self.context.follows:
            yield from self._child(state["reused"], step, f"{state['name']} (reused)").look(is_last=True)
        elif state["experiment"] and not state["reused"] and (is_last or may_have_a_log):
            yield from self._child(state["experiment"], step, state["name"]).look(is_last=is_last)

    def _news(self, state: Json, step: Json, now: float) -> list[News]:
        name, status = state["name"], state["status"]
        is_told_by_its_parts = status == "running" and (traits_of(step).has_steps or state.get("items"))
        condition = status, "" if is_told_by_its_parts else remark(state)
        if name not in self.since or self.since[name][0] != condition:
            self.since[name] = condition, now
        told = self.told.get(name, ("waiting", ""))
        is_milestone = status != told[0] and status in (*ENDED, "running", "suspended")
        if status == "waiting" or condition == told or not (is_milestone or now - self.since[name][1] >= SETTLED):
            return []
        self.told[name] = condition
        line = _status_line(self._label_of(name), state["experiment"], state, condition[1])
        return [News(line, is_of_a_step=True)] * self.context.follows


@dataclass
class Firings(Follower):
    schedule: Json = field(default_factory=dict)
    oldest: int | None = None
    """The first firing of which there may be more to tell."""
    told: dict[int, str] = field(default_factory=dict)
    unfinished: list[Json] = field(default_factory=list)

    def rows(self) -> Iterator[Row]:
        for run in self.unfinished:
            yield Row(f"#{run['id']}", run | {"experiment": run["id"], "reused": None})
            yield from (Row(f"  {row.title}", row.step) for row in self.children[run["id"]].rows())

    def _look(self, *, is_last: bool) -> Iterator[Event]:
        firings, now, unfinished = self.context.ask(self._fetch), time.monotonic(), []
        for firing in reversed(firings):
            line = firing_line(firing, self.schedule["timezone"])
            if self.context.follows and firing["outcome"] != "requested" and self.told.get(firing["id"]) != line:
                self.told[firing["id"]] = line
                yield News(line)
            if not (run := firing["run"]):
                continue
            is_new, has_ended = run["id"] not in self.children, run["status"] in ENDED
            child = self._child(run["id"], self.schedule, f"#{run['id']}")
            yield from child.look(is_last=is_last or has_ended)
            if not has_ended:
                unfinished.append(run | {"seen_at": now})
            elif self.context.follows and (is_new or any(run["id"] == one["id"] for one in self.unfinished)):
                yield News(_status_line(child.label, None, run, remark(run | {"reused": None})))
        self.unfinished = unfinished
        self.oldest = min((firing["id"] for firing in [*firings[:1], *filter(_is_open, firings)]), default=0)
        # It may go on for months.
        self.children = {run["id"]: self.children[run["id"]] for firing in firings if (run := firing["run"])}
        self.told = {pk: line for pk, line in self.told.items() if pk >= self.oldest}

    def _fetch(self) -> list[Json]:
        """Returns the firings that may have changed. At first those are the latest run, and any that has not ended."""
        if (oldest := self.oldest) is not None:
            return list(takewhile(lambda one: one["id"] >= oldest, self.context.client.firings(self.pk, limit=10)))
        firings = list(islice(self.context.client.firings(self.pk), MAX_UNFINISHED_FIRINGS))
        wanted = [*firings[:1], *[firing for firing in firings if firing["run"]][:1], *filter(_is_open, firings)]
        return firings[: max(map(firings.index, wanted), default=0) + 1]


def _is_open(firing: Json) -> bool:
    return firing["outcome"] == "requested" or bool(firing["run"] and firing["run"]["status"] not in ENDED)


def _status_line(label: str, pk: int | None, state: Json, message: str) -> str:
    took = elapsed(state) if state["status"] in ENDED and not state.get("reused") else None
    head = " ".join(filter(None, [label, f"(#{pk})" if pk else None, state["status"], took and f"after {took}"]))
    return f"{head}: {message}" if message else head
