"""Sets the runs that a script began side by side, with the params that differ among them."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from polyaxon.server.experiments.models import Experiment, Relation

MAX_RUNS, MAX_PARAMS, MAX_METRICS = 20, 3, 4
SYSTEM_METRICS = "system/"


@dataclass(frozen=True)
class NestedRun:
    experiment: Experiment
    params: dict[str, Any]
    metrics: dict[str, Any]


@dataclass(frozen=True)
class NestedRuns:
    count: int
    results: list[NestedRun]
    """The first few. Each has the same keys, with None where it lacks a value."""


def nested_runs(experiment: Experiment) -> NestedRuns | None:
    if experiment.traits.is_managed and not experiment.traits.has_jobs:
        return None
    inside = experiment.children.filter(relation=Relation.NESTED).order_by("pk")
    inside = inside if experiment.archived else inside.filter(archived=False)
    if not (runs := list(inside.only("parent", "kind", "name", "status", "params", "metrics")[:MAX_RUNS])):
        return None
    names = _commonest(run.params for run in runs)
    params = [name for name in names if len({str(run.params.get(name)) for run in runs}) > 1][:MAX_PARAMS]
    metrics = sorted(_commonest(sorted(run.metrics) for run in runs), key=lambda name: name.startswith(SYSTEM_METRICS))
    return NestedRuns(
        inside.count() if len(runs) == MAX_RUNS else len(runs),
        [NestedRun(run, _picked(run.params, params), _picked(run.metrics, metrics[:MAX_METRICS])) for run in runs],
    )


def _commonest(each_runs_names: Iterable[Iterable[str]]) -> list[str]:
    return [name for name, _ in Counter(name for names in each_runs_names for name in names).most_common()]


def _picked(values: dict[str, Any], names: Sequence[str]) -> dict[str, Any]:
    return {name: values.get(name) for name in names}
