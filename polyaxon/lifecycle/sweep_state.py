"""How a sweep's trials stand: their counts, the best of them, and the room for more."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

from polyaxon.lifecycle.statuses import FINAL_STATUSES, DesiredState, Reason, Status
from polyaxon.search import algorithms, seeds, trials
from polyaxon.search.seeds import Setting
from polyaxon.search.trials import Outcome, Proposal
from polyaxon.spec.messages import duration, listing
from polyaxon.spec.scalars import rounded
from polyaxon.spec.search import NO_LIMIT, Metric, Search

DELETED = "deleted"
MAX_PARAMS_NAMED = 8


class TrialRow(NamedTuple):
    """One proposal of a search, with what has become of its experiment."""

    number: int
    point: dict[str, Any]
    bracket: int
    rung: int
    parent: int | None
    retry: bool
    run: int
    """The id of its experiment. Once that has been deleted this is 0, and the fields below are None."""
    status: str | None
    reason: str | None
    message: str | None
    desired_state: str | None
    param_conflicts: dict[str, dict[str, Any]] | None
    value: float | None
    """Its score by the objective, if that is finite."""
    step: int | None
    """The step at which the objective was last logged."""

    @property
    def outcome(self) -> Outcome:
        if self.status and self.status not in FINAL_STATUSES:
            return Outcome.PENDING
        if self.status == Status.SUCCEEDED:
            return Outcome.COMPLETED
        return Outcome.PRUNED if self.reason == Reason.EARLY_STOPPED else Outcome.FAILED

    def is_run_again_after(self, sweep_status: str | None) -> bool:
        """Says whether resuming a sweep that ended with this status runs the trial again."""
        had_failed = self.status == Status.FAILED and (self.retry or sweep_status == Status.FAILED)
        return had_failed or self.reason == Reason.PARENT_ENDED

    def as_trial(self) -> trials.Trial:
        proposal = Proposal(self.point, self.bracket, self.rung, self.parent)
        return trials.Trial(self.number, proposal, self.outcome, self.value)


@dataclass
class SweepState:
    id: int
    search: Search
    rows: list[TrialRow]
    overrides: Mapping[str, int] = field(default_factory=dict)
    """The `concurrency` and `max_trials` that a user has set in place of the file's."""
    seconds_run: float = 0
    unlogged_metrics: Sequence[str] = ()
    """The metrics of early stopping, other than the objective, that no trial has logged though one has completed."""
    unreported_advice: str = ""
    """What to tell the user about the first trial that has not logged the objective."""

    @property
    def concurrency(self) -> int:
        return self.overrides.get("concurrency", self.search.concurrency)

    @property
    def has_room(self) -> bool:
        return len(self.having(Outcome.PENDING)) < self.concurrency

    @cached_property
    def budget(self) -> int | None:
        """The most trials that it will make, or None if nothing limits them."""
        most = algorithms.budget(self.search, self.overrides.get("max_trials"))
        return None if most == NO_LIMIT else most

    @property
    def is_out_of_time(self) -> bool:
        return self.search.max_duration is not None and self.seconds_run >= self.search.max_duration

    @cached_property
    def goal_reached(self) -> str | None:
        """Says which trial or setting has succeeded with the goal. Those of a sweep that it resumes do not count."""
        goal, metric = self.search.goal, self.search.objective
        if goal is None or not metric:
            return None
        scores = {row.run: row.value for row in self.having(Outcome.COMPLETED) if row.value is not None}
        return self.reaching(scores, metric, goal)

    def reaching(self, scores: Mapping[int, float], metric: Metric, target: float) -> str | None:
        """Names a new setting whose mean reaches a target. One seed may be lucky, so all must have finished."""
        for setting in seeds.ranked(self.settings_by(scores), metric):
            runs = [self.rows[number].run for number in setting.finished]
            is_whole_and_new = len(runs) == self.seed_count and max(runs) > self.id
            if is_whole_and_new and metric.sign * setting.mean <= metric.sign * target:
                what = f"a mean {metric.name} of" if self.search.seed_axes else metric.name
                reached = f"{listing([f'#{run}' for run in runs])} reached {what} {rounded(setting.mean)}"
                return f"{reached}, and the target is {rounded(target)}"
        return None

    def propose(self, seed: int) -> Proposal | None:
        tried = [row.as_trial() for row in self.rows]
        return algorithms.propose(self.search, tried, seed=seed, max_trials=self.overrides.get("max_trials"))

    def having(self, *outcomes: Outcome) -> list[TrialRow]:
        return [row for row, outcome in zip(self.rows, self._outcomes, strict=True) if outcome in outcomes]

    @property
    def counts(self) -> dict[str, int]:
        counted = Counter(row.status or DELETED for row in self.rows)
        return {name: counted[name] for name in [*map(str, Status), DELETED] if counted[name]}

    @property
    def best(self) -> TrialRow | None:
        """The trial with the best finite objective, among those that have not failed and are not being deleted.

        With a seed axis it is the best setting's most typical trial.
        """
        if self.search.seed_axes:
            return self.rows[self.best_setting.typical] if self.best_setting else None
        sign = self.search.objective.sign if self.search.objective else 1
        ranked = (row for row in self.rows if row.status != Status.FAILED and row.desired_state != DesiredState.DELETE)
        losses = {row.number: sign * row.value for row in ranked if row.value is not None}
        return self.rows[min(losses, key=losses.__getitem__)] if losses else None

    @property
    def best_with_outputs(self) -> TrialRow | None:
        """The best of the trials whose files are their own. A promotion that resumes a trial writes over them."""
        promoted = {row.parent for row in self.rows} if self.search.resumes else set()
        return replace(
            self, rows=[row._replace(value=None) if row.number in promoted else row for row in self.rows]
        ).best

    @cached_property
    def seed_count(self) -> int:
        return seeds.count(self.search)

    @cached_property
    def ranked_settings(self) -> list[Setting]:
        """With a seed axis, the settings that have a mean of the objective, best first."""
        if not (self.search.seed_axes and self.search.objective):
            return []
        values = {row.run: row.value for row in self.rows if row.value is not None}
        return seeds.ranked(self.settings_by(values), self.search.objective)

    @property
    def best_setting(self) -> Setting | None:
        return next(iter(self.ranked_settings), None)

    def settings_by(self, values: Mapping[int, float]) -> list[Setting]:
        """Returns the settings, given a metric's values by run. A trial that is being deleted has none."""
        kept = (None if row.desired_state == DesiredState.DELETE else values.get(row.run) for row in self.rows)
        tried = [row._replace(value=value).as_trial() for row, value in zip(self.rows, kept, strict=True)]
        return seeds.settings(self.search, tried)

    @property
    def unreported(self) -> list[TrialRow]:
        """The trials that succeeded with no finite value of the objective."""
        return [row for row in self.having(Outcome.COMPLETED) if row.value is None] if self.search.objective else []

    def describe_unreported(self, rows: list[TrialRow]) -> str:
        """Says in a clause that these trials have not reported the objective."""
        assert self.search.objective
        finite = "finite " if any(row.step is not None for row in rows) else ""
        return f"{listing([f'#{row.run}' for row in rows])} reported no {finite}{self.search.objective.name}"

    @cached_property
    def summary(self) -> str:
        counts = ", ".join(f"{count} {status}" for status, count in self.counts.items())
        of = f" of {max(self.budget, len(self.rows))}" if self.budget else ""
        parts = [f"{len(self.rows)}{of} trials" + (f": {counts}" if counts else "")]
        if self.is_out_of_time and len(self.rows) < (self.budget or NO_LIMIT):
            parts.append(f"its {duration(self.search.max_duration or 0)} for making trials is up")
        if self.best_setting:
            parts += self._describe_best(self.best_setting)
        elif self.search.objective and (best := self.best):
            parts.append(f"best {self.search.objective.name} {rounded(best.value or 0)} (#{best.run})")
        if self.unreported:
            parts.append(self.describe_unreported(self.unreported))
        parts += [f"no trial reported {name}, which early_stopping needs" for name in self.unlogged_metrics]
        return "; ".join(parts)

    def _describe_best(self, best: Setting) -> Iterator[str]:
        assert self.search.objective
        name, sign = self.search.objective.name, self.search.objective.sign
        spread = "" if best.std is None else f"standard deviation {rounded(best.std, 3)}, "
        yield (
            f"grouped over {listing(self.search.seed_axes)}, {f'{_pairs(best.point)} leads with ' * bool(best.point)}"
            f"mean {name} {rounded(best.mean)} ({spread}{len(best.finished)} of {self.seed_count} seeds,"
            f" #{self.rows[best.typical].run} is typical)"
        )
        passed_over = [one for one in self.ranked_settings if sign * one.mean < sign * best.mean and not one.is_pending]
        for one in passed_over[:1]:
            fewer = f"only {len(one.finished)} of its {self.seed_count} seeds finished"
            yield f"{_pairs(one.point)} has a mean of {rounded(one.mean)}, but {fewer}"

    @cached_property
    def _outcomes(self) -> list[Outcome]:
        return [row.outcome for row in self.rows]


def _pairs(point: Mapping[str, Any]) -> str:
    pairs = [f"{name}={rounded(one) if isinstance(one, float) else one!s:.60}" for name, one in point.items()]
    return ", ".join(pairs[:MAX_PARAMS_NAMED] + ["..."] * (len(pairs) > MAX_PARAMS_NAMED))
