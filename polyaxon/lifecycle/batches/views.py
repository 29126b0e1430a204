"""Groups a gang's jobs by their batch, and says how far each batch has come."""

from dataclasses import dataclass
from datetime import datetime
from itertools import groupby

from polyaxon.lifecycle.state import JobState, Progress, State, Tally
from polyaxon.spec import ranges
from polyaxon.spec.batches import Batch


@dataclass(frozen=True)
class View:
    """One batch, as a State has it."""

    key: str
    """Its name in `Progress.tallies`."""
    label: str
    """What messages call it."""
    rules: Batch
    jobs: tuple[JobState, ...]
    progress: Progress

    @property
    def role(self) -> str:
        return self.jobs[0].role

    @property
    def tally(self) -> Tally:
        return self.progress.tallies.get(self.key) or Tally()

    @property
    def occupied(self) -> list[JobState]:
        """The jobs that run a completion, are about to, or have ended and are not counted yet."""
        turns, pending = self.progress.turns, self.progress.restart_at
        return [job for job in self.jobs if job.name in turns and job.name not in pending]

    @property
    def dismissed(self) -> list[JobState]:
        """The jobs that still run, though the batch has succeeded or is to start afresh."""
        is_over = self.tally.succeeded_at is not None
        return [job for job in self.jobs if job.is_launched and (is_over or job.name not in self.progress.turns)]

    @property
    def is_complete(self) -> bool:
        return bool(self.tally.succeeded_at) and not self.occupied

    @property
    def is_ready(self) -> bool:
        ready = sum(job.is_launched and bool(job.report.started_at) and job.report.is_ready for job in self.occupied)
        return bool(self.tally.succeeded_at) or ready + ranges.count(self.tally.succeeded) >= self.rules.parallelism


def views_of(state: State) -> list[View]:
    found = []
    for role, its_jobs in groupby(state.jobs, lambda job: job.role):
        jobs = tuple(its_jobs)
        rules = jobs[0].batch or Batch()
        for first in range(0, len(jobs), rules.parallelism):
            label = role if len(jobs) == rules.parallelism else f"job {first // rules.parallelism} of {role}"
            own = jobs[first : first + rules.parallelism]
            found.append(View(rules.key(role, first), label, rules, own, state.progress))
    return found


def is_dismissed(job: JobState, progress: Progress) -> bool:
    """Says whether a batch's job is to stop while the attempt goes on."""
    if not job.batch:
        return False
    tally = progress.tallies.get(job.batch.key(job.role, job.index))
    return job.name not in progress.turns or bool(tally and tally.succeeded_at)


def is_lockstep(state: State) -> bool:
    """Says whether all of the attempt's replicas start at once, and each has one completion to run."""
    return not state.progress.is_resumed and all(job.batch.is_lockstep for job in state.jobs if job.batch)


def decided_at(views: list[View], *, needs_all: bool) -> datetime | None:
    """Returns when enough batches had succeeded for the experiment to."""
    times = [view.tally.succeeded_at for view in views if view.rules.decides]
    if needs_all:
        return max(filter(None, times), default=None) if all(times) else None
    return min(filter(None, times), default=None)
