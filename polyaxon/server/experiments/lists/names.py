"""Finds the names of all params and metrics that some projects' runs have."""

from collections.abc import Sequence
from typing import NamedTuple

from django.db import connection
from django.db.models import Model

from polyaxon.query.params import ParamType
from polyaxon.server.experiments.models import Experiment, Param
from polyaxon.server.metrics.models import Summary

MAX_NAMES = 100_000
"""The most params, and the most metrics."""

# It hops along an index from each name to the next, and then looks for the first entry of one of the projects' runs.
# The ORDER BY keeps PostgreSQL on that index.
HOPPING = """
WITH RECURSIVE names(name) AS (
    SELECT MIN(name) FROM {table}
    UNION ALL
    SELECT (SELECT MIN(name) FROM {table} WHERE name > names.name) FROM names WHERE name IS NOT NULL
)
SELECT name FROM names WHERE (
    SELECT {is_column} FROM {table} entry
    WHERE entry.name = names.name AND (SELECT project_id FROM {runs} WHERE id = entry.experiment_id) IN ({projects})
    ORDER BY entry.{second_key} DESC LIMIT 1
)
LIMIT {most}
"""


class Names(NamedTuple):
    params: list[str]
    metrics: list[str]


def names_in(projects: Sequence[int]) -> Names:
    """Returns the names in order. It reads the projects' own rows, or skips those of all others if they are fewer."""
    own = Experiment.objects.filter(project__in=projects)
    if 2 * own.count() > Experiment.objects.count():
        # A map has no text, so it comes first only if the name has no other value.
        is_leaf = f"entry.type != '{ParamType.MAP}'"
        return Names(_hop(Param, "text", is_leaf, projects), _hop(Summary, "last", "TRUE", projects))
    params = Param.objects.filter(experiment__in=own).exclude(type=ParamType.MAP)
    found = (rows.values_list("name", flat=True) for rows in (params, Summary.objects.filter(experiment__in=own)))
    return Names(*(sorted(names.distinct()[:MAX_NAMES]) for names in found))


def _hop(model: type[Model], second_key: str, is_column: str, projects: Sequence[int]) -> list[str]:
    tables = {"table": model._meta.db_table, "runs": Experiment._meta.db_table}
    ids = ", ".join(str(int(pk)) for pk in projects)
    with connection.cursor() as cursor:
        cursor.execute(
            HOPPING.format(**tables, second_key=second_key, is_column=is_column, projects=ids, most=MAX_NAMES)
        )
        return sorted(name for (name,) in cursor.fetchall())
