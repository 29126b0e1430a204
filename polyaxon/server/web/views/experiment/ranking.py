"""A group's trials in the order of one metric: its objective, or one that the reader picks."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from polyaxon.lifecycle.statuses import Status
from polyaxon.lifecycle.sweep_state import SweepState, TrialRow
from polyaxon.server.experiments.models import Experiment
from polyaxon.server.metrics.models import Summary
from polyaxon.spec import nested
from polyaxon.spec.search import OPTION, Metric

LESS_IS_BETTER = re.compile(r"loss|err|perplex|ppl|(?<![a-z])(r?mse|mae|nll|wer|time|seconds|latency)", re.IGNORECASE)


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
        if self.asked.get("goal") in ("minimize", "maximize"):
            return Metric(name=name, optimization=self.asked["goal"])
        if objective and name == objective.name:
            return objective
        return Metric(name=name, optimization="minimize" if LESS_IS_BETTER.search(name) else "maximize")

    @cached_property
    def reports(self) -> dict[int, tuple[float, float]]:
        return self.reports_of(self.metric.name) if self.metric else {}

    @cached_property
    def values(self) -> dict[int, float]:
        """The metric's finite values, by experiment."""
        objective = self.state.search.objective
        if objective and self.metric and self.metric.name == objective.name:
            return {row.run: row.value for row in self.state.rows if row.run and row.value is not None}
        return {run: value for run, (value, _) in self.reports.items()}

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
        for row in sorted((r for r in self.ranked if r.run in self.reports), key=lambda r: self.reports[r.run][1]):
            if not records or self._loss(row) < self._loss(records[-1]):
                records.append(row)
        return records

    def reports_of(self, name: str) -> dict[int, tuple[float, float]]:
        """Returns each trial's latest value of a metric, if that is finite, and its time."""
        found = Summary.objects.filter(experiment__proposed_as__group=self.state.id, name=name)
        rows = found.values_list("experiment", "last", "time")
        return {run: (value, time) for run, value, time in rows if value is not None}

    def top(self, count: int) -> list[TrialRow]:
        return [*self.ranked, *self.unranked][:count]

    def params_of(self, rows: Sequence[TrialRow]) -> list[dict[str, Any]]:
        """Returns each trial's searched params, with the script's value where it logged another."""
        sweep, stored = self.state.search, {}
        if sweep.varied is not None:  # the point only numbers the trial
            stored = dict(Experiment.objects.filter(pk__in=[row.run for row in rows]).values_list("pk", "params"))
        points = (stored.get(row.run) or _as_logged(row) for row in rows)
        return [flat({name: point[name] for name in sweep.searched if name in point}) for point in points]

    def names_in(self, params: Iterable[Mapping[str, Any]]) -> list[str]:
        """Returns the params' names in the order of the file, with nested ones after their choice."""
        places = {name: place for place, name in enumerate(self.state.search.searched)}
        names = {name for one in params for name in one}
        return sorted(names, key=lambda name: (places.get(name, places.get(name.partition(".")[0], len(places))), name))

    def _loss(self, row: TrialRow) -> float:
        return self.values[row.run] * (self.metric.sign if self.metric else 1)


def runs_of(rows: Iterable[TrialRow]) -> dict[int, Experiment]:
    runs = Experiment.objects.only("name", "metrics", "outputs", "status", "seconds_run", "counting_since")
    return runs.in_bulk([row.run for row in rows])


def flat(params: Mapping[str, Any], under: str = "") -> dict[str, Any]:
    """Flattens nested params to dotted names. A choice that has axes of its own stands for its chosen option."""
    found: dict[str, Any] = {}
    for key, value in params.items():
        name = under if key == OPTION and under else f"{under}.{key}" if under else key
        found |= flat(value, name) if isinstance(value, dict) and value else {name: value}
    return found


def _as_logged(row: TrialRow) -> dict[str, Any]:
    point = row.point
    for name, conflict in (row.param_conflicts or {}).items():
        if keys := nested.keys_of(point, name):
            point = nested.with_value(point, keys, conflict["logged"])
    return point
