"""Says how far each of an experiment's batches has come."""

from dataclasses import dataclass

from polyaxon.lifecycle.state import Tally
from polyaxon.server.experiments.models import Experiment
from polyaxon.spec import ranges


@dataclass(frozen=True)
class Completions:
    role: str
    job: int
    total: int
    succeeded: int
    succeeded_indexes: str
    failed_indexes: str


def completions_of(experiment: Experiment) -> list[Completions]:
    found = []
    for role in experiment.spec.roles if experiment.traits.has_jobs else ():
        if not (batch := role.batch):
            continue
        for number, first in enumerate(range(0, role.count, batch.parallelism)):
            tally = experiment.progress.tallies.get(batch.key(role.name, first)) or Tally()
            succeeded, failed = (",".join(ranges.words(ended)) for ended in (tally.succeeded, tally.failed))
            found.append(Completions(role.name, number, batch.size, ranges.count(tally.succeeded), succeeded, failed))
    return found
