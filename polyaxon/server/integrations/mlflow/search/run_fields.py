"""The values by which MLflow filters and orders a run, as expressions that give what `reading` shows."""

from typing import Any

from django.db.models import QuerySet, TextField, Value
from django.db.models.functions import Cast, Concat, Replace

from polyaxon.query.params import ParamType
from polyaxon.server.experiments.lists.sql import JsonAt
from polyaxon.server.integrations.mlflow import reading, runs
from polyaxon.server.integrations.mlflow.models import Record

HEX_ID = Replace(Cast(runs.RUN_ID, TextField()), Value("-"), output_field=TextField())
TEXTS: dict[str, Any] = {
    "run_id": HEX_ID,
    "run_name": runs.NAME,
    "user_id": runs.USER_ID,
    "status": runs.STATUS,
    "artifact_uri": Concat(Value(reading.artifact_uri("")), HEX_ID, output_field=TextField()),
}
TIMES: dict[str, Any] = {"start_time": runs.START_TIME, "end_time": runs.END_TIME}
LEAVES = [kind for kind in ParamType if kind is not ParamType.MAP]


def respelt(key: str) -> QuerySet[Record]:
    """Returns the few records that spell this param otherwise than the index, such as `1` for a given 1.0."""
    records = Record.objects.exclude(params={}).alias(text=JsonAt("params", "text", [key]))
    return records.filter(text__isnull=False)


def spelling_of(key: str) -> JsonAt:
    """Returns a run's own spelling of the param, which is null unless its record has one."""
    return JsonAt("mlflow__params", "text", [key])
