"""What the scheduler asks of a backend."""

import re
import socket
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import IO, Any, NamedTuple, Protocol, runtime_checkable

from polyaxon.admission.amounts import Amounts
from polyaxon.admission.nodes import Demand, Node
from polyaxon.lifecycle.state import Admission, JobReport
from polyaxon.spawners.plan import Plan, Replica
from polyaxon.spec.attachments import Attachments, Volume
from polyaxon.spec.secret_variables import secret_values


class Unavailable(Exception):
    """The backend did not answer, or asked us to come back later."""


class Rejected(Exception):
    """The backend refused, and would refuse again."""


class Attempt(NamedTuple):
    experiment: int
    number: int


def incarnation(job: str, restart: int) -> str:
    """What names a job's pod, folder and log. A replica that is started again gets new ones."""
    return f"{job}-r{restart}" if restart else job


def job_in(incarnation: str) -> str:
    return re.sub(r"-r[0-9]+$", "", incarnation)


class Code(NamedTuple):
    open: Callable[[], IO[bytes]]
    size: int


class LiveCode(NamedTuple):
    """The folder that a snapshot was taken of, which a local job could otherwise import from."""

    folder: str
    taken_at: datetime


class Outputs(NamedTuple):
    """Where an experiment's outputs are: on a volume, or else in the server's storage."""

    key: str
    volume: Volume | None = None

    @property
    def folder(self) -> str:
        return f"outputs/{self.key}"


class UpstreamRun(NamedTuple):
    """An earlier run, whose outputs a gang reads."""

    experiment: int
    outputs: Outputs
    listed_under: str = "experiments"


@dataclass(frozen=True)
class Container:
    """What the platform, not the file, decides about the main container."""

    image: str | None = None
    security_context: Mapping[str, Any] = field(default_factory=dict)
    secret_folders: Mapping[str, str] = field(default_factory=dict)
    """Secrets of the cluster, by the path at which each is mounted."""
    scratch_folders: Sequence[str] = ()


@dataclass(frozen=True)
class Gang:
    """One attempt of an experiment, with all that is needed to start it."""

    attempt: Attempt
    plan: Plan
    outputs: Outputs
    project: int = 0
    has_outputs: bool = False
    """Whether an earlier attempt or run may have left some."""
    upstream: Sequence[UpstreamRun] = ()
    attachments: Attachments = field(default_factory=Attachments)
    container: Container = Container()
    code: Code | None = None
    env: Mapping[str, str] = field(default_factory=dict)
    secrets: Mapping[str, str] = field(default_factory=dict)
    secret_env: Mapping[str, str] = field(default_factory=dict)
    """Those of the spec's variables that were given with `--env` and look secret."""
    submitter_env: Callable[[], Mapping[str, str]] = dict
    live_code: LiveCode | None = None
    admission: Admission = field(default_factory=Admission)
    restarts: Mapping[str, int] = field(default_factory=dict)
    """How often each replica has been started again in this attempt."""
    confirm_lease: Callable[[], None] = lambda: None
    """Raises if another worker has taken over. A start calls it between preparing and what cannot be undone."""

    @property
    def distinct_upstream(self) -> list[UpstreamRun]:
        """A run may be listed twice, but has one folder."""
        return list({run.experiment: run for run in self.upstream}.values())

    @property
    def volumes(self) -> list[Volume]:
        return [
            *self.attachments.volumes,
            *filter(None, (run.outputs.volume for run in self.distinct_upstream)),
        ]

    @property
    def hidden(self) -> list[str]:
        """The values to mask in its logs, beside those of the catalogue's secrets."""
        return [*self.secrets.values(), *secret_values(self.secret_env)]

    def incarnation(self, job: str) -> str:
        return incarnation(job, self.restarts.get(job, 0))

    def predecessors(self, jobs: Collection[str]) -> list[str]:
        return [incarnation(job, self.restarts[job] - 1) for job in jobs if job in self.restarts]

    def replicas(self, names: Collection[str]) -> list[Replica]:
        wanted = set(names)
        return [replica for replica in self.plan.replicas if replica.name in wanted]


@dataclass(frozen=True)
class Review:
    """What a backend has to say about a gang before it is stored."""

    refusals: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


class PodUsage(NamedTuple):
    """A pod on a node; one of ours has an attempt and a job."""

    node: str
    amounts: Amounts
    attempt: Attempt | None = None
    job: str | None = None


@dataclass(frozen=True)
class ClusterSnapshot:
    """What there is to run on."""

    nodes: Sequence[Node] | None
    """None if we may not know."""
    occupants: Sequence[PodUsage] = ()
    gpus: Sequence[str] = ()
    """The devices' ids, where it is up to us to share them out."""
    note: str | None = None


@dataclass(frozen=True)
class Sample:
    attempt: Attempt
    job: str
    time: float
    cpu_seconds: float
    memory_bytes: float


class Listener(Protocol):
    """Told what a backend's watch sees. The calls return at once."""

    def changed(self, experiment: int) -> None: ...

    def warned(self, attempt: Attempt, message: str) -> None: ...


class Backend(Protocol):
    """Each call has a time limit, and can be repeated without harm."""

    @property
    def location(self) -> str:
        """Which machine, or which cluster and namespace. Elsewhere, a gang's pods would seem to be gone."""

    def review(self, gang: Gang) -> Review: ...

    def path_of(self, run: UpstreamRun) -> str:
        """Where a job finds an earlier run's outputs."""

    def survey(self, *, with_pods: bool) -> ClusterSnapshot: ...

    def demands(self, plan: Plan) -> list[Demand]:
        """What the Plan needs of the survey's nodes; nothing, if another scheduler decides that."""

    def start(self, gang: Gang, jobs: Collection[str]) -> None:
        """It also removes their predecessors."""

    def observe(self, gang: Gang) -> dict[str, JobReport]:
        """Reports on each job that exists."""

    def last_output(self, gang: Gang) -> datetime | None: ...

    def terminate(self, gang: Gang, jobs: Collection[str]) -> None:
        """Sends SIGTERM, and SIGKILL after the grace period. The jobs stay to be observed."""

    def keep(self, gang: Gang, jobs: Collection[str]) -> None:
        """Once all have ended: leaves these to be looked at, with nothing running."""

    def remove(self, attempt: Attempt) -> bool:
        """Removes everything of an attempt, and says whether all of it is gone."""

    def inventory(self) -> set[Attempt]:
        """The attempts of this installation of which anything exists."""

    def steady_jobs(self) -> set[tuple[Attempt, str]]:
        """The incarnations that simply run. It may leave some out, which are then observed."""

    def sample_use(self) -> list[Sample]:
        """Raises Rejected where the backend may not look."""

    async def connect(self, attempt: Attempt, job: str) -> socket.socket:
        """A connection to the job's own port, on its loopback. Raises Unavailable."""

    async def watch(self, listener: Listener) -> None:
        """Reports changes and collects logs, until it is cancelled."""


@runtime_checkable
class KeepsLocalFiles(Protocol):
    """The optional part of a backend whose jobs leave files on the server's machine."""

    def spools(self, attempt: Attempt | None = None) -> dict[tuple[Attempt, str], Path]:
        """Returns each job's folder of tracked records, which the server must read itself."""

    def remove_set_aside(self, experiment: int) -> None:
        """Removes the working folders that could not be saved."""
