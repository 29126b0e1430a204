"""Counts a sweep's running time, which its time limit is held against."""

import contextlib
import time
from collections.abc import Iterator
from datetime import UTC, datetime

from django.db.models import Q

from polyaxon.backends.base import Rejected, Unavailable
from polyaxon.lifecycle import pauses
from polyaxon.lifecycle.state import JobReport
from polyaxon.server.controllers.lease import Lease
from polyaxon.server.experiments.backends import backend_named
from polyaxon.server.experiments.gangs import gang_of
from polyaxon.server.experiments.models import Experiment, Job

STORE_EVERY = 2
MAX_GAP = 10
"""The most seconds between two looks at a running sweep, unless the server is down or its machine is asleep."""


def count(group: Experiment, lease: Lease) -> None:
    """Adds the time since the last look. Of a gap, only the time in which one of its trials ran counts."""
    since, now = group.counting_since, time.time()
    if since is None or now - since < STORE_EVERY:
        return
    seconds = now - since if now - since <= MAX_GAP else pauses.length(_trials_at_work(group, since, now))
    group.seconds_run, group.counting_since = (group.seconds_run or 0) + seconds, now
    with lease.writing():
        group.save(update_fields=["seconds_run", "counting_since"])


def _trials_at_work(group: Experiment, since: float, now: float) -> Iterator[pauses.Interval]:
    seen = _observed(group)
    jobs = Job.objects.filter(Q(finished_at=None) | Q(finished_at__gt=datetime.fromtimestamp(since, UTC)))
    for job in jobs.filter(experiment__parent=group):
        known = job if job.finished_at else seen.get((job.experiment_id, job.attempt, job.name), job)
        if known.started_at:
            end = min(known.finished_at.timestamp(), now) if known.finished_at else now
            yield from pauses.awake(max(known.started_at.timestamp(), since), end, known.pauses)


def _observed(group: Experiment) -> dict[tuple[int, int, str], JobReport]:
    """Returns the backend's reports on the trials' jobs, whose rows may be as far behind as the sweep's."""
    seen: dict[tuple[int, int, str], JobReport] = {}
    with contextlib.suppress(Unavailable, Rejected):
        for trial in group.children.filter(finished_at=None, progress__on_backend=True):
            reports = backend_named(trial.backend).observe(gang_of(trial))
            seen |= {(trial.pk, trial.attempt, job): report for job, report in reports.items()}
    return seen
