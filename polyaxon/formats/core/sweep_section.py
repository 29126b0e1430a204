"""The `sweep` section, which sets the concurrency and the budget of a sweep of any dialect."""

from collections.abc import Callable
from dataclasses import replace
from typing import Annotated, Any

from pydantic import Field, PlainValidator

from polyaxon.formats.core.parsing import dump
from polyaxon.formats.core.reading import Reading
from polyaxon.formats.core.report import Cursor
from polyaxon.formats.core.validation import validate
from polyaxon.search import algorithms
from polyaxon.spec import quantities
from polyaxon.spec.fields import PositiveCount, Section
from polyaxon.spec.operation import Pipeline
from polyaxon.spec.problems import InvalidSpec, NoEnd, Problem
from polyaxon.spec.search import Search, fixed_seed

KEY = "sweep"


def _some_time(written: Any) -> float:
    if not (seconds := quantities.seconds(written)):
        raise ValueError("this leaves no time at all; write a duration such as 2h")
    return seconds


class SweepSection(Section):
    """These replace what the sweep's own keys say."""

    concurrency: PositiveCount | None = None
    """How many trials run at once."""
    max_trials: PositiveCount | None = None
    """How many trials it makes in all."""
    max_duration: Annotated[float | None, PlainValidator(_some_time, json_schema_input_type=float | str)] = None
    """Of searching, after which no trial is made."""
    seed: Annotated[int, Field(ge=0, lt=2**32)] | None = None
    """Makes the search's draws repeatable."""


def read_around(at: Cursor, read: Callable[[Cursor], Reading]) -> Reading:
    """Has `read` read the file without the section, and applies that to the result. Raises InvalidSpec."""
    if KEY not in at.node.entries:
        return read(at)
    section = validate(SweepSection, at / KEY) if (at / KEY).is_written else None
    try:
        reading = read(at.with_keys(at.node.entries.keys() - {KEY}))
    except InvalidSpec as error:
        raise InvalidSpec(dict.fromkeys([*error.problems, *at.report.errors])) from None
    # A dag that awaits earlier runs is read again later, without this section.
    if section and section.concurrency and isinstance(reading.operation, Pipeline) and not reading.spec.template:
        reading = replace(reading, operation=reading.operation.model_copy(update={"concurrency": section.concurrency}))
        section = SweepSection.model_validate(section.model_dump(exclude={"concurrency"}, exclude_none=True))
    if section and not (reading.operation.search or reading.is_provisional):
        for key in section.written(*SweepSection.model_fields):
            (at / KEY / key).error(f"this is for a sweep, and the file is of kind {reading.operation.kind}; drop it")
    at.report.raise_errors()
    if not (section and reading.operation.search):
        return reading
    search = _changed(reading.operation.search, section)
    reading = replace(reading, operation=reading.operation.model_copy(update={"search": search}))
    if section.max_trials and not reading.is_provisional:
        trials = algorithms.count_trials(search)
        reading = replace(reading, trials=trials, commands=reading.commands[:trials])
    if section.max_trials or section.max_duration:
        reading = replace(reading, warnings=_with_an_end(reading.warnings), blockers=_with_an_end(reading.blockers))
    return reading


def as_text(at: Cursor) -> str:
    """Returns the lines of the file's section, if it has one."""
    return dump(at.with_keys([KEY]).node) if KEY in at.node.entries else ""


def _changed(search: Search, section: SweepSection) -> Search:
    changes = section.model_dump(exclude_none=True)
    if section.seed is not None:
        changes["seed"] = fixed_seed(section.seed)
    if (most := section.max_trials) and (algorithm := getattr(search, search.algorithm)):
        counts = {"n_experiments": most} if hasattr(algorithm, "n_experiments") else {}
        if search.bo:
            initial = min(search.bo.n_initial_trials, most)
            counts = {"n_initial_trials": initial, "n_iterations": most - initial}
        changes[search.algorithm] = algorithm.model_copy(update=counts)
    return search.model_copy(update=changes)


def _with_an_end(problems: list[Problem]) -> list[Problem]:
    """Leaves out what a reader, which does not see the section, has said of a sweep with no end."""
    return [problem for problem in problems if not isinstance(problem, NoEnd)]
