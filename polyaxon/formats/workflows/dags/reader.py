"""Reads any file of the dialect: first its schedule, then its dag. A single run or a matrix is left to its reader."""

from datetime import UTC, datetime

from polyaxon.formats.core import sweep_section
from polyaxon.formats.core.reading import Given, Reading
from polyaxon.formats.core.report import Cursor
from polyaxon.formats.core.validation import validate
from polyaxon.formats.polyaxon.v1.reader import within_limits
from polyaxon.formats.polyaxon.v1_1.composition import compose, self_contained
from polyaxon.formats.polyaxon.v1_1.patching import kind_of
from polyaxon.formats.polyaxon.v1_1.reader import read_composed
from polyaxon.formats.workflows import schedule
from polyaxon.formats.workflows.dags import dag
from polyaxon.formats.workflows.dags.operations import refuse_joins, without
from polyaxon.formats.workflows.dags.sections import SCHEDULES, CacheSection, Placement, Repeated, ScheduleKind
from polyaxon.formats.workflows.nesting import Nesting
from polyaxon.spec.timetable import Timetable


def read(at: Cursor, given: Given, nesting: Nesting) -> Reading:
    with within_limits(at):
        at = compose(self_contained(at, given.files.get))
        refuse_joins(at)
        for key in filter(lambda key: (at / key).node.value, Placement.model_fields):
            (at / key).error(f"only an operation within a dag has {key}; remove this")
        at = without(at, "joins", *Placement.model_fields)
        if (at / "schedule").is_written:
            schedule.refuse_in_a_step(at, nesting)
            return schedule.around(at, _timetable(at / "schedule"), given, nesting)
        return sweep_section.read_around(without(at, "schedule"), lambda rest: _read_run(rest, given, nesting))


def _read_run(at: Cursor, given: Given, nesting: Nesting) -> Reading:
    if kind_of((at / "run").node) == "dag":
        return dag.read(at, given, nesting)
    if (at / "cache").is_written and (cache := validate(CacheSection, at / "cache")) and not cache.disable:
        runs = "every trial runs" if (at / "matrix").is_written else "it runs"
        (at / "cache").warning(f"only an operation of a dag is reused, so {runs}; put it into a dag for that")
    return read_composed(without(at, "cache"), given)


def _timetable(at: Cursor) -> Timetable | None:
    if not isinstance(at.node.value, dict):
        at.error('this is not a map; write indented lines such as `kind: cron` and `cron: "0 2 * * *"`')
        return None
    head = validate(ScheduleKind, at.with_keys(["kind"]))
    if not (section := head and validate(SCHEDULES[head.kind], at)):
        return None
    start = _moment(section.startAt)
    if not isinstance(section, Repeated):
        return Timetable(at=start)
    if start and (end := _moment(section.endAt)) and end < start:
        (at / "endAt").error("this is before startAt; put the earlier time first")
    return Timetable(
        cron=getattr(section, "cron", None),
        every=getattr(section, "frequency", None),
        start=start,
        end=_moment(section.endAt),
        count=section.maxRuns,
        overlap="wait" if section.dependsOnPast else "allow",
    )


def _moment(text: str | None) -> datetime | None:
    time = datetime.fromisoformat(text) if text else None
    return time and time.replace(tzinfo=time.tzinfo or UTC).astimezone(UTC)
