"""Reads a file that has a `schedule` section."""

import json
import re
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

from polyaxon.formats.core.reading import Given, Reading
from polyaxon.formats.core.report import Cursor, one_of
from polyaxon.formats.core.tree import Node
from polyaxon.formats.core.validation import validate
from polyaxon.formats.workflows import children
from polyaxon.formats.workflows.nesting import Nesting
from polyaxon.formats.workflows.sections import ScheduleSection
from polyaxon.spec.kinds import Kind
from polyaxon.spec.operation import Schedule
from polyaxon.spec.problems import InvalidSpec
from polyaxon.spec.timetable import Timetable
from polyaxon.spec.workload import Build, Environment, Scope, Workload

NAME = "schedule"
_USES_IT = re.compile(rf"\b{NAME}\s*[.\[]")


def recognises(at: Cursor) -> bool:
    return NAME in at.node.entries


def values_at(due_at: datetime, number: int) -> Scope:
    """Returns what a firing's templates see. `due_at` is in the timetable's zone."""
    due_at = due_at.replace(microsecond=0)
    return Scope(values={NAME: {"due_at": due_at.isoformat(), "date": due_at.date().isoformat(), "number": number}})


def read(at: Cursor, given: Given, nesting: Nesting) -> Reading:
    if not (at / NAME).is_written:  # an override file has removed it
        return nesting.read(at.with_keys(at.node.entries.keys() - {NAME}), given, nesting)
    refuse_in_a_step(at, nesting)
    section = validate(ScheduleSection, at / NAME)
    return around(at, _timetable(section, at / NAME) if section else None, given, nesting)


def refuse_in_a_step(at: Cursor, nesting: Nesting) -> None:
    if nesting.depth:
        (at / NAME).error("a step cannot have a schedule; move it to the pipeline, or leave it out")
        raise at.report.failure()


def around(at: Cursor, timetable: Timetable | None, given: Given, nesting: Nesting) -> Reading:
    """Returns the schedule that runs the rest of the file. Without a timetable, an error has been reported."""
    rest = at.with_keys(at.node.entries.keys() - {NAME})
    body, for_child = children.Body(rest.node, Node({}), list(at.report.file_order)), replace(given, env={})
    try:
        if _USES_IT.search(json.dumps([rest.node.plain(), given.params], default=str)):
            _try_values(body, for_child, nesting)
            for_child = replace(for_child, scope=Scope(values={NAME: None}, unknown=[NAME]))
        child, reading = children.read(body, for_child, nesting)
    except InvalidSpec as error:
        raise InvalidSpec(at.report.in_order([*at.report.errors, *error.problems])) from None
    if child.kind.traits.is_service:
        (at / NAME).error(f"a {child.kind} runs until it is stopped, so it cannot have a schedule")
    at.report.raise_errors()
    assert timetable
    spec = child.operation.workload
    own = Workload(
        kind=Kind.SCHEDULE,
        **{key: getattr(spec, key) for key in ("name", "description", "tags", "dialect")},
        params=child.operation.params,
        scheduling=spec.scheduling.model_copy(update={"suspended": False}),
        build=Build(commit=spec.build.commit, branch=spec.build.branch),
        environment=Environment(env=given.env),
    )
    warnings = at.report.in_order([*at.report.warnings, *reading.warnings])
    return replace(reading, operation=Schedule(timetable=timetable, child=child, workload=own), warnings=warnings)


def _try_values(body: children.Body, given: Given, nesting: Nesting) -> None:
    """Reads it as for some firing, since only with values does a misspelt one show. Raises InvalidSpec."""
    scope = values_at(datetime(2000, 1, 1, tzinfo=UTC), 1)
    try:
        children.read(body, replace(given, scope=scope), Nesting(nesting.read, nesting.dialect_of))
    except InvalidSpec as error:
        advice = f"; of the {NAME}, a template sees {one_of(scope.values[NAME])}"
        raise InvalidSpec(
            replace(one, message=one.message + advice * ("has no attribute" in one.message)) for one in error.problems
        ) from None


def _timetable(section: ScheduleSection, at: Cursor) -> Timetable:
    def moment(key: str) -> datetime | None:
        if (text := getattr(section, key)) is None:
            return None
        time = datetime.fromisoformat(text)
        if key == "end" and len(text) <= len("2030-01-31"):
            time += timedelta(days=1, seconds=-1)
        return time.replace(tzinfo=time.tzinfo or ZoneInfo(section.timezone)).astimezone(UTC)

    times = {key: moment(key) for key in ("at", "start", "end")}
    if times["start"] and times["end"] and times["end"] < times["start"]:
        (at / "end").error("this is before the start; put the earlier time first")
    return Timetable(**{key: getattr(section, key) for key in Timetable.model_fields} | times)
