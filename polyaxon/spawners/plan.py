"""The Plan: every replica, what its end means for the experiment, and how it is started."""

import posixpath
import shlex
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property

from polyaxon.spawners.strict_shell import strict
from polyaxon.spec.pod_template import is_dns_label
from polyaxon.spec.resources import Resources
from polyaxon.spec.workload import ReplicaSettings, Workload


class Runtime(StrEnum):
    """How the replicas find each other. Each has a spawner in `registry.py`."""

    NONE = "none"
    PYTORCH = "pytorch"
    TENSORFLOW = "tensorflow"
    MXNET = "mxnet"
    HOROVOD = "horovod"
    JAX = "jax"
    XGBOOST = "xgboost"
    RAY = "ray"
    MPI = "mpi"
    ROLES = "roles"
    NNI = "nni"
    WANDB = "wandb"
    MXJOB = "mxjob"
    TFJOB = "tfjob"
    PYTORCHJOB = "pytorchjob"
    MPIJOB = "mpijob"
    JOB = "job"
    JOBSET = "jobset"
    TRAINJOB = "trainjob"


class Duty(StrEnum):
    """What the end of a replica means for its experiment."""

    LEADER = "leader"  # the experiment succeeds when it does
    WORKER = "worker"  # is then given time to finish
    SERVICE = "service"  # is then stopped at once


@dataclass(frozen=True)
class Turn:
    """The completion that a replica of a batch is to run."""

    completion: int
    failures: int = 0
    """How often that completion has failed so far."""
    restarts: int = 0
    """How often all batches have been started afresh."""
    run: str = ""
    """The experiment's UUID."""


@dataclass(frozen=True)
class Replica:
    role: str
    index: int
    settings: ReplicaSettings
    turn: Turn | None = None

    @property
    def name(self) -> str:
        return f"{self.role}-{self.index}"

    @property
    def rank(self) -> int:
        """Its place in a gang of one master and its workers."""
        return 0 if self.role == "master" else self.index + 1

    @property
    def processes(self) -> int:
        """How many training processes a launcher starts on this replica: one for each GPU, and at least one."""
        return self.settings.resources.devices("gpu") or 1


@dataclass(frozen=True)
class Address:
    host: str
    port: int

    def __str__(self) -> str:
        return f"{self.host}:{self.port}"


@dataclass(frozen=True)
class LaunchTarget:
    """The addresses and paths that a backend gives a spawner, for the place where the replicas will run."""

    cluster: Mapping[str, Sequence[Address]]
    """Each role's addresses, by index."""
    outputs_path: str
    scripts_path: str
    """The folder that holds the files of `polyaxon.agent`."""
    one_machine: bool = False
    code_path: str | None = None
    """Where the uploaded code is, if there is any."""
    links: Mapping[str, str] = field(default_factory=dict)
    """The path of the volume to link at each relative path of the working folder."""
    scratch_path: str | None = None
    """A folder for temporary files that goes with the attempt. A pod needs none, since all its files go with it."""

    def count(self, role: str) -> int:
        return len(self.cluster.get(role, ()))

    def address(self, replica: Replica) -> Address:
        return self.cluster[replica.role][replica.index]


TEMPLATE_COMMAND = 'exec "$@"'
"""The command that runs a pod template's own command unchanged."""


@dataclass(frozen=True)
class Launch:
    command: str
    """A shell script. Under a pod template, its arguments are the container's `command` and `args`."""
    env: dict[str, str] = field(default_factory=dict)
    folders: Sequence[str] = ()
    """The empty, writable folders that the pod must have."""
    sets_threads: bool = False
    """Whether the framework gives each of its processes a number of threads, which ours would override."""


@dataclass(frozen=True)
class Identity:
    """The host name, labels and annotations of one replica's pod, where its runtime defines them."""

    hostname: str | None = None
    labels: Mapping[str, str] = field(default_factory=dict)
    annotations: Mapping[str, str] = field(default_factory=dict)


def _master_leads(spec: Workload, replica: Replica) -> Duty:
    return Duty.LEADER if replica.role == "master" else Duty.WORKER


@dataclass(frozen=True)
class Spawner:
    launch: Callable[[Workload, Replica, LaunchTarget], Launch]
    duty: Callable[[Workload, Replica], Duty] = _master_leads
    identity: Callable[[Workload, Replica], Identity] = lambda _spec, _replica: Identity()


