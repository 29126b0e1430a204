"""Reads the params and metrics that a list shows, and no others."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from polyaxon.query.fields import Field
from polyaxon.query.params import ParamType, value_of
from polyaxon.server.accounts.models import User
from polyaxon.server.experiments.lists import fields
from polyaxon.server.experiments.lists.sql import JsonAt
from polyaxon.server.experiments.models import Experiment, Param
from polyaxon.server.metrics.models import Summary
from polyaxon.spec import nested

SHOWN = (
    *("project__name", "user__username", "kind", "name", "description", "parent", "origin", "backend", "status"),
    *("reason", "message", "culprit", "desired_state", "attempt", "priority", "commit", "dirty", "image", "tags"),
    *("param_conflicts", "archived", "total_resources", "created_at", "started_at", "finished_at"),
    *("seconds_run", "counting_since", "relation"),
)
INDEXED = ("name", "is_nested", "type", "text", "rest")
EVERYTHING = (Field("params"), Field("metric"))


@dataclass
class ListRow:
    experiment: Experiment
    """The experiment, with only the fields in SHOWN and `bookmarked` loaded."""
    values: dict[str, dict[str, Any]] = field(default_factory=dict)
    """Its params and metrics, by family and name. Those that it lacks are left out."""


def load(ids: Sequence[int], columns: Sequence[Field], user: User | None = None) -> list[ListRow]:
    """Returns the rows in the order of the ids, without those that have been deleted."""
    whole = {column.name for column in columns if not column.path}
    documents = {family: name for family, name in (("params", "params"), ("metric", "metrics")) if family in whole}
    experiments = Experiment.objects.filter(pk__in=ids).select_related("project", "user")
    experiments = experiments.only(*SHOWN, *documents.values()).annotate(bookmarked=fields.bookmarked_by(user))
    rows = {}
    for experiment in experiments:
        values: dict[str, dict[str, Any]] = {column.name: {} for column in columns}
        values |= {family: getattr(experiment, name) for family, name in documents.items()}
        rows[experiment.pk] = ListRow(experiment, values)
    _add_params(rows, [column for column in columns if column.name == "params" and column.path])
    _add_summaries(rows, [column for column in columns if column.name not in ("params", *documents)])
    return [rows[pk] for pk in ids if pk in rows]


def expanded(columns: Sequence[Field], rows: Iterable[ListRow]) -> list[tuple[str, str]]:
    """Returns each column's family and name, with a whole family expanded to the names that the rows have."""
    names: dict[str, set[str]] = {column.name: set() for column in columns if not column.path}
    for row in rows if names else ():
        for family, found in names.items():
            found.update(row.values[family])
    spelt = ((column.name, name) for column in columns for name in _names(column, names))
    return list(dict.fromkeys(spelt))


def _names(column: Field, names: dict[str, set[str]]) -> list[str]:
    return [column.key] if column.path else sorted(names[column.name])


def _add_params(rows: dict[int, ListRow], columns: list[Field]) -> None:
    """Adds params from their index, which the sort reads too. It holds no map as a whole."""
    if not columns:
        return
    names = {column.key for column in columns}
    may_be_nested = {column.key for column in columns if len(column.path) > 1}
    maps = set()
    entries = Param.objects.filter(experiment__in=rows, name__in=names).exclude(type=ParamType.NULL)
    for pk, name, is_nested, kind, text, rest in entries.values_list("experiment", *INDEXED):
        if is_nested and name not in may_be_nested:
            continue
        if kind == ParamType.MAP:
            maps.add((pk, name))
        else:
            rows[pk].values["params"][name] = value_of(kind, text + rest)
    documents = dict(Experiment.objects.filter(pk__in={pk for pk, _ in maps}).values_list("pk", "params"))
    for pk, name in maps:
        if keys := nested.keys_of(documents.get(pk), name):
            rows[pk].values["params"][name] = nested.value_at(documents[pk], keys)


def _add_summaries(rows: dict[int, ListRow], columns: list[Field]) -> None:
    if not columns:
        return
    summaries, wanted = Summary.objects.filter(experiment__in=rows), {(column.name, column.path) for column in columns}
    if all(column.path for column in columns):
        summaries = summaries.filter(name__in={column.key for column in columns})
    not_finite = set()
    for pk, name, *values in summaries.values_list("experiment", "name", *fields.SUMMARY_COLUMNS.values()):
        for family, value in zip(fields.SUMMARY_COLUMNS, values, strict=True):
            if (family, (name,)) not in wanted and (family, ()) not in wanted:
                continue
            if value is not None:
                rows[pk].values[family][name] = value
            elif family == "metric":
                not_finite.add((pk, name))
    _add_not_finite(rows, not_finite)


def _add_not_finite(rows: dict[int, ListRow], wanted: set[tuple[int, str]]) -> None:
    """Adds the values that are NaN or infinite from the experiment's own row, since a summary holds only null."""
    names = sorted({name for _, name in wanted})
    experiments = Experiment.objects.filter(pk__in={pk for pk, _ in wanted})
    for pk, *words in experiments.values_list("pk", *(JsonAt("metrics", "text", [name]) for name in names)):
        rows[pk].values["metric"] |= {name: word for name, word in zip(names, words, strict=True) if word}
