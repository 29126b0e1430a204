"""The models of a dag, and of the keys that say when an operation runs."""

from datetime import timedelta
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, TypeAdapter, ValidationError

from polyaxon.formats.polyaxon.v1_1.sections import ONE_OR_MORE, Seconds
from polyaxon.formats.workflows.sections import Cron, Time, long_enough
from polyaxon.spec.fields import LOWER_CASE, PositiveCount, Section
from polyaxon.spec.operation import Trigger
from polyaxon.spec.quantities import MAX_SECONDS
from polyaxon.spec.scalars import shown, typed


class DagSection(Section):
    kind: str
    concurrency: PositiveCount | None = None
    earlyStopping: Any = None
    # These are read with each operation.
    operations: Any = None
    components: Any = None
    environment: Any = None
    connections: Any = None
    volumes: Any = None


class CacheSection(Section):
    disable: bool = False
    ttl: Seconds | None = None
    io: Any = None
    sections: Any = None


class Event(Section):
    ref: str
    kinds: Annotated[list[str], ONE_OR_MORE]


class Placement(Section):
    dependencies: Annotated[list[str], ONE_OR_MORE] = []
    trigger: Annotated[Trigger, LOWER_CASE] = Trigger.ALL_SUCCEEDED
    conditions: str | None = None
    skipOnUpstreamSkip: bool = False
    events: list[Event] = []


def _seconds(written: Any) -> float:
    try:
        seconds = TypeAdapter(timedelta).validate_python(typed(written)).total_seconds()
    except ValidationError:
        seconds = None
    if seconds is None or seconds > MAX_SECONDS:
        raise ValueError(f"{shown(written)} is not a frequency; write seconds, such as 3600, or 01:00:00")
    return seconds


class Once(Section):
    kind: str
    startAt: Time


class Repeated(Section):
    kind: str
    startAt: Time | None = None
    endAt: Time | None = None
    maxRuns: PositiveCount | None = None
    dependsOnPast: bool = False


class ByCron(Repeated):
    cron: Cron


class ByInterval(Repeated):
    frequency: Annotated[float, BeforeValidator(_seconds), AfterValidator(long_enough)]


class ScheduleKind(Section):
    kind: Literal["cron", "interval", "datetime"]


SCHEDULES: dict[str, type[Once | Repeated]] = {"cron": ByCron, "interval": ByInterval, "datetime": Once}
