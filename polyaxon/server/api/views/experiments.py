from collections.abc import AsyncIterator, Iterator
from typing import Any

from asgiref.sync import sync_to_async
from django.db import connection
from django.db.models import QuerySet
from django.http import Http404, StreamingHttpResponse
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework import mixins, serializers, status, viewsets
from rest_framework.decorators import action
from rest_framework.exceptions import NotFound
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.serializers import BaseSerializer
from rest_framework.utils.urls import replace_query_param
from rest_framework.views import APIView

from polyaxon.server.api import inputs
from polyaxon.server.api.authentication import user_of
from polyaxon.server.api.downloads import INERT, DownloadView
from polyaxon.server.api.errors import ErrorSerializer
from polyaxon.server.api.pagination import NewestFirst, OldestFirst
from polyaxon.server.api.serializers import (
    ExperimentPageSerializer,
    ExperimentSerializer,
    HistoryEntrySerializer,
    JobSerializer,
)
from polyaxon.server.core.ids import ID
from polyaxon.server.experiments import actions
from polyaxon.server.experiments.access import find_experiment, visible_experiments
from polyaxon.server.experiments.deletion_scope import DeletionScope
from polyaxon.server.experiments.lists.columns import expanded
from polyaxon.server.experiments.lists.listing import Listing
from polyaxon.server.experiments.lists.ordering import BadCursor
from polyaxon.server.experiments.lists.spreadsheet import as_csv
from polyaxon.server.experiments.models import Experiment
from polyaxon.server.experiments.submission import reruns
from polyaxon.server.experiments.submission.submit import submit
from polyaxon.server.projects.access import find_project
from polyaxon.server.sweeps import resuming

ACCEPTED = {202: ExperimentSerializer}
CREATED = {201: ExperimentSerializer, 429: ErrorSerializer}
MAX_IDS = 1000
PAGE_SCHEMA: dict[str, Any] = {
    "parameters": [inputs.ExperimentPageFilter],
    "responses": {200: ExperimentPageSerializer},
}


class DeletionQuery(inputs.Strict):
    ids = serializers.RegexField(
        rf"\A{ID}(,{ID}){{0,{MAX_IDS - 1}}}\Z",
        help_text="Of the experiments, with commas between them.",
        error_messages={"invalid": f"Give up to {MAX_IDS:,} ids, with commas between them."},
    )


class DeletionSerializer(serializers.Serializer[DeletionScope]):
    experiments = serializers.ListField(child=serializers.IntegerField(), help_text="Those of `ids` that exist.")
    trials = serializers.ListField(child=serializers.IntegerField(), help_text="Their trials, which go with them.")
    nested_runs = serializers.ListField(child=serializers.IntegerField(), help_text="The runs that any of these began.")
    steps = serializers.ListField(child=serializers.IntegerField(), help_text="The runs of their pipelines' steps.")
    firings = serializers.ListField(child=serializers.IntegerField(), help_text="The runs that their schedules began.")
    kept_trials = serializers.IntegerField(help_text="How many trials pass to a group that resumes theirs.")
    summary = serializers.CharField(help_text="What goes, in words.")
    notes = serializers.ListField(child=serializers.CharField(), help_text="Sentences to show with it.")


class ProjectExperiments(APIView):
    @extend_schema(operation_id="projects_experiments_list", **PAGE_SCHEMA)
    def get(self, request: Request, name: str) -> Response:
        """Lists the project's experiments, newest first unless there is a `sort`."""
        return page_of_experiments(request, name)

    @extend_schema(
        request=inputs.SubmissionSerializer,
        parameters=[inputs.IDEMPOTENCY_KEY],
        responses=CREATED | {200: ExperimentSerializer},
    )
    def post(self, request: Request, name: str) -> Response:
        """Submits an experiment."""
        body = inputs.validated(inputs.SubmissionSerializer, request.data)
        submission = inputs.as_submission(body, request.headers.get("Idempotency-Key", ""))
        experiment, is_new = submit(user_of(request), name, submission)
        return _shown(request, experiment, status.HTTP_201_CREATED if is_new else status.HTTP_200_OK)


