"""Logged models, registered models and versions, in the shapes that the client reads."""

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from django.db.models import Exists, OuterRef, QuerySet, prefetch_related_objects
from django.db.models.functions import Coalesce

from polyaxon.server.integrations.mlflow.messages import Body, as_pairs, milliseconds
from polyaxon.server.registry import tags
from polyaxon.server.registry.access import Scope
from polyaxon.server.registry.models import Alias, LoggedMetric, LoggedModel, ModelVersion, RegisteredModel
from polyaxon.server.registry.registering import location_of

STATUSES = {"PENDING": "LOGGED_MODEL_PENDING", "READY": "LOGGED_MODEL_READY", "FAILED": "LOGGED_MODEL_UPLOAD_FAILED"}


def logged_models(models: Sequence[LoggedModel]) -> list[Body]:
    prefetch_related_objects(models, "params", "tags")
    metrics = _metrics([model.pk for model in models])
    return [
        {
            "info": {
                "model_id": model.pk,
                "experiment_id": model.mlflow_experiment,
                "name": model.name,
                "creation_timestamp_ms": milliseconds(model.created_at),
                "last_updated_timestamp_ms": milliseconds(model.updated_at),
                "artifact_uri": location_of(model),
                "status": STATUSES[model.status],
                "tags": _pairs(model.tags),
                **_given(model_type=model.model_type, source_run_id=model.source_run_id),
            },
            "data": {"params": _pairs(model.params), "metrics": metrics[model.pk]},
        }
        for model in models
    ]


def registered_models(scope: Scope, models: Sequence[RegisteredModel]) -> list[Body]:
    prefetch_related_objects(models, "tags")
    pks = [model.pk for model in models]
    names, aliases, latest = _names(scope, pks), defaultdict[int, list[Body]](list), defaultdict[int, list[Body]](list)
    for pk, alias, number in Alias.objects.filter(model__in=pks).values_list("model", "name", "version__number"):
        aliases[pk].append({"alias": alias, "version": str(number)})
    for version in latest_of_each_stage(ModelVersion.objects.filter(model__in=pks)).prefetch_related("tags"):
        latest[version.model_id].append(_version(version, names[version.model_id]))
    return [
        {
            "name": names[model.pk],
            "creation_timestamp": milliseconds(model.created_at),
            "last_updated_timestamp": milliseconds(model.updated_at),
            "latest_versions": latest[model.pk],
            "tags": _pairs(model.tags),
            "aliases": aliases[model.pk],
            **_given(description=model.description),
        }
        for model in models
    ]


def versions(scope: Scope, found: Sequence[ModelVersion], *, with_aliases: bool = True) -> list[Body]:
    """Returns the versions. MLflow's own searches leave their aliases out."""
    prefetch_related_objects(found, "tags", *["aliases"] * with_aliases)
    names = _names(scope, list({version.model_id for version in found}))
    return [
        _version(version, names[version.model_id])
        | ({"aliases": [alias.name for alias in version.aliases.all()]} if with_aliases else {})
        for version in found
    ]


def latest_of_each_stage(found: QuerySet[ModelVersion]) -> QuerySet[ModelVersion]:
    later = ModelVersion.objects.filter(model=OuterRef("model"), stage=OuterRef("stage"), number__gt=OuterRef("number"))
    return found.exclude(Exists(later)).defer("lineage").order_by("number")


def _version(version: ModelVersion, name: str) -> Body:
    return {
        "name": name,
        "version": str(version.number),
        "creation_timestamp": milliseconds(version.created_at),
        "last_updated_timestamp": milliseconds(version.updated_at),
        "current_stage": version.stage,
        "description": version.description,
        "source": version.source or location_of(version),
        "run_id": version.source_run_id,
        "run_link": version.run_link,
        "status": "READY",
        "tags": _pairs(version.tags),
    }


def _names(scope: Scope, pks: list[int]) -> defaultdict[int, str]:
    return defaultdict(str, RegisteredModel.objects.filter(pk__in=pks).values_list("pk", scope.shown_name()))


def _metrics(pks: list[str]) -> defaultdict[str, list[Body]]:
    found = defaultdict[str, list[Body]](list)
    points = LoggedMetric.objects.filter(owner__in=pks).order_by("key", "timestamp", "step", "pk")
    for point in points.annotate(mlflow_run_id=Coalesce("run__mlflow__run_id", "run__uuid")):
        found[point.owner_id].append(
            {
                "key": point.key,
                "value": math.nan if point.is_nan else point.value,
                "timestamp": point.timestamp,
                "step": point.step,
                "model_id": point.owner_id,
                "run_id": point.mlflow_run_id.hex,
                **_given(dataset_name=point.dataset_name, dataset_digest=point.dataset_digest),
            }
        )
    return found


def _pairs(related: Any) -> list[dict[str, str]]:
    return as_pairs(tags.as_dict(related))


def _given(**fields: Any) -> Body:
    return {name: value for name, value in fields.items() if value}
