"""Creates and deletes logged models, and stores what runs say about them. Callers check the rights."""

import math
import sys
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from datetime import datetime
from typing import Any, NamedTuple

from django.db import transaction
from django.db.models import QuerySet

from polyaxon.server.accounts.models import User
from polyaxon.server.core.errors import Refused
from polyaxon.server.experiments.models import Experiment
from polyaxon.server.projects.models import Project
from polyaxon.server.registry import files, tags, validation
from polyaxon.server.registry.models import LoggedMetric, LoggedModel, ModelFile, ModelLink, new_model_id, now

MAX_PARAMS = 20_000


class Point(NamedTuple):
    model_id: str
    key: str
    value: float
    step: int
    timestamp: int
    dataset_name: str = ""
    dataset_digest: str = ""


@transaction.atomic
def create(
    user: User,
    project: Project,
    mlflow_experiment: str,
    name: str,
    *,
    run: Experiment | None = None,
    params: Mapping[str, str] | None = None,
    model_tags: Mapping[str, str] | None = None,
    model_id: str = "",
    created_at: datetime | None = None,
    **fields: Any,
) -> LoggedModel:
    """Stores a logged model. `fields` are its further columns, such as `model_type`, `status` and `updated_at`."""
    validation.check_logged_name(name)
    if len(fields.get("model_type", "")) > 500:
        raise Refused("A model's type is over the limit of 500 characters.")
    created_at = created_at or now()
    fields = {"source_run_id": run.uuid.hex if run else "", "updated_at": created_at} | fields
    model = LoggedModel.objects.create(
        pk=model_id or new_model_id(),
        user=user,
        project=project,
        mlflow_experiment=mlflow_experiment,
        name=name,
        run=run,
        created_at=created_at,
        **fields,
    )
    tags.store(model.params, params or {}, "param", MAX_PARAMS)
    tags.store(model.tags, model_tags or {})
    return model


@transaction.atomic
def delete(model: LoggedModel) -> None:
    """Removes its files, but for those that a version has. Its record stays, as in MLflow."""
    LoggedModel.objects.filter(pk=model.pk).update(deleted=True, updated_at=now())
    files.release(model.files.all())


@transaction.atomic
def release_files(models: QuerySet[LoggedModel]) -> None:
    """Removes the files of these models, but for those that a version has."""
    if LoggedModel.objects.select_for_update().filter(pk__in=models.values("pk")).values("pk"):
        files.release(ModelFile.objects.filter(logged_model__in=models.values("pk")))


def add_points(run_pk: int, points: Iterable[Point]) -> None:
    """Stores points about models that exist. A point that is sent again is stored once."""
    LoggedMetric.objects.bulk_create(
        [
            LoggedMetric(
                owner_id=point.model_id,
                run_id=run_pk,
                key=point.key,
                value=0 if math.isnan(point.value) else max(-sys.float_info.max, min(point.value, sys.float_info.max)),
                is_nan=math.isnan(point.value),
                step=point.step,
                timestamp=point.timestamp,
                dataset_name=point.dataset_name[:500],
                dataset_digest=point.dataset_digest[:36],
            )
            for point in points
        ],
        batch_size=100,
        ignore_conflicts=True,
    )


def link(run_pk: int, model_id: str, *, is_output: bool, step: int = 0) -> None:
    row = ModelLink(run_id=run_pk, model_id=model_id, is_output=is_output, step=step)
    ModelLink.objects.bulk_create([row], ignore_conflicts=True)


def links_of(runs: Collection[int] | QuerySet[Any]) -> defaultdict[int, dict[str, list[dict[str, Any]]]]:
    """Returns each run's `model_inputs` and `model_outputs` in MLflow's shapes, by one query."""
    found = defaultdict[int, dict[str, list[dict[str, Any]]]](lambda: {"model_inputs": [], "model_outputs": []})
    links = ModelLink.objects.filter(run__in=runs).order_by("pk")
    for run, model_id, is_output, step in links.values_list("run", "model_id", "is_output", "step"):
        if is_output:
            found[run]["model_outputs"].append({"model_id": model_id, "step": step})
        else:
            found[run]["model_inputs"].append({"model_id": model_id})
    return found