class Experiments(mixins.RetrieveModelMixin, viewsets.GenericViewSet[Experiment]):
    queryset = Experiment.objects.none()
    serializer_class = ExperimentSerializer
    lookup_value_regex = ID

    def get_object(self) -> Experiment:
        return find_experiment(user_of(self.request), self.kwargs["pk"])

    @extend_schema(operation_id="experiments_list", **PAGE_SCHEMA)
    def list(self, request: Request) -> Response:
        """Lists the experiments of all your projects."""
        return page_of_experiments(request)

    @extend_schema(request=inputs.ExperimentChanges)
    def partial_update(self, request: Request, pk: str) -> Response:
        """Changes an experiment's name, tags or priority, archives it, or changes a group's limits."""
        experiment = self.get_object()
        actions.update(experiment, user_of(request), **inputs.validated(inputs.ExperimentChanges, request.data))
        return _shown(request, experiment, status.HTTP_200_OK)

    @extend_schema(responses={202: None, 204: None})
    def destroy(self, request: Request, pk: str) -> Response:
        """Deletes an experiment with its logs and outputs. 204: it is gone. 202: it is torn down first."""
        gone = actions.delete(self.get_object(), user_of(request))
        return Response(status=status.HTTP_204_NO_CONTENT if gone else status.HTTP_202_ACCEPTED)

    @extend_schema(responses=JobSerializer(many=True))
    @action(detail=True, pagination_class=OldestFirst)
    def jobs(self, request: Request, pk: str) -> Response:
        """Lists the jobs of every attempt."""
        return self._page(self.get_object().jobs.all(), JobSerializer)

    @extend_schema(responses=HistoryEntrySerializer(many=True))
    @action(detail=True, pagination_class=OldestFirst)
    def statuses(self, request: Request, pk: str) -> Response:
        """Lists every change of status or reason, and the backend's warnings."""
        return self._page(self.get_object().history.all(), HistoryEntrySerializer)

    @extend_schema(request=inputs.StopSerializer, responses=ACCEPTED)
    @action(["post"], detail=True)
    def stop(self, request: Request, pk: str) -> Response:
        """Stops an experiment. The status becomes `stopped` once no process or pod is left."""
        experiment = self.get_object()
        actions.stop(experiment, user_of(request), **inputs.validated(inputs.StopSerializer, request.data))
        return _shown(request, experiment, status.HTTP_202_ACCEPTED)

    @extend_schema(request=None, responses=ACCEPTED)
    @action(["post"], detail=True)
    def suspend(self, request: Request, pk: str) -> Response:
        """Takes an experiment's replicas down until it is unsuspended."""
        actions.suspend(experiment := self.get_object(), user_of(request))
        return _shown(request, experiment, status.HTTP_202_ACCEPTED)

    @extend_schema(request=None, responses=ACCEPTED)
    @action(["post"], detail=True)
    def unsuspend(self, request: Request, pk: str) -> Response:
        """Starts a new attempt, with the same outputs."""
        actions.unsuspend(experiment := self.get_object(), user_of(request))
        return _shown(request, experiment, status.HTTP_202_ACCEPTED)

    @extend_schema(request=inputs.RestartSerializer, responses=CREATED)
    @action(["post"], detail=True)
    def restart(self, request: Request, pk: str) -> Response:
        """Runs it again as a new experiment, with outputs of its own."""
        options = inputs.validated(inputs.RestartSerializer, request.data)
        return _shown(request, reruns.restart(self.get_object(), user_of(request), **options), status.HTTP_201_CREATED)

    @extend_schema(request=inputs.ResumeSerializer, responses=CREATED)
    @action(["post"], detail=True)
    def resume(self, request: Request, pk: str) -> Response:
        """Runs it again as a new experiment, with the same outputs."""
        options = inputs.validated(inputs.ResumeSerializer, request.data)
        resumed = resuming.resume(self.get_object(), user_of(request), **options)
        return _shown(request, resumed, status.HTTP_201_CREATED)

    @extend_schema(request=None, responses={204: None})
    @action(["put", "delete"], detail=True)
    def bookmark(self, request: Request, pk: str) -> Response:
        """Sets or removes your own bookmark, which nobody else sees."""
        users = self.get_object().bookmarked_by
        (users.add if request.method == "PUT" else users.remove)(user_of(request))
        return Response(status=status.HTTP_204_NO_CONTENT)

    def _page(self, rows: QuerySet[Any], serializer: type[BaseSerializer[Any]]) -> Response:
        return self.get_paginated_response(serializer(self.paginate_queryset(rows), many=True).data)


class DeletionPreview(APIView):
    @extend_schema(parameters=[DeletionQuery], responses={200: DeletionSerializer})
    def get(self, request: Request) -> Response:
        """Shows what else would be deleted with these experiments, and deletes nothing."""
        ids = inputs.validated(DeletionQuery, request.query_params)["ids"].split(",")
        if not (found := list(visible_experiments(user_of(request)).filter(pk__in=ids).values_list("pk", flat=True))):
            raise Http404(f"There is no experiment {ids[0]}.")
        return Response(DeletionSerializer(DeletionScope.of(found)).data)


def page_of_experiments(request: Request, project: str | None = None) -> Response:
    wanted = inputs.validated(inputs.ExperimentPageFilter, request.query_params)
    listing = listing_of(request, project, wanted)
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
        listing = listing_of(request, name, wanted)
        blocks = as_csv(listing.ids(wanted.get("limit")), listing.exported_columns)
        return csv_response(blocks, name or "experiments")


def csv_response(blocks: Iterator[bytes], name: str) -> StreamingHttpResponse:
    headers = {"Content-Disposition": f'attachment; filename="{name}.csv"', "Content-Security-Policy": INERT}
    return StreamingHttpResponse(_streamed(blocks), content_type="text/csv; charset=utf-8", headers=headers)


def _shown(request: Request, experiment: Experiment, code: int) -> Response:
    return Response(ExperimentSerializer(experiment, context={"request": request}).data, code)


def listing_of(request: Request, project: str | None, wanted: dict[str, Any]) -> Listing:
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
