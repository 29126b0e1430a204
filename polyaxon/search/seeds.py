"""Sweeps with a seed axis. A setting is a point without its seed, and runs once with each seed.

A setting's trials are made one after the other, so a trial's number says which setting and which seed it has.
"""

import math
import statistics
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from polyaxon.search import space
from polyaxon.search.trials import Outcome, Point, Proposal, Trial
from polyaxon.spec.search import Axis, Metric, Search


@dataclass(frozen=True)
class Setting:
    number: int
    point: Point
    trials: Sequence[Trial]

    @cached_property
    def finished(self) -> dict[int, float]:
        """The values of the trials that have succeeded with a finite one, by their numbers."""
        ended = (trial for trial in self.trials if trial.outcome is Outcome.COMPLETED)
        return {trial.number: trial.value for trial in ended if trial.value is not None and math.isfinite(trial.value)}

    @cached_property
    def mean(self) -> float:
        return mean(list(self.finished.values()))

    @property
    def std(self) -> float | None:
        """The sample standard deviation, if two trials have finished."""
        values = [value / 2 for value in self.finished.values()]  # or it could overflow
        return min(2 * statistics.stdev(values), 1e308) if len(values) > 1 else None

    @property
    def typical(self) -> int:
        """The number of the finished trial that is nearest to the mean."""
        return min(self.finished, key=lambda number: abs(self.finished[number] - self.mean))

    @property
    def is_pending(self) -> bool:
        return any(trial.is_pending for trial in self.trials)


def count(sweep: Search) -> int:
    """Returns how many trials each setting has, which is 1 without a seed axis."""
    return space.space_size(_axes(sweep)) or 1


def without_seeds(sweep: Search) -> Search:
    """Returns the search that chooses the settings."""
    changes: dict[str, object] = {"seed_axes": [], "axes": [axis for axis in sweep.axes if axis not in _axes(sweep)]}
    if model := sweep.bo or sweep.tpe:
        initial = math.ceil(model.n_initial_trials / count(sweep))
        changes[sweep.algorithm] = model.model_copy(update={"n_initial_trials": initial})
    return sweep.model_copy(update=changes)


def settings(sweep: Search, trials: Sequence[Trial]) -> list[Setting]:
    size, names = count(sweep), [name for name in sweep.searched if name not in sweep.seed_axes]
    return [
        Setting(start // size, _only(names, trials[start].proposal.point), trials[start : start + size])
        for start in range(0, len(trials), size)
    ]


def ranked(found: Sequence[Setting], metric: Metric) -> list[Setting]:
    """Returns the settings that have a mean, best first. A mean of more seeds comes before any mean of fewer."""
    return sorted((one for one in found if one.finished), key=lambda one: (-len(one.finished), metric.sign * one.mean))


def as_trials(sweep: Search, trials: Sequence[Trial]) -> list[Trial]:
    """Returns the settings as the search sees them: one trial each, whose value is the mean.

    One with fewer finished seeds than another counts as stopped early: it is not promoted, and teaches little.
    """
    found, size = settings(sweep, trials), count(sweep)
    most = Counter[int]()
    for one in found:
        rung = one.trials[0].proposal.rung
        most[rung] = max(most[rung], len(one.finished))
    merged = []
    for one in found:
        first = one.trials[0].proposal
        proposal = replace(first, point=one.point, parent=first.parent and first.parent // size)
        values = list(one.finished.values()) or [
            trial.value for trial in one.trials if trial.outcome is Outcome.PRUNED and trial.value is not None
        ]
        if one.is_pending or not values:
            merged.append(Trial(one.number, proposal, Outcome.PENDING if one.is_pending else Outcome.FAILED))
        else:
            is_full = 0 < len(one.finished) == most[first.rung]
            merged.append(Trial(one.number, proposal, Outcome.COMPLETED if is_full else Outcome.PRUNED, mean(values)))
    return merged


def first_trial(sweep: Search, setting: Proposal) -> Proposal:
    """Returns the trial that runs a new setting with the first seed."""
    return _with_seed(sweep, replace(setting, parent=setting.parent and setting.parent * count(sweep)), 0)


def next_trial(sweep: Search, last: Trial) -> Proposal:
    """Returns the trial that repeats this one with the next seed. A promotion goes on from that seed's own trial."""
    parent = None if last.proposal.parent is None else last.proposal.parent + 1
    return _with_seed(sweep, replace(last.proposal, parent=parent), (last.number + 1) % count(sweep))


def mean_curves(curves: Mapping[int, Sequence[Sequence[float]]]) -> dict[int, list[float]]:
    """Returns each setting's mean curve, as far as all of its seeds have come."""
    return {number: [mean(values) for values in zip(*own, strict=False)] for number, own in curves.items()}


def mean(values: Sequence[float]) -> float:
    """Returns the mean, without overflow, and exactly the value if all are the same."""
    if not all(map(math.isfinite, values)):
        return math.nan
    return min(max(math.fsum(value / len(values) for value in values), min(values)), max(values))


def _with_seed(sweep: Search, setting: Proposal, position: int) -> Proposal:
    point = setting.point | space.grid_point(_axes(sweep), position)
    return replace(setting, point={name: point[name] for name in sweep.searched})


def _only(names: Sequence[str], point: Point) -> Point:
    return {name: point[name] for name in names if name in point}


def _axes(sweep: Search) -> list[Axis]:
    return [axis for axis in sweep.axes if axis.name in sweep.seed_axes]
