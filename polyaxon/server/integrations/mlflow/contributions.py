"""Notes what a script's first run puts into its job's experiment, so that it can be taken out again."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from typing import Any
from uuid import UUID

from django.db.models import QuerySet

from polyaxon.server.core.prepared import prepared
from polyaxon.server.integrations.mlflow.callers import Run
from polyaxon.server.integrations.mlflow.models import Contribution, FirstRun
from polyaxon.server.metrics.models import Series

Part = Contribution.Part


def note(run: Run, kind: Part, previous: Mapping[str, Any]) -> None:
    """Notes keys with what the experiment had under each. Only the first note of a key counts."""
    if run.is_guest and (new := _unnoted(run, kind, previous)):
        Contribution.objects.bulk_create(
            Contribution(first_run_id=run.id, kind=kind, key=key, previous=previous[key]) for key in new
        )


def note_metrics(run: Run, names: Collection[str]) -> None:
    if run.is_guest and (new := _unnoted(run, Part.METRIC, names)):
        counts = defaultdict[str, dict[str, int]](dict)
        earlier = Series.objects.filter(experiment=run.row.pk, attempt=run.row.attempt, name__in=new)
        for name, job, count in earlier.values_list("name", "job", "count"):
            counts[name][job] = count
        note(run, Part.METRIC, {name: counts[name] for name in new})


def of(first: FirstRun, kind: Part) -> dict[str, Any]:
    return dict(first.contributions.filter(kind=kind).order_by("-pk").values_list("key", "previous"))


def _unnoted(run: Run, kind: Part, keys: Collection[str]) -> list[str]:
    known = set(_noted(UUID(run.id), list(keys), kind=kind)) if keys else set()
    return [key for key in keys if key not in known]


@prepared
def _noted(run_id: UUID, keys: list[str], *, kind: Part) -> QuerySet[Contribution, str]:
    return Contribution.objects.filter(first_run=run_id, kind=kind, key__in=keys).values_list("key", flat=True)
