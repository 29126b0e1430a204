"""Reads the statuses, params and metrics of many runs as arrays, with a place for each run.

A join in the database costs several times as much. Here each param and each metric is one pass over an index.
"""

import json
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from django.apps import apps
from django.db import connection, transaction
from django.db.models import Aggregate, BinaryField, BooleanField, Count, Func, Max, Model, Q, QuerySet, TextField
from numpy.typing import NDArray

from polyaxon.query.columns import RESULT
from polyaxon.query.params import HEAD_LENGTH, ParamType
from polyaxon.server.experiments.lists.fields import SUMMARY_COLUMNS
from polyaxon.server.experiments.models import Experiment, Relation
from polyaxon.server.experiments.models.params import Param
from polyaxon.server.metrics.models import Summary

Ints = NDArray[np.int64]
Floats = NDArray[np.float64]

ABSENT = -1
MIN_RANGE = 1000
MIN_DENSITY = 0.1
"""The share of a range of ids from which it is quicker to read all of the range than to look each id up."""
NEARLY_ALL = 0.8
"""The share of all ids from which it is quicker to read every row than to test each against the range."""
PAIR = np.dtype([("id", ">i8"), ("value", ">f8")])


class Coded(NamedTuple):
    texts: list[str]
    codes: Ints
    """For each run, the position of its text; or ABSENT."""


class Ids(Aggregate):
    """The ids of a group of rows, with commas between them."""

    template = "group_concat(%(expressions)s)"
    output_field = TextField()

    def as_postgresql(self, compiler: Any, connection: Any, **context: Any) -> Any:
        return self.as_sql(compiler, connection, template="btrim(array_agg(%(expressions)s)::text, '{}')")


class Pairs(Aggregate):
    """PostgreSQL's ids and values of all rows, packed as PAIR."""

    template = "string_agg(int8send(%(expressions)s), '')"
    arg_joiner = ") || float8send("
    output_field = BinaryField()


class Among(Func):
    """Whether a row's run is one of many. They are one parameter, since a statement takes only so many."""

    def __init__(self, ids: Ints, column: str = "experiment") -> None:
        super().__init__(column, output_field=BooleanField())
        self.ids = json.dumps(ids.tolist())

    def as_postgresql(self, compiler: Any, connection: Any, **context: Any) -> Any:
        column, _ = compiler.compile(self.source_expressions[0])
        return f"{column} = ANY(%s::bigint[])", [f"{{{self.ids[1:-1]}}}"]

    def as_sqlite(self, compiler: Any, connection: Any, **context: Any) -> Any:
        column, _ = compiler.compile(self.source_expressions[0])
        return f"{column} IN (SELECT value FROM json_each(%s))", [self.ids]


