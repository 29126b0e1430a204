"""What the decision function is told, and what it answers."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
from enum import Enum, auto
from typing import Any, Self

from polyaxon.lifecycle.pauses import Interval
from polyaxon.lifecycle.statuses import CRASHES, Condition, DesiredState, Reason, Status
from polyaxon.spawners.plan import Duty
from polyaxon.spec.workload import Completion, Restart, Termination

FIRST_SIGNAL_CODE = 128


@dataclass(frozen=True)
class JobReport:
    """What is known of one job. A backend reports an end only once the job's log is safely stored."""

    status: Status = Status.CREATED
    reason: Reason = Reason.SUBMITTED
    message: str = ""
    exit_code: int | None = None
    node: str | None = None
    started_at: datetime | None = None
    finished_at: datetime | None = None
    failed_at: datetime | None = None
    """When it printed its error. Peers can die of that, and exit, before it does."""
    last_lines: list[str] = field(default_factory=list)
    pauses: list[Interval] = field(default_factory=list)
    """When its machine was asleep, off or silent."""


@dataclass(frozen=True)
class JobState:
    name: str
    duty: Duty
    report: JobReport = field(default_factory=JobReport)
    restart: Restart = Restart.NEVER
    completion: Completion = field(default_factory=Completion)

    @property
    def role(self) -> str:
        return self.name.rpartition("-")[0]

    @property
    def status(self) -> Status:
        return self.report.status

    @property
    def wants_restart(self) -> bool:
        has_crashed = self.status is Status.FAILED and self.report.reason in CRASHES
        return {
            Restart.NEVER: False,
            Restart.ON_FAILURE: has_crashed,
            Restart.ON_SIGNAL: has_crashed and (self.report.exit_code or 0) >= FIRST_SIGNAL_CODE,
            Restart.ALWAYS: has_crashed or self.status is Status.SUCCEEDED,
        }[self.restart]

    def with_report(self, **changes: Any) -> Self:
        return replace(self, report=replace(self.report, **changes))


@dataclass(frozen=True)
class Progress:
    """The reconciler's memory of an experiment. It is stored as JSON, so every field needs a default."""

    on_backend: bool = False
    """Whether anything of this attempt may exist on the backend. It is set before anything is created."""
    not_before: datetime | None = None
    partly_placed_since: datetime | None = None
    starting_since: datetime | None = None
    running_since: datetime | None = None
    pauses: list[Interval] = field(default_factory=list)
    """Those of all its jobs. The limits on running time stand still in them."""
    draining_since: datetime | None = None
    failing_since: datetime | None = None
    verdict: Condition | None = None
    """How this attempt ends; `queued` means that it goes back in line. Once it is set, the gang is taken down."""
    keep_until: datetime | None = None
    replica_restarts: dict[str, int] = field(default_factory=dict)
    restart_at: dict[str, datetime] = field(default_factory=dict)
    """For the ended jobs that are to run again."""

    # These carry over from one attempt to the next.
    began_at: datetime | None = None
    """What the deadline counts from."""
    seconds_run: float = 0
    restarts: int = 0
    disruptions: int = 0
    rollbacks: int = 0


@dataclass(frozen=True)
class State:
    condition: Condition
    attempt: int
    jobs: tuple[JobState, ...]
    progress: Progress = Progress()
    is_queued: bool = False
    """Whether this attempt has asked for admission, and has not ended."""

    def with_condition(self, status: Status, reason: Reason, message: str) -> Self:
        return replace(self, condition=Condition(status, reason, message))

    def with_progress(self, **changes: Any) -> Self:
        return replace(self, progress=replace(self.progress, **changes))

    def launched(self, names: Collection[str]) -> Self:
        """From now on these jobs are never created again, even if they vanish before they are seen."""
        starting = JobReport(Status.STARTING, Reason.LAUNCHING)
        return replace(self, jobs=tuple(replace(j, report=starting) if j.name in names else j for j in self.jobs))

    def live_jobs(self, duty: Duty | None = None) -> tuple[str, ...]:
        return tuple(job.name for job in self.jobs if not job.status.is_final and duty in (None, job.duty))


@dataclass(frozen=True)
class Admission:
    """Leave to run, for one attempt. It is stored as JSON, so every field needs a default."""

    location: str = ""
    nodes: dict[str, str] = field(default_factory=dict)
    gpus: dict[str, list[str]] = field(default_factory=dict)
    """By job, where the backend leaves the choice of devices to us."""
    placement_timeout: float | None = None
    """None where a wait for nodes is to be expected."""
    preempted_by: int | None = None


@dataclass(frozen=True)
class Observation:
    now: datetime
    desired_state: DesiredState
    rules: Termination
    reports: Mapping[str, JobReport]
    """The jobs of this attempt that exist on the backend."""
    last_output: datetime | None = None
    admission: Admission | None = None
    awaited: Condition | None = None
    """What it shows while another run must succeed first; a failure, if that one cannot."""
    stop_reason: Condition | None = None
    """How it ends, if the platform itself has asked it to stop."""
    abandoned: bool = False
    """It is to end without the backend, which may be gone for good."""


class Action(Enum):
    NONE = auto()
    START = auto()
    TERMINATE = auto()
    KEEP = auto()
    REMOVE = auto()


@dataclass(frozen=True)
class Step:
    """The state to store, then what to do. Every action can be repeated without harm."""

    state: State
    action: Action = Action.NONE
    jobs: tuple[str, ...] = ()
    again_at: datetime | None = None
    """When time alone will change the decision."""
