"""The statuses of experiments and jobs, and the typed reason behind each."""

from dataclasses import dataclass
from enum import StrEnum


class Status(StrEnum):
    CREATED = "created"
    BUILDING = "building"
    QUEUED = "queued"
    STARTING = "starting"
    RUNNING = "running"
    SUSPENDED = "suspended"
    STOPPING = "stopping"
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    STOPPED = "stopped"

    @property
    def is_final(self) -> bool:
        return self in FINAL_STATUSES

    @property
    def is_at_rest(self) -> bool:
        """Whether nothing runs, and nothing will unless the user asks."""
        return self.is_final or self is Status.SUSPENDED


FINAL_STATUSES = frozenset({Status.SUCCEEDED, Status.FAILED, Status.STOPPED})


class Reason(StrEnum):
    SUBMITTED = "submitted"
    WAITING_FOR_BUILD = "waiting_for_build"
    WAITING_FOR_UPSTREAM = "waiting_for_upstream"
    WAITING_FOR_ROLE = "waiting_for_role"
    COPYING_OUTPUTS = "copying_outputs"
    AWAITING_ADMISSION = "awaiting_admission"
    WAITING_FOR_QUOTA = "waiting_for_quota"
    WAITING_FOR_RESOURCES = "waiting_for_resources"
    GATED = "gated"
    LAUNCHING = "launching"
    STARTED = "started"
    DRAINING = "draining"
    SAVING_OUTPUTS = "saving_outputs"
    COMPLETED = "completed"
    RESTARTING = "restarting"
    NO_LONGER_NEEDED = "no_longer_needed"
    STOP_REQUESTED = "stop_requested"
    SUSPEND_REQUESTED = "suspend_requested"
    IDLE = "idle"
    EARLY_STOPPED = "early_stopped"
    PARENT_ENDED = "parent_ended"

    SEARCHING = "searching"
    TARGET_REACHED = "target_reached"
    TRIALS_FAILED = "trials_failed"
    RUNNING_STEPS = "running_steps"
    STEP_FAILED = "step_failed"
    REUSED = "reused"
    SCHEDULED = "scheduled"
    FIRING_FAILED = "firing_failed"

    ERROR = "error"
    OOM_KILLED = "oom_killed"
    DISK_LIMIT_EXCEEDED = "disk_limit_exceeded"
    STALLED = "stalled"
    PEER_FAILED = "peer_failed"
    DEADLINE_EXCEEDED = "deadline_exceeded"
    OUTPUTS_LOST = "outputs_lost"

    BUILD_FAILED = "build_failed"
    UPSTREAM_FAILED = "upstream_failed"
    IMAGE_PULL = "image_pull"
    CONFIG_ERROR = "config_error"
    UNSCHEDULABLE = "unschedulable"

    EVICTED = "evicted"
    PREEMPTED = "preempted"
    DELETED = "deleted"
    NODE_LOST = "node_lost"

    BACKEND_UNAVAILABLE = "backend_unavailable"
    INTERNAL_ERROR = "internal_error"
    SILENT = "silent"
    WARNING = "warning"
    EXPIRED = "expired"


STEADY = (Status.RUNNING, Reason.STARTED)
"""The status and reason of a job, or a workload, that simply runs."""

STARTING = (Reason.SUBMITTED, Reason.AWAITING_ADMISSION, Reason.LAUNCHING)
"""The reasons of a run that is on its way to running, with nothing in that way."""

CRASHES = frozenset({Reason.ERROR, Reason.OOM_KILLED, Reason.DISK_LIMIT_EXCEEDED, Reason.STALLED})
"""Failures of the user's own code, which spend `max_restarts`."""

DISRUPTIONS = frozenset({Reason.EVICTED, Reason.PREEMPTED, Reason.DELETED, Reason.NODE_LOST})
"""Failures that are nobody's code's fault, which spend `max_disruptions`."""


@dataclass(frozen=True)
class Condition:
    status: Status
    reason: Reason
    message: str
    culprit: str | None = None
    """The job that a failure began with."""


class DesiredState(StrEnum):
    """What the user last asked for. Requests only set this; the reconciler makes it so."""

    RUN = "run"
    SUSPEND = "suspend"
    STOP = "stop"
    RETIRE = "retire"
    """Stop, for a reason of the platform's own."""
    DELETE = "delete"
