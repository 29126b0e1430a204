"""Stores and reads what each replica of a run ran in: its Python and packages, its image and its machine."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

from pydantic import ValidationError

from polyaxon.backends.base import Attempt
from polyaxon.server.experiments.models import Environment, Experiment, Job, Machine, Python, Relation


@dataclass(frozen=True)
class ReplicaEnvironment:
    job: str
    attempt: int
    image: str
    """By digest, where the cluster has said what it ran."""
    python: Python | None
    machine: Machine | None

    @property
    def packages(self) -> dict[str, str]:
        return dict(sorted(self.python.packages.items())) if self.python else {}

    @property
    def requirements(self) -> str:
        return "\n".join(f"{name}=={version}" for name, version in self.packages.items())

    @property
    def facts(self) -> dict[str, Any]:
        """All but the packages, by the names that people read."""
        machine = self.machine or Machine()
        facts = {
            "Python": self.python and self.python.version,
            "image": self.image,
            "host": machine.host,
            "system": machine.system,
            "CPU": machine.cpu,
            "cores": machine.cores,
            "memory": machine.memory and f"{machine.memory / 1024:.1f} GiB",
            "GPUs": machine.gpus,
            "GPU driver": machine.gpu_driver,
        }
        return {name: fact for name, fact in facts.items() if fact}


def parse(part: str, reported: dict[str, Any]) -> Python | Machine:
    """Validates a line of a spool, whose key `part` is `python` or `machine`. Raises ValueError."""
    try:
        return (Python if part == "python" else Machine).model_validate(reported)
    except ValidationError as error:
        problem = error.errors()[0]
        raise ValueError(f"the `{problem['loc'][0]}` of its {part} is not valid: {problem['msg']}") from None


def store(attempt: Attempt, job: str, reported: list[Python | Machine]) -> None:
    """Keeps a job's last Python that ran the user's code, or else its last. Call it with the experiment locked."""
    key = {"experiment_id": attempt.experiment, "attempt": attempt.number, "job": job}
    row = Environment.objects.filter(**key).first() or Environment(**key)
    for part in reported:
        if isinstance(part, Machine):
            row.machine = part
        elif part.runs_users_code or not (row.python and row.python.runs_users_code):
            row.python = part
    row.save()


def environments_of(run: Experiment, attempt: int | None = None) -> list[ReplicaEnvironment]:
    """Returns each replica's, the master's first. By default they are of the last attempt that has reported any."""
    pk = launcher_of(run).pk
    return _load(_replicas([pk], attempt)[pk])


def main_environments(runs: Sequence[Experiment]) -> dict[int, ReplicaEnvironment]:
    """Returns, by each run's id, that of its first replica that ran the user's Python code. A launcher may run none."""
    launchers = {run.pk: launcher_of(run).pk for run in runs}
    main = {
        pk: max(replicas, key=lambda replica: replica.runs_users_code)
        for pk, replicas in _replicas(launchers.values()).items()
    }
    loaded = dict(zip(main, _load(list(main.values())), strict=True))
    return {pk: loaded[launcher] for pk, launcher in launchers.items() if launcher in loaded}


def launcher_of(run: Experiment) -> Experiment:
    """Returns the run whose file and code started this one's script: itself, unless a script began it."""
    while run.relation == Relation.NESTED and run.parent:
        run = run.parent
    return run


@dataclass
class _Replica:
    name: str
    attempt: int
    node: str | None = None
    image: str = ""
    row: int | None = None
    runs_users_code: bool = False


def _replicas(pks: Collection[int], attempt: int | None = None) -> defaultdict[int, list[_Replica]]:
    """Lists the replicas that have started, without reading their packages."""
    rows = Environment.objects.filter(experiment__in=pks).order_by("attempt", "pk")
    reported = list(rows.values_list("experiment", "attempt", "job", "pk", "python__runs_users_code"))
    started = Job.objects.filter(experiment__in=pks).exclude(node=None)
    jobs = list(started.values_list("experiment", "attempt", "role", "index", "node", "image"))
    attempts = {pk: attempt or number for pk, number, *_ in (*jobs, *reported)}
    found: defaultdict[int, dict[str, _Replica]] = defaultdict(dict)
    for pk, number, role, index, node, image in jobs:
        if number == attempts[pk]:
            found[pk][f"{role}-{index}"] = _Replica(f"{role}-{index}", number, node, image)
    for pk, number, name, row, runs_users_code in reported:
        if number == attempts[pk]:
            replica = found[pk].setdefault(name, _Replica(name, number))
            replica.row, replica.runs_users_code = row, bool(runs_users_code)
    return defaultdict(list, {pk: list(replicas.values()) for pk, replicas in found.items()})


def _load(replicas: list[_Replica]) -> list[ReplicaEnvironment]:
    rows, loaded = Environment.objects.in_bulk([replica.row for replica in replicas if replica.row]), []
    for replica in replicas:
        row = rows.get(replica.row, Environment())
        # A pod knows only its own host name.
        machine = (row.machine or Machine()).model_copy(update={"host": replica.node}) if replica.node else row.machine
        loaded.append(ReplicaEnvironment(replica.name, replica.attempt, replica.image, row.python, machine))
    return loaded
