"""Keeps the index of params. Whatever stores `Experiment.params` calls it in the same transaction."""

from collections.abc import Iterable, Mapping
from itertools import islice
from typing import Any

from django.db import connection

from polyaxon.query.params import Entry, entries
from polyaxon.server.experiments.models import Experiment
from polyaxon.server.experiments.models.params import Param

ROWS_AT_ONCE = 500
COLUMNS = ", ".join(f'"{name}"' for name in ("experiment_id", *Entry._fields))
MARKS = f"({', '.join(['%s'] * (1 + len(Entry._fields)))})"


def add(experiments: Iterable[Experiment]) -> None:
    """Indexes the params of runs that have just been stored."""
    _insert((run.pk, *entry) for run in experiments for entry in entries(run.params).values())


def update(pk: int, before: Mapping[str, Any], after: Mapping[str, Any]) -> None:
    """Writes only the entries that differ. `before` is what was stored, read with the run's row locked."""
    old, new = entries(before), entries(after)
    outdated = [name for name, entry in old.items() if new.get(name) != entry]
    for start in range(0, len(outdated), ROWS_AT_ONCE):
        Param.objects.filter(experiment=pk, name__in=outdated[start : start + ROWS_AT_ONCE]).delete()
    _insert((pk, *entry) for name, entry in new.items() if old.get(name) != entry)


def rebuild(experiment: Experiment) -> None:
    """Indexes a run's params anew, whatever they were."""
    Param.objects.filter(experiment=experiment).delete()
    add([experiment])


def _insert(rows: Iterable[tuple[Any, ...]]) -> None:
    """Writes plain SQL, since `bulk_create` spends several times as long on a row as the database does."""
    rows = iter(rows)
    while part := list(islice(rows, ROWS_AT_ONCE)):
        with connection.cursor() as cursor:
            cursor.execute(
                f"INSERT INTO {Param._meta.db_table} ({COLUMNS}) VALUES {', '.join([MARKS] * len(part))}",
                [value for row in part for value in row],
            )
