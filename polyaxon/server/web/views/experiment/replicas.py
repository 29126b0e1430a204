"""An attempt's replicas by role, with what each asked for and used."""

from collections import Counter, defaultdict
from dataclasses import dataclass

from polyaxon.lifecycle.statuses import Status
from polyaxon.server.experiments.models import Experiment, Job
from polyaxon.server.experiments.models.jobs import PLACEMENT

MAX_PER_ROLE = 32
NEAR_THE_LIMIT = 0.9


@dataclass(frozen=True)
class Use:
    resource: str
    peak: float | None
    requested: float | None
    limit: float | None

    @property
    def is_tight(self) -> bool:
        return bool(self.peak and self.limit and self.peak >= self.limit * NEAR_THE_LIMIT)


@dataclass(frozen=True)
class Replica:
    job: Job
    """Its latest run."""
    before: Job | None

    @property
    def uses(self) -> list[Use]:
        return [self._use("cpu", self.job.peak_cpu), self._use("memory", self.job.peak_memory)]

    @property
    def devices(self) -> list[Use]:
        return [self._use(name, None) for name in ("gpu", "tpu") if name in self.job.resources]

    def _use(self, resource: str, peak: float | None) -> Use:
        bounds = self.job.resources.get(resource, {})
        return Use(resource, peak, bounds.get("requests", bounds.get("limits")), bounds.get("limits"))


@dataclass(frozen=True)
class RoleRows:
    name: str
    counts: list[tuple[str, int]]
    shown: list[Replica]
    left_out: int


def roles_of(experiment: Experiment, attempt: int, *, shows_all: bool) -> list[RoleRows]:
    roles: dict[str, dict[int, Replica]] = defaultdict(dict)
    for job in experiment.jobs.filter(attempt=attempt).defer("last_lines", *PLACEMENT):
        earlier = roles[job.role].get(job.index)
        roles[job.role][job.index] = Replica(job, earlier.job if earlier else None)
    most = None if shows_all else MAX_PER_ROLE
    return [_rows(name, list(replicas.values()), most, experiment.culprit) for name, replicas in roles.items()]


def _rows(role: str, replicas: list[Replica], most: int | None, culprit: str) -> RoleRows:
    """Of a large role, those that stand out are kept."""
    counts = Counter(replica.job.status for replica in replicas)

    def dullness(replica: Replica) -> tuple[bool, bool, int, int]:
        job = replica.job
        return job.name != culprit, job.status != Status.FAILED, counts[job.status], -job.restart

    shown = sorted(sorted(replicas, key=dullness)[:most], key=lambda replica: replica.job.index)
    return RoleRows(role, counts.most_common(), shown, len(replicas) - len(shown))