@dataclass(frozen=True)
class Plan:
    """A Workload's replicas and spawner. Launches are made on demand, since each lists all of many peers."""

    spec: Workload
    replicas: Sequence[Replica]
    spawner: Spawner
    is_resumed: bool = False
    """Whether earlier attempts have finished some completions, so that replicas may have nothing to run."""

    @property
    def is_lockstep(self) -> bool:
        """Whether all replicas start at once and have one thing to run. Otherwise none may wait for the whole gang."""
        return not self.is_resumed and all(role.batch.is_lockstep for role in self.spec.roles if role.batch)

    @property
    def role_counts(self) -> dict[str, int]:
        return dict(Counter(replica.role for replica in self.replicas))

    @cached_property
    def rank_0(self) -> Replica:
        """The first replica that trains, which frameworks leave the saving and logging to."""
        waits = (wait for role in self.spec.roles if role.batch for wait in role.batch.after.items())
        preparing = {role for role, need in waits if need == "complete"}
        replicas = [replica for replica in self.replicas if replica.role not in preparing]
        return replicas[self.spec.runtime_options.launcher_has_no_rank and len(replicas) > 1]

    @cached_property
    def reporters(self) -> frozenset[str]:
        """The names of the replicas at which the Workload's `metric_source` is read."""
        if not (source := self.spec.metric_source):
            return frozenset()
        chosen = set(source.replicas or [self.rank_0.name])
        return frozenset(replica.name for replica in self.replicas if chosen & {replica.role, replica.name})

    @property
    def total_resources(self) -> Resources:
        return sum((replica.settings.resources for replica in self.replicas), Resources())

    def by_role(self, addresses: Iterable[Address]) -> dict[str, list[Address]]:
        """Groups the addresses, one for each replica in order, by role."""
        cluster: dict[str, list[Address]] = {}
        for replica, address in zip(self.replicas, addresses, strict=True):
            cluster.setdefault(replica.role, []).append(address)
        return cluster

    def duty(self, replica: Replica) -> Duty:
        return self.spawner.duty(self.spec, replica)

    def identity(self, replica: Replica) -> Identity:
        return self.spawner.identity(self.spec, replica)

    def hostname(self, replica: Replica) -> str | None:
        """Returns the host name that the replica's scripts may rely on, if it has one."""
        template = self.spec.role(replica.role).template
        usual = template and template.host_prefix and f"{template.host_prefix}-{replica.name}"
        return next(filter(is_dns_label, [self.identity(replica).hostname, usual or None]), None)

    def labels(self, replica: Replica) -> dict[str, str]:
        """Returns the labels of the replica's pod, but for the platform's own."""
        template = self.spec.role(replica.role).template
        by_index = template.labels_at(replica.index) if template else {}
        return {**replica.settings.labels, **by_index, **self.identity(replica).labels}

    def launch(self, replica: Replica, target: LaunchTarget) -> Launch:
        return self.spawner.launch(self.spec, replica, target)

    def dry_run(self, replica: Replica) -> Launch:
        """Returns the replica's Launch with made-up addresses, for checks that come before a backend has real ones."""
        return self.launch(replica, LaunchTarget(self.by_role(Address(peer.name, 0) for peer in self.replicas), "", ""))


def replicas_of(spec: Workload) -> list[Replica]:
    return [Replica(role.name, index, role.settings(index)) for role in spec.roles for index in range(role.count)]


def link_commands(links: Mapping[str, str]) -> list[str]:
    """Returns shell commands that link each relative path to its volume. Nothing but an earlier link is replaced."""
    steps = []
    for path, target in links.items():
        link, parent = shlex.quote(f"./{path}"), shlex.quote(f"./{posixpath.dirname(path)}")
        refusal = shlex.quote(f"a volume cannot be mounted at ./{path}, which exists: choose another path")
        steps.append(f"[ -L {link} ] || [ ! -e {link} ] || {{ echo {refusal} >&2; exit 1; }}")
        steps.append(f"mkdir -p {parent} && ln -sfn {shlex.quote(target)} {link} || exit")
    return steps


def script_of(spec: Workload, replica: Replica, target: LaunchTarget) -> str:
    """Returns the replica's script, under the Workload's rule for commands that fail."""
    role = spec.role(replica.role)
    script = role.command or (TEMPLATE_COMMAND if role.template else spec.script)
    return strict(script, target.scripts_path) if spec.strict_shell else script
