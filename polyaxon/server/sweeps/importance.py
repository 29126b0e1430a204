"""Says which of a sweep's params mattered for a metric, or why that cannot be said."""

import json
import math
from collections import Counter
from collections.abc import Hashable
from dataclasses import dataclass, field
from random import Random
from statistics import median_high
from typing import Any

from polyaxon.lifecycle.sweep_state import SweepState, TrialRow
from polyaxon.query.params import number_in
from polyaxon.search.trials import Outcome
from polyaxon.server.metrics.models import Summary
from polyaxon.server.sweeps.trial_params import searched_params
from polyaxon.spec.messages import listing
from polyaxon.spec.search import Metric

MIN_TRIALS = 10
TRIALS_PER_PARAM = 4
MAX_TRIALS = 500
"""Of more trials, a random sample is analysed."""
MIN_EXPLAINED = 0.1


@dataclass(frozen=True)
class Importance:
    metric: str | None
    trials: int = 0
    """The trials that were analysed."""
    params: dict[str, float] = field(default_factory=dict)
    """Each param's share, the largest first. It is empty if nothing can be said."""
    explained: float | None = None
    notes: list[str] = field(default_factory=list)


def importance(state: SweepState, metric: Metric | None) -> Importance:
    if not metric:
        return Importance(None, notes=["The group names no metric by which to judge its params."])
    losses, notes = _losses(state, metric), []
    rows = [row for row in state.rows if row.number in losses]
    if (halving := state.search.halving) and rows:  # a larger resource is both a cause and a reward of good results
        amount, _ = Counter(row.point[halving.resource.name] for row in rows).most_common(1)[0]
        rows = [row for row in rows if row.point[halving.resource.name] == amount]
        notes.append(f"Only the trials with {halving.resource.name}={amount} are compared.")
    sample = _sample(rows)
    params = searched_params(state.search, sample, with_seeds=False)
    names = list(dict.fromkeys(name for one in params for name in one))
    shared = [name for name in names if all(name in one for one in params)]
    columns = {name: column for name in shared if len(set(column := _column([one[name] for one in params]))) > 1}
    results = tuple(losses[row.number] for row in sample)
    if why := _why_not(metric.name, results, list(columns.values())):
        return Importance(metric.name, len(sample), notes=[why, *notes])

    from polyaxon.search.fanova import analyse  # it loads Optuna and scikit-learn

    shares, explained = analyse(tuple(columns.values()), results)
    if explained < MIN_EXPLAINED:
        notes.insert(0, f"The params barely predict {metric.name}, so these shares may be chance.")
    if partial := [name for name in names if name not in shared]:
        notes.append(f"This leaves out {listing(partial)}, which only some trials have.")
    if len(sample) < len(rows):
        notes.append(f"They are a random sample of {len(rows):,} trials.")
    ranked = sorted(zip(columns, shares, strict=True), key=lambda pair: -pair[1])
    return Importance(metric.name, len(sample), dict(ranked), explained, notes)


def _losses(state: SweepState, metric: Metric) -> dict[int, float]:
    """Returns the losses of the trials that have ended with the metric, by number.

    One that diverged is the worst, and one that was stopped early no better than the median. Without them, the param
    that makes trials go wrong would not seem to matter.
    """
    ended = state.having(Outcome.COMPLETED, Outcome.PRUNED)
    if (objective := state.search.objective) and objective.name == metric.name:
        values = {row.run: row.value for row in ended if row.step is not None}
    else:
        logged = Summary.objects.filter(experiment__proposed_as__group=state.id, name=metric.name)
        values = dict(logged.values_list("experiment", "last"))
    losses = {run: math.inf if value is None else metric.sign * value for run, value in values.items()}
    ended = [row for row in ended if row.run in losses]
    middle = median_high([losses[row.run] for row in ended if row.outcome is Outcome.COMPLETED] or [-math.inf])
    return {row.number: max(losses[row.run], middle if row.outcome is Outcome.PRUNED else -math.inf) for row in ended}


def _sample(rows: list[TrialRow]) -> list[TrialRow]:
    """A large sweep's sample changes only as it grows by a few percent, so a live page seldom analyses it anew."""
    if len(rows) <= MAX_TRIALS:
        return rows
    count = len(rows) - len(rows) % 2 ** (len(rows).bit_length() - 6)
    # At a fixed stride, a grid's last axis could have one value throughout.
    return [rows[position] for position in sorted(Random(0).sample(range(count), min(count, MAX_TRIALS)))]


def _column(values: list[Any]) -> tuple[Hashable, ...]:
    numbers = tuple(map(number_in, values))
    return tuple(json.dumps(value, sort_keys=True) for value in values) if None in numbers else numbers


def _why_not(metric: str, losses: tuple[float, ...], columns: list[tuple[Hashable, ...]]) -> str | None:
    params, settings = len(columns), len(set(zip(*columns, strict=True)))
    if len(losses) < (needed := min(max(MIN_TRIALS, TRIALS_PER_PARAM * params), MAX_TRIALS // 2)):
        return f"It takes {needed} finished trials with {metric} to say which params mattered; {len(losses)} have it."
    if params < 2:
        return "These trials differ in fewer than two params, so there is nothing to compare."
    # Seeds repeat a setting. They do not tell its params apart, unless the settings hold every combination.
    if settings < min(needed, math.prod(len(set(column)) for column in columns)):
        return f"It takes {needed} different settings to say which params mattered; these trials have {settings}."
    return f"Every trial has the same {metric}, so no param mattered." if len(set(losses)) == 1 else None
