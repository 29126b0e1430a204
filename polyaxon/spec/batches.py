"""Batches: work that a role's replicas take in turns, one completion after another, and what its ends mean."""

from enum import StrEnum
from typing import Literal

from polyaxon.spec.fields import Frozen
from polyaxon.spec.ranges import Ranges


class ExitAction(StrEnum):
    """What the failure of one completion leads to."""

    COUNT = "count"
    IGNORE = "ignore"
    FAIL_INDEX = "fail_index"
    FAIL_BATCH = "fail_batch"


class ExitRule(Frozen):
    action: ExitAction
    exit_codes: list[int] = []
    is_negated: bool = False
    """Whether it matches every exit code but those."""
    is_for_main: bool = False
    """Whether it passes over the exit codes of init containers."""
    on_disruption: bool = False


class SuccessRule(Frozen):
    """Ends a batch early, once `count` of these completions have succeeded. No `indexes` means any."""

    count: int
    indexes: Ranges = []


class Batch(Frozen):
    """A role's work. The role has `count / parallelism` such batches, each with replicas and limits of its own."""

    parallelism: int = 1
    completions: int | None = 1
    """None makes it a work queue: it is done once one replica has succeeded and all have ended."""
    is_indexed: bool = False
    max_failures: int | None = 0
    forgets_failures: bool = False
    """Whether a completion's failures cease to count once it has succeeded, as if it were restarted in place."""
    max_failures_per_index: int | None = None
    max_failed_indexes: int | None = None
    exit_rules: list[ExitRule] = []
    success_rules: list[SuccessRule] = []
    deadline: float | None = None
    """The seconds for which it may be active, from when it no longer waits for another role."""
    after: dict[str, Literal["ready", "complete"]] = {}
    """What each of these roles must be before this one starts."""
    decides: bool = True
    """Whether its success counts towards the experiment's. If not, it is stopped once that has succeeded."""

    @property
    def size(self) -> int:
        return self.completions or self.parallelism

    @property
    def is_lockstep(self) -> bool:
        """Whether all its replicas start with the gang, and each has one completion to run."""
        return self.size == self.parallelism and not self.after

    def key(self, role: str, index: int) -> str:
        """Returns the name of the batch that has the role's replica with that index."""
        return f"{role}-{index // self.parallelism}"


class Cause(StrEnum):
    """Why a batch has failed."""

    FAILURES = "failures"
    EXIT_RULE = "exit_rule"
    DEADLINE = "deadline"
    FAILED_INDEXES = "failed_indexes"
    MAX_FAILED_INDEXES = "max_failed_indexes"


class Recovery(Frozen):
    """What is started afresh when a batch fails for one of these causes, in one of these roles. Empty means any."""

    restarts: Literal["nothing", "batch", "all"] = "all"
    is_counted: bool = True
    """Whether it spends `max_restarts`."""
    causes: list[Cause] = []
    roles: list[str] = []
