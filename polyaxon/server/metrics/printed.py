"""Reads the metrics that jobs print from their stored logs, which needs nothing of an image or a command.

The place up to which a log has been read is stored with its points, so each is stored once, whoever reads it.
"""

from collections.abc import Collection, Iterator
from datetime import datetime
from pathlib import Path

from django.db import transaction

from polyaxon.agent.loggers.metric_files import MAX_LINE
from polyaxon.backends.base import Attempt, incarnation, job_in
from polyaxon.lifecycle.statuses import Status
from polyaxon.server.experiments.models import Experiment, storage
from polyaxon.server.metrics import matching, recording
from polyaxon.server.metrics.matching import BATCH_BYTES
from polyaxon.server.metrics.models import Stream
from polyaxon.spec.metric_source import MetricSource
from polyaxon.storage.logs import files, records

EVERY = 1
BATCHES_A_TURN = 8


class PrintedMetrics:
    """Follows the running jobs' logs, in the monitor, which has the newest copy of each."""

    def __init__(self) -> None:
        self._known: dict[Attempt, tuple[MetricSource, set[str]]] = {}
        self._sizes: dict[Path, int] = {}

    def read(self) -> None:
        running = Experiment.objects.filter(status=Status.RUNNING, operation__metric_source__kind="log")
        attempts = [Attempt(*row) for row in running.values_list("pk", "attempt")]
        self._known = {one: known for one in attempts if (known := self._known.get(one) or _reporters(one))}
        earlier, self._sizes, errors = self._sizes, {}, []
        for attempt, (source, jobs) in self._known.items():
            logs = (log for log in storage().attempt_logs(*attempt).glob("*.log") if job_in(log.stem) in jobs)
            for log in logs:
                try:
                    size = log.stat().st_size
                    turn = (_read_batch(attempt, log, source) for _ in range(BATCHES_A_TURN))
                    if size == earlier.get(log) or not all(turn):
                        self._sizes[log] = size
                except FileNotFoundError:  # the run has been deleted
                    continue
                except Exception as error:  # one job's trouble must not hold up the others
                    errors.append(error)
        if errors:
            raise errors[0]


def drain(experiment: Experiment, jobs: Collection[str] | None = None) -> None:
    """Stores the rest of what these jobs, or all of the current attempt's, have printed."""
    source = experiment.spec.metric_source
    if not source or source.kind != "log":
        return
    attempt, restarts = Attempt(experiment.pk, experiment.attempt), experiment.progress.replica_restarts
    wanted = sorted(job for job in experiment.plan.reporters if jobs is None or job in jobs)
    names = [incarnation(job, restarts.get(job, 0)) for job in wanted]
    storage().fetch_logs(*attempt, names)
    for name in names:
        while _read_batch(attempt, storage().job_log(*attempt, name), source):
            pass


def lines_after(log: Path, offset: int) -> Iterator[tuple[int, datetime, bytes]]:
    """Yields the finished lines, each with the offset after it. That is within a record if a line ends within one."""
    unfinished = b""
    for end, record in files.forwards(log, files.record_start(log, offset)):
        if record.flag not in (records.LINE, records.PIECE):
            continue
        text, rest = record.text[max(0, offset - (end - 1 - len(record.text))) :], b""
        if record.flag == records.PIECE:
            cut = text.rfind(b"\r") + 1  # a progress bar is a line each time that it is drawn
            if not cut and len(unfinished) + len(text) > MAX_LINE:
                cut = text.rfind(b" ") + 1 or len(text)
            if not cut:
                unfinished += text
                continue
            text, rest = text[:cut], text[cut:]
        yield end - len(rest) - bool(rest), record.time, unfinished + text
        unfinished = rest


def _reporters(attempt: Attempt) -> tuple[MetricSource, set[str]] | None:
    experiment = Experiment.objects.filter(pk=attempt.experiment).first()
    source = experiment.spec.metric_source if experiment else None
    return (source, set(experiment.plan.reporters)) if experiment and source else None


def _read_batch(attempt: Attempt, log: Path, source: MetricSource) -> bool:
    """Stores the metrics of the next lines, and says whether there may be more."""
    job, name = job_in(log.stem), f"log:{attempt.number}:{log.stem}"
    bookmark = Stream.objects.filter(experiment=attempt.experiment, name=name).values_list("offset", flat=True)
    if matching.has_given_up(attempt, job):
        return False
    start = end = bookmark.first() or 0
    matcher, found, is_too_slow = matching.Matcher(source), [], False
    try:
        for end, moment, text in lines_after(log, start):
            found += matcher.records(text, moment.timestamp())
            if end - start >= BATCH_BYTES:
                break
    except matching.TooSlow:
        is_too_slow = True
    if end == start:
        return False
    with transaction.atomic():
        if not recording.locked(attempt.experiment).first():
            return False
        known, _ = Stream.objects.get_or_create(experiment_id=attempt.experiment, name=name)
        if known.offset != start:  # another reader was first
            return True
        known.offset = end
        known.save(update_fields=["offset"])
        if found:
            recording.receive(attempt, job, matching.as_lines(found))
        if is_too_slow:
            matching.give_up(attempt, job)
    return end - start >= BATCH_BYTES
