"""Finds metrics in a job's lines, by the patterns of its workload."""

import json
import re
import time
from collections.abc import Iterable, Iterator
from typing import Any

from polyaxon.agent.loggers.metric_files import MAX_LINE, VIA
from polyaxon.backends.base import Attempt
from polyaxon.server.experiments.history import record_warning
from polyaxon.server.experiments.models import Experiment
from polyaxon.server.metrics.models import Stream
from polyaxon.spec.metric_source import STEP, MetricSource, compiled, group_names

MAX_SECONDS = 3
"""The CPU time for one batch of lines. RE2 is linear for one match, but each of a line's matches may scan it all."""
TEXT = b'{"text":'
"""How a spool's record begins if it is a line of the file that the workload names."""
COLOUR = re.compile(rb"\x1b\[[0-9;]{0,30}m")


class TooSlow(Exception):
    pass


class Matcher:
    """Matches one batch of lines."""

    def __init__(self, source: MetricSource) -> None:
        self._names = {name.encode() for name in source.names}
        patterns = map(compiled, source.patterns)
        self._patterns = [(one, group_names(one) if source.has_named_groups else {}) for one in patterns]
        self._needs_a_name = bool(self._names) and not any(groups for _, groups in self._patterns)
        self._deadline = time.thread_time() + MAX_SECONDS

    def records(self, line: bytes, moment: float) -> list[dict[str, Any]]:
        """Returns a spool's records for every match in the line. Raises TooSlow."""
        if self._needs_a_name and not any(name in line for name in self._names):
            return []
        line, found = COLOUR.sub(b"", line), []
        for pattern, groups in self._patterns:
            for match in self._in_time(pattern.finditer(line)):
                pairs = [(name.encode(), match[at]) for name, at in groups.items() if name != STEP]
                step = match[groups[STEP]] if STEP in groups else None
                if values := self._numbers(pairs or [(match[1], match[2])]):
                    whole = int(step) if step and step.isdigit() and len(step) < 19 else None
                    found.append({"via": VIA, "time": moment, "step": whole, "metrics": values})
        return found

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
    matcher = Matcher(source)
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


def give_up(attempt: Attempt, job: str) -> None:
    if Stream.objects.get_or_create(experiment_id=attempt.experiment, name=f"slow:{attempt.number}:{job}")[1]:
        record_warning(attempt, f"{job}: its metrics' patterns are too slow, so no more are read; make them simpler")