class Runs:
    """Some runs, by their ids in rising order."""

    def __init__(self, ids: Ints) -> None:
        self.ids = ids
        self._is_dense = len(ids) > MIN_RANGE and len(ids) > MIN_DENSITY * (ids[-1] - ids[0])

    @classmethod
    def with_statuses(cls, experiments: QuerySet[Experiment]) -> tuple["Runs", Coded]:
        rows = list(experiments.order_by().values_list("status").annotate(ids=Ids("pk")))
        runs = cls(np.sort(_parsed(ids for _, ids in rows)))
        return runs, runs._coded(rows)

    def copies(self) -> Ints:
        """Returns the first MLflow runs of those among them that are trials, which hold the same results."""
        first_runs = self._of(apps.get_model("mlflow", "FirstRun"))  # that app is built on this one
        found = first_runs.filter(child__isnull=False, experiment__relation=Relation.TRIAL)
        trials, children = np.array(list(found.values_list("experiment", "child")), np.int64).reshape(-1, 2).T
        return np.asarray(children[np.isin(trials, self.ids)])

    def param_names(self) -> list[str]:
        """Returns the names of their params. A map has none of its own."""
        found = Param.objects.filter(Among(self.ids)).exclude(type=ParamType.MAP)
        return sorted(found.values_list("name", flat=True).distinct())

    def metric_names(self) -> list[str]:
        """Returns the names of their metrics, with the most common first, and among those what looks like a result."""
        logged = Summary.objects.filter(Among(self.ids)).values_list("name").annotate(runs=Count("*"))
        order = sorted((-runs, not re.search(RESULT, name, re.IGNORECASE), name) for name, runs in logged)
        return [name for *_, name in order]

    def params(self, names: Collection[str] | None = None, *, within: str = "") -> dict[str, Coded]:
        """Returns the named params that any of them has, or those within a map, or else all. A map's text is empty."""
        found = self._of(Param) if names is None else self._of(Param).filter(name__in=names)
        if within:  # a slash is the next character after a dot
            found = found.filter(name__gt=f"{within}.", name__lt=f"{within}/")
        rows, long = defaultdict(list), set()
        by_value = found.values_list("name", "text").annotate(ids=Ids("experiment"))
        for name, text, ids in _without_hashing(by_value) if names is None and self._is_dense else by_value:
            rows[name].append((text, ids))
            if len(text) == HEAD_LENGTH:
                long.add(name)
        for name in long:  # only the start of a value is in the index
            whole = self._of(Param).filter(name=name).values_list("text", "rest").annotate(ids=Ids("experiment"))
            rows[name] = [(text + rest, ids) for text, rest, ids in whole]
        coded = {name: self._coded(texts) for name, texts in rows.items()}
        return {name: one for name, one in coded.items() if (one.codes != ABSENT).any()}

    def metric(self, family: str, name: str) -> Floats:
        """Returns each run's last, lowest or highest value. It is NaN where there is no finite one."""
        column = SUMMARY_COLUMNS[family]
        found = self._of(Summary).filter(name=name, **{f"{column}__isnull": False})
        if connection.vendor == "postgresql":
            pairs = np.frombuffer(found.aggregate(pairs=Pairs("experiment", column))["pairs"] or b"", PAIR)
        else:
            pairs = np.array(list(found.values_list("experiment", column)), PAIR)
        return self._placed(pairs["id"].astype(np.int64), pairs["value"], np.nan)

    def _of(self, model: type[Model]) -> QuerySet[Any]:
        """Returns their rows, and maybe those of other runs."""
        if not self._is_dense:
            return QuerySet(model).filter(Among(self.ids))
        in_range = Q(experiment__gte=self.ids[0], experiment__lte=self.ids[-1])
        return QuerySet(model).filter(Q() if self._span_nearly_all else in_range)

    @cached_property
    def _span_nearly_all(self) -> bool:
        newest = Experiment.objects.aggregate(newest=Max("pk"))["newest"] or 0
        return bool(self.ids[-1] - self.ids[0] > NEARLY_ALL * newest)

    def _coded(self, rows: Sequence[tuple[str, str]]) -> Coded:
        codes = np.repeat(np.arange(len(rows)), [ids.count(",") + 1 for _, ids in rows])
        return Coded([text for text, _ in rows], self._placed(_parsed(ids for _, ids in rows), codes, ABSENT))

    def _placed(self, ids: Ints, values: NDArray[Any], absent: float) -> NDArray[Any]:
        """Returns each run's value, given those of the rows that `_of` gave."""
        if self._is_dense:
            first, last = self.ids[0] - 1, self.ids[-1] + 1  # these two places take what lies outside
            by_id = np.full(last - first + 1, absent)
            by_id[ids.clip(first, last) - first] = values
            return by_id[1:-1] if len(by_id) - 2 == len(self.ids) else np.asarray(by_id[self.ids - first])
        placed = np.full(len(self.ids), absent)
        placed[np.searchsorted(self.ids, ids)] = values
        return placed


def _without_hashing(grouped: QuerySet[Any]) -> list[Any]:
    """PostgreSQL would scan the table and hash two texts a row, which takes twice as long as the index's own order."""
    if connection.vendor != "postgresql":
        return list(grouped)
    with transaction.atomic(), connection.cursor() as cursor:
        cursor.execute("SET LOCAL enable_hashagg = off")
        rows = list(grouped)
        transaction.set_rollback(True)  # which ends the setting, also within an outer transaction
    return rows


def _parsed(lists: Iterable[str]) -> Ints:
    return np.fromstring(",".join(lists), np.int64, sep=",")
