"""The input of `decide`, a State and an Observation, and its output, a Step."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
from enum import Enum, auto
from typing import Any, Self

from polyaxon.lifecycle.pauses import Interval
from polyaxon.lifecycle.statuses import CRASHES, Condition, DesiredState, Reason, Status
from polyaxon.spawners.plan import Duty
from polyaxon.spec.batches import Batch, Recovery
from polyaxon.spec.ranges import Ranges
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
    image: str = ""
    is_ready: bool = True
    """False while a probe of its pod has yet to pass."""


@dataclass(frozen=True)
class JobState:
    name: str
    duty: Duty
    report: JobReport = field(default_factory=JobReport)
    restart: Restart = Restart.NEVER
    completion: Completion = field(default_factory=Completion)
    batch: Batch | None = None

    @property
    def role(self) -> str:
        return self.name.rpartition("-")[0]

    @property
    def index(self) -> int:
        return int(self.name.rpartition("-")[2])

    @property
    def status(self) -> Status:
        return self.report.status

    @property
    def is_launched(self) -> bool:
        """Whether it has been created on the backend, and has not ended."""
        return self.status is not Status.CREATED and not self.status.is_final

    @property
    def is_waiting(self) -> bool:
        return self.status is Status.CREATED and self.report.reason is Reason.WAITING_FOR_ROLE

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
class Tries:
    """How often one completion has failed, and how many of those failures count."""

    failed: int = 0
    counted: int = 0


@dataclass(frozen=True)
class Tally:
    """What one batch has done so far. It is stored as JSON, so every field needs a default."""

    succeeded: Ranges = field(default_factory=list)
    failed: Ranges = field(default_factory=list)
    """The completions that have been given up."""
    last_failure: str = ""
    """The message of the last of those."""
    failures: int = 0
    tries: dict[int, Tries] = field(default_factory=dict)
    """For each completion that has failed, and is to run again."""
    not_before: datetime | None = None
    began_at: datetime | None = None
    succeeded_at: datetime | None = None

    def tries_of(self, completion: int) -> Tries:
        return self.tries.get(completion) or Tries()

    def without_tries(self, completion: int) -> Self:
        return replace(self, tries={other: tries for other, tries in self.tries.items() if other != completion})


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
    """The pauses of all its jobs. They do not count towards the limits on running time."""
    draining_since: datetime | None = None
    failing_since: datetime | None = None
    verdict: Condition | None = None
    """How this attempt ends; `queued` means that it goes back in line. Once it is set, the gang is taken down."""
    keep_until: datetime | None = None
    making_up_until: datetime | None = None
    """For a schedule that makes up all missed firings: when the downtime ended."""
    replica_restarts: dict[str, int] = field(default_factory=dict)
    restart_at: dict[str, datetime] = field(default_factory=dict)
    """When each ended job that is to run again will be started."""
    turns: dict[str, int] = field(default_factory=dict)
    """The completion that each replica of a batch runs, or is about to. It stays until its end is counted."""
    late_since: dict[str, datetime] = field(default_factory=dict)
    """Since when each of a batch's jobs has been starting, if the gang already runs."""
    is_resumed: bool = False
    """Whether earlier attempts have finished some completions."""
    recovery: Recovery | None = None
    """What follows the verdict, if that is a batch's failure."""

    # These carry over from one attempt to the next.
    began_at: datetime | None = None
    """What the deadline counts from."""
    seconds_run: float = 0
    restarts: int = 0
    disruptions: int = 0
    rollbacks: int = 0
    free_restarts: int = 0
    """The restarts that have not spent `max_restarts`."""
    tallies: dict[str, Tally] = field(default_factory=dict)


@dataclass(frozen=True)
class State:
    condition: Condition
    attempt: int
    jobs: tuple[JobState, ...]
    progress: Progress = Progress()
    is_queued: bool = False
    """Whether this attempt has asked for admission, and has not ended."""

    @property
    def has_batches(self) -> bool:
        return any(job.batch for job in self.jobs[:1])

    def with_condition(self, status: Status, reason: Reason, message: str) -> Self:
        return replace(self, condition=Condition(status, reason, message))

    def with_progress(self, **changes: Any) -> Self:
        return replace(self, progress=replace(self.progress, **changes))

    def launched(self, names: Collection[str]) -> Self:
        """Marks these jobs as starting, so that they are never created again, even if they vanish unseen."""
        starting = JobReport(Status.STARTING, Reason.LAUNCHING)
        return replace(self, jobs=tuple(replace(j, report=starting) if j.name in names else j for j in self.jobs))

    def live_jobs(self, duty: Duty | None = None) -> tuple[str, ...]:
        return tuple(job.name for job in self.jobs if not job.status.is_final and duty in (None, job.duty))


@dataclass(frozen=True)
class Admission:
    """The permission for one attempt to run, and where. It is stored as JSON, so every field needs a default."""

    location: str = ""
    nodes: dict[str, str] = field(default_factory=dict)
    gpus: dict[str, list[str]] = field(default_factory=dict)
    """The GPUs of each job, if the backend leaves the choice of devices to the platform."""
    placement_timeout: float | None = None
    """How long the gang may be placed only in part. It is None if a wait for new nodes is expected."""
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
    """The condition to show while an upstream run or a build must succeed first, or a failure if that cannot."""
    stop_reason: Condition | None = None
    """How it ends, if the platform itself has asked it to stop."""
    abandoned: bool = False
    """Whether it was stopped by force, and so ends without the backend, which may be gone for good."""
    quota_refusal: str | None = None
    """The backend's words, if it has just refused to create a job for want of quota."""
    is_elastic: bool = False
    """Whether the gang works on while a replica is missing."""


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
