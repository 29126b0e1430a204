"""How a group's trials stand, worked out anew from their rows each time."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

from django.db.models import BigIntegerField, F, OuterRef, QuerySet, Subquery
from django.db.models.functions import Coalesce

from polyaxon.lifecycle.statuses import FINAL_STATUSES, DesiredState, Reason, Status
from polyaxon.lifecycle.wording import duration, listing
from polyaxon.search import algorithms, trials
from polyaxon.search.trials import Outcome, Proposal
from polyaxon.server.core.prepared import prepared
from polyaxon.server.experiments.models import Experiment
from polyaxon.server.metrics.models import Summary
from polyaxon.server.sweeps.models import Trial
from polyaxon.spec.scalars import rounded
from polyaxon.spec.search import NO_LIMIT, Search

DELETED = "deleted"


class TrialRow(NamedTuple):
    number: int
    point: dict[str, Any]
    bracket: int
    rung: int
    parent: int | None
    run: int
    """Its experiment. Once that has been deleted it is 0, and the rest is None."""
    status: str | None
    reason: str | None
    message: str | None
    wish: str | None
    param_conflicts: dict[str, dict[str, Any]] | None
    value: float | None
    step: int | None
    """Of the objective's last point; None if there is none."""

    @property
    def outcome(self) -> Outcome:
        if self.status and self.status not in FINAL_STATUSES:
            return Outcome.PENDING
        if self.status == Status.SUCCEEDED:
            return Outcome.COMPLETED
        return Outcome.PRUNED if self.reason == Reason.EARLY_STOPPED else Outcome.FAILED

    def is_run_again_after(self, group: Experiment | None) -> bool:
        """Says whether resuming the ended group runs this trial again."""
        had_failed = self.status == Status.FAILED and group is not None and group.status == Status.FAILED
        return had_failed or self.reason == Reason.PARENT_ENDED

    @property
    def for_the_search(self) -> trials.Trial:
        proposal = Proposal(self.point, self.bracket, self.rung, self.parent)
        return trials.Trial(self.number, proposal, self.outcome, self.value)


@prepared
def _trials(group: int, metric: str) -> QuerySet[Trial, tuple[Any, ...]]:
    summary = Summary.objects.filter(experiment=OuterRef("experiment"), name=metric)
    found = Trial.objects.filter(group=group).annotate(
        run=Coalesce("experiment", 0, output_field=BigIntegerField()),
        value=Subquery(summary.values("last")),
        step=Subquery(summary.values("step")),
        **{name: F(f"experiment__{name}") for name in ("status", "reason", "message", "wish", "param_conflicts")},
    )
    return found.values_list(*TrialRow._fields)


@dataclass
class SweepState:
    group: Experiment
    sweep: Search
    rows: list[TrialRow]

    @classmethod
    def of(cls, group: Experiment) -> Self:
        sweep = group.spec.sweep
        assert sweep
        metric = sweep.objective.name if sweep.objective else ""
        rows: list[TrialRow] = []
        for row in map(TrialRow._make, _trials(group.pk, metric)):
            if sweep.resumes and row.parent is not None and row.step is None and row.outcome is Outcome.COMPLETED:
                # Two rungs can round to the same resource, which leaves it nothing to train.
                row = row._replace(value=rows[row.parent].value, step=rows[row.parent].step)
            rows.append(row)
        return cls(group, sweep, rows)

    @property
    def concurrency(self) -> int:
        return int(self.group.steering.get("concurrency", self.sweep.concurrency))

    @property
    def has_room(self) -> bool:
        return len(self.having(Outcome.PENDING)) < self.concurrency

    @cached_property
    def budget(self) -> int | None:
        most = algorithms.budget(self.sweep, self.group.steering.get("max_trials"))
        return None if most == NO_LIMIT else most

    @cached_property
    def is_out_of_time(self) -> bool:
        """Time for which the group was suspended, or its machine asleep or off, does not count."""
        if self.sweep.max_duration is None:
            return False
        return (self.group.duration or 0) >= self.sweep.max_duration

    def having(self, *outcomes: Outcome) -> list[TrialRow]:
        return [row for row, outcome in zip(self.rows, self._outcomes, strict=True) if outcome in outcomes]

    @property
    def counts(self) -> dict[str, int]:
        counted = Counter(row.status or DELETED for row in self.rows)
        return {name: counted[name] for name in [*map(str, Status), DELETED] if counted[name]}

    @property
    def best(self) -> TrialRow | None:
        """Never one that failed or is being deleted, and never by a value that is not finite."""
        sign = self.sweep.objective.sign if self.sweep.objective else 1
        ranked = (row for row in self.rows if row.status != Status.FAILED and row.wish != DesiredState.DELETE)
        losses = {row.number: sign * row.value for row in ranked if row.value is not None}
        return self.rows[min(losses, key=losses.__getitem__)] if losses else None

    @property
    def unreported(self) -> list[TrialRow]:
        """Those that succeeded with no finite value of the objective."""
        return [row for row in self.having(Outcome.COMPLETED) if row.value is None] if self.sweep.objective else []

    def lack_of(self, rows: list[TrialRow]) -> str:
        """What is amiss with unreported trials."""
        assert self.sweep.objective
        finite = "finite " if any(row.step is not None for row in rows) else ""
        return f"{listing([f'#{row.run}' for row in rows])} reported no {finite}{self.sweep.objective.name}"

    @cached_property
    def in_words(self) -> str:
        counts = ", ".join(f"{count} {status}" for status, count in self.counts.items())
        of = f" of {max(self.budget, len(self.rows))}" if self.budget else ""
        parts = [f"{len(self.rows)}{of} trials" + (f": {counts}" if counts else "")]
        if self.is_out_of_time and len(self.rows) < (self.budget or NO_LIMIT):
            parts.append(f"its {duration(self.sweep.max_duration or 0)} for making trials is up")
        if self.sweep.objective and (best := self.best):
            parts.append(f"best {self.sweep.objective.name} {rounded(best.value or 0)} (#{best.run})")
        if self.unreported:
            parts.append(self.lack_of(self.unreported))
        return "; ".join(parts + [f"no trial reported {name}, which early_stopping needs" for name in self._unheard_of])

    def as_json(self) -> dict[str, Any]:
        objective, best = self.sweep.objective, self.best
        sweep = {
            "algorithm": self.sweep.algorithm,
            "metric": objective and objective.name,
            "optimization": objective and objective.optimization,
            "concurrency": self.concurrency,
            "max_trials": self.budget,
            "unreported": [row.run for row in self.unreported],
        }
        shown = None
        if best and (found := Experiment.objects.filter(pk=best.run).values("id", "params", "metrics").first()):
            shown = {**found, "metric": sweep["metric"], "value": best.value}
        return {"sweep": sweep, "counts": self.counts, "best": shown}

    @cached_property
    def _outcomes(self) -> list[Outcome]:
        return [row.outcome for row in self.rows]

    @property
    def _unheard_of(self) -> list[str]:
        """The rules' metrics, other than the objective, that no trial has logged, though one has come to its end."""
        names = {rule.metric for rule in self.sweep.early_stopping} - {
            self.sweep.objective and self.sweep.objective.name
        }
        if not (names and self.having(Outcome.COMPLETED)):
            return []
        logged = Summary.objects.filter(experiment__proposed_as__group=self.group)
        return [name for name in sorted(names) if not logged.filter(name=name).exists()]
