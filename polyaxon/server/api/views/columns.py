"""Serves the names that a list's columns can be chosen from."""

from typing import Any

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from polyaxon.query.columns import as_written, column_named
from polyaxon.server.api.authentication import user_of
from polyaxon.server.experiments.lists.names import names_in
from polyaxon.server.projects.access import find_project, visible_projects


class ColumnsSerializer(serializers.Serializer[Any]):
    params = serializers.DictField(child=serializers.CharField(), help_text="By dotted name, as a query spells it.")
    metrics = serializers.DictField(
        child=serializers.CharField(), help_text="The same. `min.` or `max.` may take the place of `metric.`."
    )


class Columns(APIView):
    @extend_schema(responses=ColumnsSerializer)
    def get(self, request: Request, name: str | None = None) -> Response:
        """Names every param and metric of the experiments, trials and archived ones among them."""
        user = user_of(request)
        projects = [find_project(user, name).pk] if name else list(visible_projects(user).values_list("pk", flat=True))
        names = names_in(projects)
        return Response({"params": _spelt("params", names.params), "metrics": _spelt("metric", names.metrics)})


def _spelt(family: str, names: list[str]) -> dict[str, str]:
    return {name: as_written(column_named(family, name)) for name in names}
