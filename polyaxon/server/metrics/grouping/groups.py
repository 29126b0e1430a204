"""Sorts runs into groups by their params, and gives each group's figures."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from django.db.models import QuerySet

from polyaxon.lifecycle.statuses import Status
from polyaxon.query.fields import Field, Type
from polyaxon.query.grouping import GroupBy, is_within, value_key
from polyaxon.query.params import ParamType, value_of
from polyaxon.query.parsing import SortKey
from polyaxon.server.experiments.models import Experiment
from polyaxon.server.experiments.models.experiment import having
from polyaxon.server.experiments.models.params import Param
from polyaxon.server.metrics.grouping.reading import ABSENT, Among, Coded, Floats, Ints, Runs
from polyaxon.server.metrics.grouping.statistics import Statistics
from polyaxon.spec.messages import listing, nearest
from polyaxon.spec.nested import splits

SAMPLED = 200
"""How many of the newest runs are asked which params and metrics there are."""


@dataclass(frozen=True)
class Figure:
    n: int
    """The runs that it covers: those that count, and have a finite value."""
    mean: float | None = None
    std: float | None = None
    min: float | None = None
    max: float | None = None


@dataclass(frozen=True)
class Group:
    params: dict[str, Any]
    """What its runs share. A param that they lack is left out."""
    ids: Ints
    """Its runs, oldest first."""
    counted: Ints
    """Those of them that count."""
    statuses: dict[str, int]
    figures: dict[Field, Figure]


@dataclass
class Grouping:
    experiments: QuerySet[Experiment]
    by: GroupBy
    counts_all: bool = False
    """Whether a run counts although it has not succeeded."""
    among: Sequence[str] | None = None
    """The only params that grouping over others may take, such as a sweep's axes."""
    _statistics: dict[Field, Statistics] = field(default_factory=dict, init=False)

    def __len__(self) -> int:
        return int(self._labels.max(initial=-1)) + 1

    @property
    def names(self) -> list[str]:
        """The params that tell the groups apart."""
        return list(self._columns)

    def groups(self, metrics: Sequence[Field], labels: Sequence[int]) -> list[Group]:
        """Returns these groups. A metric is read only for their runs."""
        positions = np.full(len(self), ABSENT)
        positions[list(labels)] = np.arange(len(labels))
        owners = positions[self._labels]
        counts = (owners != ABSENT) & self._counts
        runs, figures = Runs(self._runs.ids[counts]), {}
        for metric in metrics:
            if metric in self._statistics:
                figures[metric] = Statistics._make(column[list(labels)] for column in self._statistics[metric])
            else:
                figures[metric] = Statistics.of(runs.metric(metric.name, metric.key), owners[counts], len(labels))
        order = np.flatnonzero(owners != ABSENT)
        order = order[np.argsort(owners[order].astype(np.min_scalar_type(len(labels))), kind="stable")]  # a radix sort
        members = np.split(order, np.flatnonzero(np.diff(owners[order])) + 1) if len(order) else []
        params = self._params_of(self._runs.ids[[places[0] for places in members]])
        return [
            Group(
                params=params[position],
                ids=self._runs.ids[places],
                counted=self._runs.ids[places[self._counts[places]]],
                statuses=self._statuses_of(places),
                figures={metric: _figure(found, position) for metric, found in figures.items()},
            )
            for position, places in enumerate(members)
        ]

    def in_order(self, sort: Sequence[SortKey] = (), *, fullest_first: bool = False) -> list[int]:
        """Returns the groups' labels, sorted by means or params, and then by all params. What has no value is last.

        With `fullest_first`, a mean of more runs comes before any mean of fewer.
        """
        keys: list[Floats | Ints] = []
        for key in sort:
            if key.field.type is Type.METRIC:
                found = self._statistics_of(key.field)
                keys += [-found.n] * fullest_first + [-found.mean if key.descending else found.mean]
            elif key.field.type is Type.PARAM and key.field.key in self._columns:
                ranks = self._columns[key.field.key][self._firsts]
                keys.append(np.where(ranks == len(self._runs.ids), np.nan, -ranks if key.descending else ranks))
        order: list[int] = np.lexsort([np.arange(len(self)), *reversed(keys)]).tolist()
        return order

    def labels_like(self, run: int) -> list[int]:
        """Returns the label of the group that a run is in, or no label."""
        labels: list[int] = self._labels[self._runs.ids == run].tolist()
        return labels

    def metric_names(self, *, of_all: bool = False) -> list[str]:
        """Returns the metrics of the newest runs, or of all, with the most common first."""
        ids = self._runs.ids
        return Runs(ids if of_all else np.union1d(ids[-SAMPLED:], ids[self._counts][-SAMPLED:])).metric_names()

    @cached_property
    def notes(self) -> list[str]:
        """Sentences on why the groups may not be those that were meant."""
        notes, count = [], len(self._runs.ids)
        for name in self.by.names if count else ():
            if not any(is_within(known, [name]) for known in self._params):
                near = nearest(name, Runs(self._runs.ids[-SAMPLED:]).param_names())
                notes.append(f"None of these runs has the param {name}{f'; did you mean {near}?' if near else '.'}")
        are_alone = self.by.is_over and not notes and len(self) == count > 2
        if unique := [name for name in self._columns if are_alone and self._is_unique(name)]:
            wider = GroupBy((*self.by.names, *unique), is_over=True)
            notes.append(f"Each run has its own {listing(unique)}, so it is alone in its group; try {wider}.")
        return notes

    @cached_property
    def _found(self) -> tuple[Runs, Coded]:
        runs, statuses = Runs.with_statuses(self.experiments.filter(having("has_metrics"), ~having("has_trials")))
        is_kept = ~np.isin(runs.ids, runs.copies())
        return Runs(runs.ids[is_kept]), statuses._replace(codes=statuses.codes[is_kept])

    @property
    def _runs(self) -> Runs:
        return self._found[0]

    @cached_property
    def _succeeded(self) -> Any:
        texts, codes = self._found[1]
        return np.array([text == Status.SUCCEEDED for text in texts], bool)[codes]

    @cached_property
    def _counts(self) -> Any:
        return self._succeeded | self.counts_all

    @cached_property
    def _params(self) -> dict[str, Coded]:
        """The params that may tell groups apart, and those that are grouped over. Maps give way to what they hold."""
        found = self._runs.params(None if self.by.is_over else self.by.names)
        if not self.by.is_over:  # a map has no text, or no entry at all where its members were logged by dotted names
            for name in (name for name in self.by.names if name not in found or "" in found[name].texts):
                found |= self._runs.params(within=name)
        maps = {head for name in found for head, _ in splits(name)}
        return {name: one for name, one in found.items() if name not in maps or any(one.texts)}

    @cached_property
    def _columns(self) -> dict[str, Ints]:
        """For each param that tells groups apart, the rank of each run's value. A run that lacks it ranks last."""
        wanted = self.among if self.by.is_over else self.by.names
        names = sorted(self._params)
        if wanted is not None:
            names = list(dict.fromkeys(name for one in wanted for name in names if is_within(name, [one])))
        if not self.by.is_over:
            return {name: _ranks(self._params[name]) for name in names}
        columns = {name: _ranks(self._params[name]) for name in names if not self.by.covers(name)}
        return {name: ranks for name, ranks in columns.items() if self._varies(ranks)}

    @cached_property
    def _labels(self) -> Ints:
        """Each run's group. Groups are numbered in the order of their params."""
        labels, bound = np.zeros(len(self._runs.ids), np.int64), 1
        for ranks in self._columns.values():
            size = int(ranks.max()) + 1
            if bound * size > 2**62:
                labels, bound = _dense(labels), len(labels)
            labels, bound = labels * size + ranks, bound * size
        return _dense(labels) if len(labels) else labels

    @cached_property
    def _firsts(self) -> Ints:
        return np.unique(self._labels, return_index=True)[1]

    def _varies(self, ranks: Ints) -> bool:
        """A run that has not succeeded may not have come to log the param, and still belongs with its other seeds."""
        telling = ranks[self._succeeded | (ranks < len(ranks))]
        return bool(len(telling) and telling.min() < telling.max())

    def _is_unique(self, name: str) -> bool:
        return len(np.unique(self._columns[name])) == len(self._runs.ids)

    def _statistics_of(self, metric: Field) -> Statistics:
        if metric not in self._statistics:
            values = Runs(self._runs.ids[self._counts]).metric(metric.name, metric.key)
            self._statistics[metric] = Statistics.of(values, self._labels[self._counts], len(self))
        return self._statistics[metric]

    def _statuses_of(self, places: Ints) -> dict[str, int]:
        texts, codes = self._found[1]
        counted = dict(zip(texts, np.bincount(codes[places], minlength=len(texts)).tolist(), strict=True))
        return {status.value: counted[status] for status in Status if counted.get(status)}

    def _params_of(self, ids: Ints) -> list[dict[str, Any]]:
        rows = Param.objects.filter(Among(ids), name__in=self.names).exclude(type=ParamType.MAP)
        found = rows.values_list("experiment", "name", "type", "text", "rest")
        values = {(pk, name): value_of(kind, text + rest) for pk, name, kind, text, rest in found}
        return [{name: values[pk, name] for name in self.names if (pk, name) in values} for pk in ids.tolist()]


def _ranks(param: Coded) -> Ints:
    """Ranks numbers by size and before texts. The spellings of one value share a rank."""
    used = np.flatnonzero(np.bincount(param.codes + 1)[1:])
    keys: list[Hashable] = [value_key(param.texts[code]) for code in used.tolist()]
    distinct: set[Any] = set(keys)
    texts = {key for key in distinct if isinstance(key, str)}
    places = {key: place for place, key in enumerate([*sorted(distinct - texts), *sorted(texts)])}
    ranks = np.full(len(param.texts) + 1, len(param.codes))
    ranks[used] = [places[key] for key in keys]
    return ranks[param.codes]


def _dense(numbers: Ints) -> Ints:
    """Numbers the distinct values from 0, in their order."""
    if numbers.max() > 4 * len(numbers):
        return np.unique(numbers, return_inverse=True)[1]
    dense: Ints = (np.cumsum(np.bincount(numbers) > 0) - 1)[numbers]
    return dense


def _figure(found: Statistics, position: int) -> Figure:
    n, *figures = (column[position].item() for column in found)
    return Figure(n, *(None if figure != figure else figure for figure in figures))
