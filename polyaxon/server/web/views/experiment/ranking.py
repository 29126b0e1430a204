"""A group's trials in the order of one metric: its objective, or one that the reader picks."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from polyaxon.lifecycle.statuses import Status
from polyaxon.lifecycle.sweep_state import SweepState, TrialRow
from polyaxon.search import seeds
from polyaxon.search.seeds import Setting
from polyaxon.server.experiments.models import Experiment
from polyaxon.server.metrics.models import Summary
from polyaxon.server.sweeps.goals import LESS_IS_BETTER, metric_named
from polyaxon.server.sweeps.trial_params import searched_params
from polyaxon.spec.search import Metric


@dataclass
class Ranking:
    state: SweepState
    asked: Mapping[str, Any]
    """The page's `metric` and `goal` parameters. An unknown value gives way to the default."""

    @cached_property
    def names(self) -> list[str]:
        """The names of the trials' metrics, with the objective even before it is logged."""
        logged = Summary.objects.filter(experiment__proposed_as__group=self.state.id)
        objective = self.state.search.objective
        return sorted({*logged.values_list("name", flat=True).distinct(), *([objective.name] if objective else [])})

    @cached_property
    def metric(self) -> Metric | None:
        objective = self.state.search.objective
        if not self.names:
            return None
        usual = objective.name if objective else next(filter(LESS_IS_BETTER.search, self.names), self.names[0])
        name = self.asked["metric"] if self.asked.get("metric") in self.names else usual
        metric = metric_named(self.state.search, name)
        if self.asked.get("goal") in ("minimize", "maximize"):
            return Metric(name=name, optimization=self.asked["goal"], score=metric.report)
        return metric

    @cached_property
    def reports(self) -> dict[int, tuple[float, float]]:
        return self.reports_of(self.metric.name) if self.metric else {}

    @cached_property
    def values(self) -> dict[int, float]:
        """The metric's finite values, by experiment."""
        return self._own_values

    @cached_property
    def _own_values(self) -> dict[int, float]:
        objective = self.state.search.objective
        if objective and self.metric and self.metric.name == objective.name:
            return {row.run: row.value for row in self.state.rows if row.run and row.value is not None}
        reports = Ranking.reports_of(self, self.metric.name) if self.metric else {}
        return {run: value for run, (value, _) in reports.items()}

    @cached_property
    def ranked(self) -> list[TrialRow]:
        """The trials that have a value, best first. As for the group's own best, one that failed has no rank."""
        rows = (row for row in self.state.rows if row.run in self.values and row.status != Status.FAILED)
        return sorted(rows, key=self._loss)

    @cached_property
    def unranked(self) -> list[TrialRow]:
        """The trials without a rank, newest first."""
        ranked = {row.run for row in self.ranked}
        return [row for row in reversed(self.state.rows) if row.run and row.run not in ranked]

    @property
    def records(self) -> list[TrialRow]:
        """The trials that were the best so far when they last reported."""
        records: list[TrialRow] = []
        reported = (row for row in self._contenders() if row.run in self.reports)
        for row in sorted(reported, key=lambda row: self.reports[row.run][1]):
            if not records or self._loss(row) < self._loss(records[-1]):
                records.append(row)
        return records

    def reports_of(self, name: str) -> dict[int, tuple[float, float]]:
        """Returns each trial's score by a metric, if that is finite, and the time of its last report."""
        found = Summary.objects.filter(experiment__proposed_as__group=self.state.id, name=name)
        rows = found.values_list("experiment", metric_named(self.state.search, name).report, "time")
        return {run: (value, time) for run, value, time in rows if value is not None}

    def top(self, count: int) -> list[TrialRow]:
        return [*self.ranked, *self.unranked][:count]

    def params_of(self, rows: Sequence[TrialRow]) -> list[dict[str, Any]]:
        return searched_params(self.state.search, rows, with_seeds=True)

    def names_in(self, params: Iterable[Mapping[str, Any]]) -> list[str]:
        """Returns the params' names in the order of the file, with nested ones after their choice."""
        places = {name: place for place, name in enumerate(self.state.search.searched)}
        names = {name for one in params for name in one}
        return sorted(names, key=lambda name: (places.get(name, places.get(name.partition(".")[0], len(places))), name))

    def _contenders(self) -> list[TrialRow]:
        return self.ranked

    def _loss(self, row: TrialRow) -> float:
        return self.values[row.run] * (self.metric.sign if self.metric else 1)


class SettingRanking(Ranking):
    """The settings of a group with a seed axis. One trial stands for each, and has its mean for a value."""

    @cached_property
    def settings(self) -> dict[int, Setting]:
        """The settings, by the run that stands for each: the most typical, or else the first that is left."""
        found = {}
        for one in self.state.settings_by(self._own_values):
            numbers = [one.typical] if one.finished else [trial.number for trial in one.trials]
            if run := next(filter(None, (self.state.rows[number].run for number in numbers)), None):
                found[run] = one
        return found

    @cached_property
    def values(self) -> dict[int, float]:
        return {run: one.mean for run, one in self.settings.items() if one.finished}

    @cached_property
    def ranked(self) -> list[TrialRow]:
        ranked = seeds.ranked(list(self.settings.values()), self.metric) if self.metric else []
        return [self.state.rows[one.typical] for one in ranked]

    @cached_property
    def unranked(self) -> list[TrialRow]:
        return [row for row in reversed(self.state.rows) if row.run in self.settings and row.run not in self.values]

    def reports_of(self, name: str) -> dict[int, tuple[float, float]]:
        """Returns each setting's mean of a metric, and the time of its last value."""
        reports = super().reports_of(name)
        means = self.state.settings_by({run: value for run, (value, _) in reports.items()})
        return {
            run: (mean.mean, max(reports[self.state.rows[number].run][1] for number in mean.finished))
            for run, one in self.settings.items()
            if (mean := means[one.number]).finished
        }

    def params_of(self, rows: Sequence[TrialRow]) -> list[dict[str, Any]]:
        return searched_params(self.state.search, rows, with_seeds=False)

    def _contenders(self) -> list[TrialRow]:
        sizes = {row.run: len(self.settings[row.run].finished) for row in self.ranked}
        most = max(sizes.values(), default=0)
        return [row for row in self.ranked if sizes[row.run] == most]


def ranking_of(state: SweepState, asked: Mapping[str, Any]) -> Ranking:
    return (SettingRanking if state.search.seed_axes else Ranking)(state, asked)


def runs_of(rows: Iterable[TrialRow]) -> dict[int, Experiment]:
    runs = Experiment.objects.only("name", "metrics", "outputs", "status", "seconds_run", "counting_since")
    return runs.in_bulk([row.run for row in rows])
