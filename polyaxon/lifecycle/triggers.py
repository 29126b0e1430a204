"""Decides whether a step runs, from a count of how the steps that it needs have ended."""

from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Self

from polyaxon.spec.operation import OnSkip, Trigger


class StepStatus(StrEnum):
    WAITING = "waiting"
    READY = "ready"
    """It is to be started or skipped, as soon as there is room."""
    STARTED = "started"
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    STOPPED = "stopped"
    SKIPPED = "skipped"

    @property
    def in_words(self) -> str:
        return f"was {self}" if self in (StepStatus.STOPPED, StepStatus.SKIPPED) else self


UNSTARTED = (StepStatus.WAITING, StepStatus.READY)
ENDED = (StepStatus.SUCCEEDED, StepStatus.FAILED, StepStatus.STOPPED, StepStatus.SKIPPED)


@dataclass(frozen=True)
class Tally:
    """How some steps have ended. It is stored, so that one step's end costs the same however many there are."""

    total: int = 0
    awaited: int = 0
    """How many of those that have not ended are referred to."""
    succeeded: int = 0
    failed: int = 0
    stopped: int = 0
    skipped: int = 0
    first_unsuccessful: str = ""
    first_not_failed: str = ""

    def after(
        self, name: str, status: StepStatus, *, is_referred_to: bool = False, counts_as: StepStatus | None = None
    ) -> Self:
        news, status = f"{name} {status.in_words}", counts_as or status
        return replace(
            self,
            awaited=self.awaited - is_referred_to,
            first_unsuccessful=self.first_unsuccessful or news * (status is not StepStatus.SUCCEEDED),
            first_not_failed=self.first_not_failed or news * (status is not StepStatus.FAILED),
            **{status.value: getattr(self, status) + 1},
        )

    @property
    def is_complete(self) -> bool:
        return self.succeeded + self.failed + self.stopped + self.skipped == self.total


def is_ready(trigger: Trigger, needs: Tally) -> bool:
    """Says whether it is time to start or to skip the step.

    A skip waits for all needs, so a step that cleans up after a skipped one never runs beside that one's needs.
    """
    is_early = trigger in (Trigger.ONE_SUCCEEDED, Trigger.ONE_FAILED, Trigger.ONE_DONE)
    return needs.is_complete or (is_early and not needs.awaited and not why_skipped(trigger, needs))


def skip_counts_as(on_skip: OnSkip, trigger: Trigger, needs: Tally) -> StepStatus:
    """Returns what a later step takes a skipped one for. The trigger and the needs are those of the skipped step."""
    if on_skip is OnSkip.COUNT:
        return StepStatus.SKIPPED
    wants_success = trigger in (Trigger.ALL_SUCCEEDED, Trigger.ONE_SUCCEEDED)
    if wants_success and (needs.failed or needs.stopped) and why_skipped(trigger, needs):
        return StepStatus.FAILED
    return StepStatus.SUCCEEDED if on_skip is OnSkip.SUCCEED else StepStatus.SKIPPED


def why_skipped(trigger: Trigger, needs: Tally, on_skip: OnSkip = OnSkip.COUNT) -> str:
    """Returns why a step that is ready does not run, or nothing if it does."""
    if on_skip is OnSkip.SPREAD and needs.skipped:
        return "a step that it needs was skipped"
    is_met, why = {
        Trigger.ALL_SUCCEEDED: (needs.succeeded == needs.total, needs.first_unsuccessful),
        Trigger.ALL_FAILED: (needs.failed == needs.total, f"its trigger is {trigger}, and {needs.first_not_failed}"),
        Trigger.ALL_DONE: (True, ""),
        Trigger.ONE_SUCCEEDED: (needs.succeeded > 0, "no step that it needs has succeeded"),
        Trigger.ONE_FAILED: (needs.failed > 0, "no step that it needs has failed"),
        Trigger.ONE_DONE: (needs.succeeded + needs.failed + needs.stopped > 0, "all steps that it needs were skipped"),
    }[trigger]
    return "" if is_met else why


def outcome_of_items(items: Tally) -> tuple[StepStatus, str]:
    """Returns how a step that has fanned out ends, once all its items have."""
    if not items.total:
        return StepStatus.SUCCEEDED, "its list has no items"
    counts = {status: count for status in ENDED if (count := getattr(items, status))}
    worst = next(one for one in (StepStatus.FAILED, StepStatus.STOPPED, *ENDED) if one in counts)
    summary = ", ".join(f"{count:,} {status}" for status, count in counts.items())
    return worst, f"{items.total:,} item{'s' * (items.total > 1)}: {summary}"
