"""An experiment's history, attempt by attempt, with how long each status lasted."""

from dataclasses import dataclass
from itertools import groupby

from django.utils import timezone

from polyaxon.lifecycle.statuses import FINAL_STATUSES, Reason
from polyaxon.server.experiments.models import Experiment, HistoryEntry

MAX_ENTRIES = 60


@dataclass(frozen=True)
class Step:
    entry: HistoryEntry
    seconds: float | None
    """None for a warning, and for the end."""


@dataclass(frozen=True)
class Timeline:
    attempts: list[tuple[int, list[Step]]]
    is_cut: bool


def timeline_of(experiment: Experiment, *, shows_all: bool) -> Timeline:
    newest_first = experiment.history.order_by("-id")
    entries = list(newest_first if shows_all else newest_first[: MAX_ENTRIES + 1])
    shown = entries if shows_all else entries[:MAX_ENTRIES]
    steps, until = [], timezone.now()
    for entry in shown:
        is_warning = entry.reason == Reason.WARNING
        lasts = not is_warning and entry.status not in FINAL_STATUSES
        steps.append(Step(entry, (until - entry.created_at).total_seconds() if lasts else None))
        until = until if is_warning else entry.created_at
    by_attempt = groupby(reversed(steps), lambda step: step.entry.attempt)
    return Timeline([(attempt, list(its_steps)) for attempt, its_steps in by_attempt], len(shown) < len(entries))
