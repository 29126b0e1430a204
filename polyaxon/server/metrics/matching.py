"""Finds metrics in a job's lines, by the patterns of its workload."""

import json
import re
import time
from collections.abc import Iterable, Iterator
from typing import Any

from polyaxon.agent import spool
from polyaxon.agent.loggers.metric_files import MAX_LINE, VIA
from polyaxon.backends.base import Attempt
from polyaxon.server.experiments.history import record_warning
from polyaxon.server.experiments.models import Experiment
from polyaxon.server.metrics.models import Stream
from polyaxon.spec.metric_source import STEP, MetricSource, compiled, group_names

BATCH_BYTES = 128 << 10
MAX_SECONDS = 3
"""The CPU time for one batch of lines. RE2 is linear for one match, but each of a line's matches may scan it all."""
TEXT = b'{"text":'
"""How a spool's record begins if it is a line of the file that the workload names."""
UNSEEN = re.compile(rb"\x1b\[[0-9;:]{0,60}[mK]|\x1b\[\?[0-9;]{1,20}[hl]|\x1b\(B")
"""A terminal's codes that leave the cursor where it is, such as colours."""
REDRAWING = re.compile(rb"[\r\x08]+|\x1b\[[0-9;]{0,60}[A-Za-z]")
"""What moves the cursor, so that the text after it does not continue the text before."""


class TooSlow(Exception):
    pass


class Matcher:
    """Matches one batch of lines."""

    def __init__(self, source: MetricSource, batches: float = 1) -> None:
        self._names = {name.encode() for name in source.names}
        patterns = map(compiled, source.patterns)
        self._patterns = [(one, group_names(one) if source.has_named_groups else {}) for one in patterns]
        self._needs_a_name = bool(self._names) and not any(groups for _, groups in self._patterns)
        self._deadline = time.thread_time() + MAX_SECONDS * batches

    def records(self, line: bytes, moment: float) -> list[dict[str, Any]]:
        """Returns a spool's records for every match in the line. Raises TooSlow."""
        drawn = filter(None, REDRAWING.split(UNSEEN.sub(b"", line)))
        return [record for text in drawn for record in self._records(text, moment)]

    def _records(self, line: bytes, moment: float) -> Iterator[dict[str, Any]]:
        if self._needs_a_name and not any(name in line for name in self._names):
            return
        for pattern, groups in self._patterns:
            for match in self._in_time(pattern.finditer(line)):
                pairs = [(name.encode(), match[at]) for name, at in groups.items() if name != STEP]
                step = match[groups[STEP]] if STEP in groups else None
                if values := self._numbers(pairs or [(match[1], match[2])]):
                    whole = int(step) if step and step.isdigit() and len(step) < 19 else None
                    yield {"via": VIA, "time": moment, "step": whole, "metrics": values}

    def _in_time(self, matches: Iterable[Any]) -> Iterator[Any]:
        for match in matches:
            self._check_time()
            yield match
        self._check_time()

    def _check_time(self) -> None:
        if time.thread_time() > self._deadline:
            raise TooSlow

    def _numbers(self, pairs: Iterable[tuple[bytes | None, bytes | None]]) -> dict[str, float]:
        values = {}
        for captured, text in pairs:
            if text and (name := (captured or b"").strip()) and (not self._names or name in self._names):
                try:
                    values[name.decode(errors="replace")] = float(text)
                except ValueError:  # a pattern also meets text that is no metric
                    continue
        return values


def as_lines(records: Iterable[dict[str, Any]]) -> bytes:
    return "".join(json.dumps(record) + "\n" for record in records).encode()


def matches_in(attempt: Attempt, job: str, lines: bytes) -> dict[bytes, bytes]:
    """Returns the records that take the place of each of a spool's text records. Call it outside a transaction."""
    if TEXT not in lines:
        return {}
    found = {line: b"" for line in lines.splitlines() if line.startswith(TEXT)}
    source = source_of(attempt.experiment) if found else None
    if not source or has_given_up(attempt, job):
        return found
    matcher = Matcher(source, min(max(len(lines), BATCH_BYTES), spool.BATCH_BYTES) / BATCH_BYTES)
    for line in found:
        try:
            record = json.loads(line)
            found[line] = as_lines(matcher.records(record["text"].encode()[: 3 * MAX_LINE], record["time"]))
        except TooSlow:
            give_up(attempt, job)
            break
        except (ValueError, LookupError, AttributeError, RecursionError):
            found[line] = line  # which is then reported as any bad record is
    return found


def source_of(experiment: int) -> MetricSource | None:
    stored = Experiment.objects.filter(pk=experiment).values_list("operation__metric_source", flat=True).first()
    return MetricSource.model_validate(stored) if stored else None


def has_given_up(attempt: Attempt, job: str) -> bool:
    return Stream.objects.filter(experiment=attempt.experiment, name=f"slow:{attempt.number}:{job}").exists()


def loss(attempt: Attempt) -> str | None:
    """Says why the attempt's metrics are incomplete, if they are. A score from some of them would be wrong."""
    marks = Stream.objects.filter(experiment=attempt.experiment, name__startswith=f"slow:{attempt.number}:")
    if not (mark := marks.values_list("name", flat=True).first()):
        return None
    return (
        f"{mark.rpartition(':')[2]} ended well, but its patterns were too slow to read all its metrics; simplify them"
    )


def give_up(attempt: Attempt, job: str) -> None:
    if Stream.objects.get_or_create(experiment_id=attempt.experiment, name=f"slow:{attempt.number}:{job}")[1]:
        record_warning(attempt, f"{job}: its metrics' patterns are too slow, so no more are read; make them simpler")
