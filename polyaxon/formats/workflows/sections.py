"""The models of the keys that place a step in its pipeline, and of the `schedule` section."""

import zoneinfo
from datetime import UTC, datetime
from typing import Annotated, Any, Self

from cronsim import CronSim, CronSimError
from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from polyaxon.formats.core.report import did_you_mean
from polyaxon.formats.polyaxon.v1.sections import Duration, Lines
from polyaxon.spec.fields import LOWER_CASE, PositiveCount, Section, matching
from polyaxon.spec.operation import Trigger
from polyaxon.spec.scalars import shown
from polyaxon.spec.timetable import CatchUp, Overlap

MIN_INTERVAL = 1
YEARS = range(1970, 3000)
_MACROS = {
    "@hourly": "0 * * * *",
    **dict.fromkeys(("@daily", "@midnight"), "0 0 * * *"),
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    **dict.fromkeys(("@yearly", "@annually"), "0 0 1 1 *"),
}


class StepKeys(Section):
    file: Lines = []
    """The file that the step runs, in any format that is read. Each further one overrides."""
    folder: (
        Annotated[str, matching(r"(?!/)[^\x00-\x1f]{1,1023}", "a folder of the code", "write one such as .")] | None
    ) = None
    """Where its command starts. By default that is the folder of its file."""
    needs: Lines = []
    """The steps that it comes after, besides those that it refers to."""
    trigger: Annotated[Trigger, LOWER_CASE] = Trigger.ALL_SUCCEEDED
    when: str | None = None
    """A condition, without which the step is skipped."""
    for_each: Any = None
    """A list. The step runs once for each `item`."""
    cache: bool = False
    """Reuse a successful run with the same command, params, code, image and inputs."""


def _cron(written: str) -> str:
    expression = _MACROS.get(written.strip().lower(), " ".join(written.split()))
    advice = 'write minute, hour, day, month and weekday, such as "0 2 * * *"'
    if len(expression.split()) != 5:
        raise ValueError(f"{shown(written)} does not have five fields; {advice}")
    try:
        next(CronSim(expression, datetime(2000, 1, 1, tzinfo=UTC)))
    except (CronSimError, ValueError) as error:
        raise ValueError(f"{shown(written)} is not a cron expression: {str(error).lower()}; {advice}") from None
    except StopIteration:
        raise ValueError(f"{shown(written)} is never due; check its day, month and weekday") from None
    return expression


def _zone(written: str) -> str:
    known = {name.lower(): name for name in zoneinfo.available_timezones() - {"localtime"}}
    if found := known.get(written.strip().lower()):
        return found
    city = written.rpartition("/")[2].lower().replace(" ", "_")
    alike = sorted(name for key, name in known.items() if key.rpartition("/")[2][:3] == city[:3])
    exact = next((f"did you mean {name}?" for name in alike if name.lower().endswith(f"/{city}")), None)
    advice = exact or did_you_mean(written, alike) or "write one such as Europe/Berlin or UTC"
    raise ValueError(f"{shown(written)} is not a time zone; {advice}")


def _time(written: str) -> str:
    try:
        if datetime.fromisoformat(written).year in YEARS:
            return written
    except ValueError:
        pass
    raise ValueError(f"{shown(written)} is not a time; write one such as 2030-01-31 or 2030-01-31 14:30")


def long_enough(seconds: float) -> float:
    if seconds < MIN_INTERVAL:
        raise ValueError(f"this is too short; write {MIN_INTERVAL}s or more")
    return seconds


Cron = Annotated[str, Field(max_length=500), AfterValidator(_cron)]
Time = Annotated[
    str, BeforeValidator(lambda text: text.strip() if isinstance(text, str) else text), AfterValidator(_time)
]


class ScheduleSection(Section):
    cron: Cron | None = None
    """Minute, hour, day, month and weekday, such as "0 2 * * *"."""
    every: Annotated[Duration, AfterValidator(long_enough)] | None = None
    """Such as 6h. The first firing is at `start`, or at once."""
    at: Time | None = None
    """Once, at this time."""
    timezone: Annotated[str, AfterValidator(_zone)] = "UTC"
    """Of `cron`, and of the times that have no offset."""
    start: Time | None = None
    end: Time | None = None
    """A day without a time is included."""
    count: PositiveCount | None = None
    """How many runs it starts."""
    overlap: Annotated[Overlap, LOWER_CASE] = "skip"
    """What becomes of a firing while the one before still runs."""
    catch_up: Annotated[CatchUp, LOWER_CASE] = "latest"
    """Which missed firings are made up after downtime."""

    @model_validator(mode="after")
    def _says_when(self) -> Self:
        self.allow_one_of("cron", "every", "at")
        for key in ("start", "end", "count"):
            self.allow_one_of("at", key)
        if not self.written("cron", "every", "at"):
            raise ValueError('this does not say when; add cron, every or at, such as `cron: "0 2 * * *"`')
        return self
