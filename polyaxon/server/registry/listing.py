"""Loads what lists of models show, in a fixed number of queries."""

from django.db.models import Count, Max, Prefetch, Q, QuerySet, Sum

from polyaxon.server.experiments.models import Relation
from polyaxon.server.registry.models import Alias, LoggedModel, ModelVersion, RegisteredModel


def models(found: QuerySet[RegisteredModel]) -> QuerySet[RegisteredModel]:
    aliases = Prefetch("aliases", Alias.objects.select_related("version").defer("version__lineage"))
    counted = found.annotate(version_count=Count("versions"), latest_version=Max("versions__number"))
    return counted.select_related("project", "user").prefetch_related("tags", aliases)


def versions(found: QuerySet[ModelVersion]) -> QuerySet[ModelVersion]:
    return found.select_related("model__project", "user").prefetch_related("tags", "aliases")


def logged_models(found: QuerySet[LoggedModel]) -> QuerySet[LoggedModel]:
    sized = found.filter(deleted=False).annotate(size=Sum("files__blob__size", default=0))
    return sized.select_related("project")


def made_by(run: int) -> Q:
    """Returns the condition for the logged models or versions of a run, and of the runs that its script began."""
    return Q(run=run) | Q(run__parent=run, run__relation=Relation.NESTED)
