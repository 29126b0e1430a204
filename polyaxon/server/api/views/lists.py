"""Lists of experiments, as pages of JSON and as CSV."""

from collections.abc import AsyncIterator, Iterator
from typing import Any

from asgiref.sync import sync_to_async
from django.db import connection
from django.http import StreamingHttpResponse
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework.exceptions import NotFound
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.utils.urls import replace_query_param

from polyaxon.server.api import inputs
from polyaxon.server.api.authentication import user_of
from polyaxon.server.api.downloads import INERT, DownloadView
from polyaxon.server.api.pagination import NewestFirst
from polyaxon.server.api.serializers import ExperimentPageSerializer
from polyaxon.server.experiments.access import visible_experiments
from polyaxon.server.experiments.lists.columns import expanded
from polyaxon.server.experiments.lists.listing import Listing
from polyaxon.server.experiments.lists.ordering import BadCursor
from polyaxon.server.experiments.lists.spreadsheet import as_csv
from polyaxon.server.experiments.models import Experiment
from polyaxon.server.projects.access import find_project

PAGE_SCHEMA: dict[str, Any] = {
    "parameters": [inputs.ExperimentPageFilter],
    "responses": {200: ExperimentPageSerializer},
}


def page_of_experiments(request: Request, project: str | None = None) -> Response:
    wanted = inputs.validated(inputs.ExperimentPageFilter, request.query_params)
    listing = _listing(request, project, wanted)
    limit = min(wanted.get("limit", NewestFirst.page_size), NewestFirst.max_page_size)
    try:
        rows, cursor = listing.page(limit, wanted.get("cursor"))
    except BadCursor as error:
        raise NotFound(str(error)) from None
    page = {"next": cursor and replace_query_param(request.build_absolute_uri(), "cursor", cursor), "results": rows}
    columns = {"columns": list(map(".".join, expanded(listing.columns, rows)))} if listing.chosen else {}
    return Response(ExperimentPageSerializer(page | columns, context={"request": request}).data)


class Csv(DownloadView):
    @extend_schema(parameters=[inputs.ExperimentFilter], responses={(200, "text/csv"): OpenApiTypes.STR})
    def get(self, request: Request, name: str | None = None) -> StreamingHttpResponse:
        """Exports all matching experiments, up to `limit`; with every param and metric, unless there are `columns`."""
        wanted = inputs.validated(inputs.ExperimentFilter, request.query_params)
        listing = _listing(request, name, wanted)
        blocks = as_csv(listing.ids(wanted.get("limit")), listing.exported_columns)
        disposition = f'attachment; filename="{name or "experiments"}.csv"'
        headers = {"Content-Disposition": disposition, "Content-Security-Policy": INERT}
        return StreamingHttpResponse(_streamed(blocks), content_type="text/csv; charset=utf-8", headers=headers)


def _listing(request: Request, project: str | None, wanted: dict[str, Any]) -> Listing:
    user = user_of(request)
    if project:
        experiments = Experiment.objects.filter(project=find_project(user, project))
    else:
        experiments = visible_experiments(user)
    if (group := wanted.get("group")) and not experiments.filter(pk=group).exists():
        raise NotFound(f"There is no group {group}{f' in the project {project!r}' if project else ''}.")
    if wanted.get("status"):
        experiments = experiments.filter(status__in=wanted["status"])
    return Listing(
        experiments, wanted.get("query", ()), wanted.get("sort", ()), group, wanted.get("columns"), user=user
    )


async def _streamed(blocks: Iterator[bytes]) -> AsyncIterator[bytes]:
    """Yields the blocks, each made on the request's own thread because it reads the database."""

    def read() -> bytes | None:
        try:
            return next(blocks, None)
        finally:
            if not connection.in_atomic_block:
                connection.close()  # or a few slow readers would hold the whole pool

    while (block := await sync_to_async(read)()) is not None:
        yield block
