"""Stores and reads what each replica of a run ran in: its Python and packages, its image and its machine."""

from dataclasses import dataclass
from typing import Any

from pydantic import ValidationError

from polyaxon.backends.base import Attempt
from polyaxon.server.experiments.models import Environment, Experiment, Machine, Python, Relation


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
    rows = run.environments.all()
    attempt = attempt or rows.order_by("-attempt").values_list("attempt", flat=True).first()
    if not rows.exists() and run.relation == Relation.NESTED and run.parent:  # it ran in its parent's process
        return environments_of(run.parent, attempt)
    attempt = attempt or run.attempt
    reported = {row.job: row for row in rows.filter(attempt=attempt)}
    started = run.jobs.filter(attempt=attempt).exclude(node=None)
    jobs = {job.name: job for job in started.only("experiment", "role", "index", "node", "image")}
    found = []
    for name in jobs | reported:
        job, row = jobs.get(name), reported.get(name, Environment())
        machine = (row.machine or Machine()).model_copy(update={"host": job.node}) if job else row.machine
        found.append(ReplicaEnvironment(name, attempt, job.image if job else "", row.python, machine))
    return found


def main_environment(run: Experiment) -> ReplicaEnvironment | None:
    """Returns that of the first replica that ran the user's Python code. A launcher may have run none."""
    found = environments_of(run)
    return next((each for each in found if each.python and each.python.runs_users_code), found[0] if found else None)
