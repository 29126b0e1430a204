"""Says how far each of an experiment's batches has come, and what a run that resumes it need not repeat."""

from dataclasses import dataclass

from polyaxon.lifecycle.state import Progress, Tally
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


def left_by(origin: Experiment) -> Progress:
    """Returns where a resume starts. Replicas that run side by side may need each other, so they all run again."""
    tallies, is_work_left = {}, False
    for role in origin.spec.roles if origin.traits.has_jobs else ():
        if not (batch := role.batch):
            continue
        for key in (batch.key(role.name, first) for first in range(0, role.count, batch.parallelism)):
            tally = origin.progress.tallies.get(key) or Tally()
            if batch.decides and tally.succeeded_at and not origin.spec.termination.needs_all_batches:
                return Progress()
            is_work_left |= batch.decides and not tally.succeeded_at
            if role.takes_turns and tally.succeeded:
                tallies[key] = Tally(succeeded=tally.succeeded, succeeded_at=tally.succeeded_at)
    return Progress(tallies=tallies if is_work_left else {})
