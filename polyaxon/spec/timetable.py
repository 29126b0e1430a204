"""The Timetable: when a schedule fires."""

from datetime import datetime
from typing import Literal
from zoneinfo import ZoneInfo

from polyaxon.spec.fields import Frozen
from polyaxon.spec.messages import duration

Overlap = Literal["skip", "wait", "allow"]
CatchUp = Literal["latest", "all", "none"]


class Timetable(Frozen):
    """It has one of `cron`, `every` and `at`."""

    cron: str | None = None
    every: float | None = None
    """Seconds."""
    at: datetime | None = None
    timezone: str = "UTC"
    start: datetime | None = None
    end: datetime | None = None
    count: int | None = None
    overlap: Overlap = "skip"
    """What becomes of a firing that is due while the one before still runs."""
    catch_up: CatchUp = "latest"
    """Which of the firings that were missed are made up."""

    def local(self, moment: datetime) -> datetime:
        return moment.astimezone(ZoneInfo(self.timezone))

    def shown(self, moment: datetime) -> str:
        """Formats a time for a message, in the timetable's zone."""
        local = self.local(moment)
        return f"{local:%Y-%m-%d %H:%M}{f':{local:%S}' * bool(local.second)} {local:%Z}"

    @property
    def summary(self) -> str:
        if self.at:
            return f"once, at {self.shown(self.at)}"
        parts = [f"every {duration(self.every)}" if self.every else f"cron {self.cron} in {self.timezone}"]
        parts += [f"{word} {self.shown(time)}" for word, time in (("from", self.start), ("until", self.end)) if time]
        if self.count:
            parts.append(f"{self.count:,} time{'s' * (self.count != 1)}")
        return ", ".join(parts)
