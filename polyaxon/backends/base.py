"""The interface between the scheduler and a backend, and the values that cross it."""

import re
import socket
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import IO, Any, NamedTuple, Protocol, runtime_checkable

from polyaxon.admission.amounts import Amounts
from polyaxon.admission.placement import Demand, Node
from polyaxon.admission.resource_quotas import ResourceQuota
from polyaxon.lifecycle.state import Admission, JobReport
from polyaxon.spawners.plan import Plan, Replica
from polyaxon.spec.attachments import Attachments, Volume
from polyaxon.spec.secret_variables import secret_values
from polyaxon.spec.service import Service


class Unavailable(Exception):
    """The backend did not answer, or asked us to come back later."""


class QuotaExceeded(Unavailable):
    """The backend has no room for another object until someone else's goes."""


class NotListening(Unavailable):
    """A service's program does not have its port. The text tells its user why."""


class Rejected(Exception):
    """The backend refused, and would refuse again."""


class Attempt(NamedTuple):
    experiment: int
    number: int


def incarnation(job: str, restart: int) -> str:
    """Returns the name of a job's pod, folder and log. A replica that is started again gets a new one."""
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
    """The settings of the main container that the platform decides, not the file."""

    image: str | None = None
    security_context: Mapping[str, Any] = field(default_factory=dict)
    apparmor_profile: str | None = None
    """The profile that it gets where the cluster allows that."""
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
    """Whether an earlier attempt or run may have left outputs to restore."""
    upstream: Sequence[UpstreamRun] = ()
    attachments: Attachments = field(default_factory=Attachments)
    container: Container = Container()
    code: Code | None = None
    env: Mapping[str, str] = field(default_factory=dict)
    secrets: Mapping[str, str] = field(default_factory=dict)
    secret_env: Mapping[str, str] = field(default_factory=dict)
    """The spec's variables that were given with `--env` and look secret."""
    submitter_env: Callable[[], Mapping[str, str]] = dict
    live_code: LiveCode | None = None
    admission: Admission = field(default_factory=Admission)
    restarts: Mapping[str, int] = field(default_factory=dict)
    """How often each replica has been started again in this attempt."""
    confirm_lease: Callable[[], None] = lambda: None
    """Raises if another worker has taken over. A start calls it between preparing and what cannot be undone."""

    @property
    def distinct_upstream(self) -> list[UpstreamRun]:
        """The upstream runs, each once: one may be listed twice, but has one folder."""
        return list({run.experiment: run for run in self.upstream}.values())

    @property
    def volumes(self) -> list[Volume]:
        return [*self.attachments.volumes, *filter(None, (run.outputs.volume for run in self.distinct_upstream))]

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
    """A backend's refusals, warnings and notes about a gang, before it is stored."""

    refusals: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


class PodUsage(NamedTuple):
    """The resources that a pod takes on a node. One of ours has an attempt and a job."""

    node: str
    amounts: Amounts
    attempt: Attempt | None = None
    job: str | None = None


class Footprint(NamedTuple):
    """What a gang takes under a namespace's rules."""

    added: Mapping[str, Amounts]
    """What each job requests of its node beyond what the file says: its helper's share, and the defaults."""
    charges: Amounts
    """What counts against the ResourceQuotas."""


class Namespace(Protocol):
    """The rules of the place where all projects' jobs run. Two are equal if every plan's footprint is."""

    @property
    def quotas(self) -> Sequence[ResourceQuota]: ...

    def footprint(self, plan: Plan) -> Footprint: ...

    def review(self, plan: Plan, review: Review) -> None:
        """Adds what the rules refuse, and notes what they change."""


@dataclass(frozen=True)
class ClusterSnapshot:
    """The nodes and what runs on them, at one moment."""

    nodes: Sequence[Node] | None
    """The nodes, or None if the server may not list them."""
    pod_usage: Sequence[PodUsage] = ()
    gpus: Sequence[str] = ()
    """The ids of the GPUs, on a backend where admission assigns them."""
    note: str | None = None
    namespace: Namespace | None = None
    charged: Mapping[Attempt, Amounts] = field(default_factory=dict)
    """What each attempt has taken of the ResourceQuotas so far."""


@dataclass(frozen=True)
class Sample:
    attempt: Attempt
    job: str
    time: float
    cpu_seconds: float
    memory_bytes: float


class Listener(Protocol):
    """Receives what a backend's watch sees. Its methods return at once."""

    def changed(self, experiment: int) -> None: ...

    def warned(self, attempt: Attempt, message: str) -> None: ...


class Backend(Protocol):
    """Creates, observes and removes replicas. Each call has a time limit, and can be repeated without harm."""

    @property
    def location(self) -> str:
        """The machine, or the cluster and namespace, that it runs on. From elsewhere, pods would seem gone."""

    def review(self, gang: Gang) -> Review: ...

    def path_of(self, run: UpstreamRun) -> str:
        """Returns the path at which a job finds an upstream run's outputs."""

    def cluster_snapshot(self, *, with_pods: bool) -> ClusterSnapshot: ...

    def demands(self, plan: Plan) -> list[Demand]:
        """Returns what the plan needs of the nodes; nothing, if another scheduler places its pods."""

    def start(self, gang: Gang, jobs: Collection[str]) -> None:
        """Starts the jobs, and removes what is left of their earlier starts."""

    def observe(self, gang: Gang) -> dict[str, JobReport]:
        """Reports on each job that exists."""

    def last_output(self, gang: Gang) -> datetime | None: ...

    def terminate(self, gang: Gang, jobs: Collection[str]) -> None:
        """Sends SIGTERM, and SIGKILL after the grace period. The jobs stay to be observed."""

    def keep(self, gang: Gang, jobs: Collection[str]) -> None:
        """Stops whatever still runs of an ended gang, and leaves these jobs in place to be inspected."""

    def remove(self, attempt: Attempt) -> bool:
        """Removes everything of an attempt, and says whether all of it is gone. A refusal raises Rejected."""

    def inventory(self) -> set[Attempt]:
        """Returns the attempts of this installation of which anything exists."""

    def steady_jobs(self) -> set[tuple[Attempt, str]]:
        """Returns the incarnations that are running normally. Any that it leaves out are observed in full."""

    def sample_use(self) -> list[Sample]:
        """Returns each running job's CPU and memory use. Raises Rejected if the backend may not read it."""

    async def connect(self, attempt: Attempt, job: str, service: Service | None = None) -> socket.socket:
        """Opens a connection to the job's own port, or to its service's, on its loopback. Raises Unavailable."""

    async def watch(self, listener: Listener) -> None:
        """Reports changes and collects logs, until it is cancelled."""


@runtime_checkable
class KeepsLocalFiles(Protocol):
    """The optional part of a backend whose jobs leave files on the server's machine."""

    def spools(self, attempt: Attempt | None = None) -> dict[tuple[Attempt, str], Path]:
        """Returns each job's folder of tracked records, which the server must read itself."""

    def remove_set_aside(self, experiment: int) -> None:
        """Removes the working folders that could not be saved."""
