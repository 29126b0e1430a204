"""Serves a run's media by step, its tables, and its HTML and SVG in a sandbox."""

from datetime import UTC, datetime
from itertools import chain, islice
from typing import Any

from django.http import Http404, HttpResponse
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.utils.urls import replace_query_param

from polyaxon.server.api import inputs
from polyaxon.server.api.downloads import release_connection
from polyaxon.server.api.views.artifacts import PAGE, OutputsView, PathQuery, open_output
from polyaxon.server.core.errors import Refused
from polyaxon.server.media import sandbox, tables
from polyaxon.server.media.listing import Series, media_of
from polyaxon.server.media.naming import Item, MediaKind

MAX_FILES_A_STEP = 200


class MediaQuery(inputs.Strict):
    name = inputs.text(default="", help_text="Only the series of this name.")
    step = serializers.IntegerField(
        default=None, help_text="Give the files of this step, or else of the nearest earlier one. Default: the last."
    )


class MediaFilesQuery(MediaQuery):
    step = serializers.IntegerField(default=None, help_text="Only this step, or else the nearest earlier one.")
    cursor = serializers.IntegerField(min_value=0, max_value=2**31, default=0)


class TableQuery(PathQuery):
    sort = serializers.IntegerField(min_value=0, default=None, help_text="The column to sort by, counted from 0.")
    descending = serializers.BooleanField(default=False)
    offset = serializers.IntegerField(min_value=0, max_value=2**31, default=0)
    limit = serializers.IntegerField(min_value=1, max_value=PAGE, default=100)


class SandboxQuery(PathQuery):
    version = inputs.text(default="", help_text="Not read. A page changes it, so that a rewritten file is fetched.")


class MediaFileSerializer(serializers.Serializer[Any]):
    name = serializers.CharField()
    kind = serializers.CharField(help_text=", ".join(MediaKind))
    step = serializers.IntegerField(allow_null=True)
    path = serializers.CharField(help_text="In the outputs.")
    size = serializers.IntegerField()
    logged_at = serializers.DateTimeField()
    replica = serializers.CharField(allow_null=True)
    caption_path = serializers.CharField(allow_null=True, help_text="The output that holds its caption.")


class MediaSeriesSerializer(serializers.Serializer[Any]):
    name = serializers.CharField()
    kind = serializers.CharField(help_text=", ".join(MediaKind))
    steps = serializers.ListField(child=serializers.IntegerField(), help_text="Empty for a file without a step.")
    step = serializers.IntegerField(allow_null=True, help_text="The step of `files`.")
    files = MediaFileSerializer(many=True, help_text=f"At most {MAX_FILES_A_STEP}.")
    count = serializers.IntegerField(help_text="How many files that step has.")


class MediaSerializer(serializers.Serializer[Any]):
    results = MediaSeriesSerializer(many=True)
    left_out = serializers.IntegerField(help_text="How many more could be made of files that are not logged media.")


class MediaFilePageSerializer(serializers.Serializer[Any]):
    next = serializers.URLField(allow_null=True)
    results = MediaFileSerializer(many=True)


class TableColumnSerializer(serializers.Serializer[Any]):
    name = serializers.CharField(allow_blank=True)
    numeric = serializers.BooleanField()


class TableSerializer(serializers.Serializer[Any]):
    columns = TableColumnSerializer(many=True)
    rows = serializers.ListField(child=serializers.ListField(), help_text='A picture is `{"image": PATH}`.')
    count = serializers.IntegerField(help_text="How many rows were read.")
    truncated = serializers.BooleanField(help_text="It is over the limits, so only its start was read.")
    notes = serializers.ListField(child=serializers.CharField(), help_text="Its title lines, and what was left out.")


class Media(OutputsView):
    @extend_schema(parameters=[MediaQuery], responses={200: MediaSerializer})
    def get(self, request: Request, pk: int) -> Response:
        """Lists the series of media, each with its steps and the files of one of them."""
        media, query = media_of(self.readable(pk)), inputs.validated(MediaQuery, request.query_params)
        results = [_at_step(series, query["step"]) for series in media.series if query["name"] in ("", series.name)]
        return Response({"results": results, "left_out": media.left_out})


class MediaFiles(OutputsView):
    @extend_schema(parameters=[MediaFilesQuery], responses={200: MediaFilePageSerializer})
    def get(self, request: Request, pk: int) -> Response:
        """Lists the files of media, by name and step."""
        media, query = media_of(self.readable(pk)), inputs.validated(MediaFilesQuery, request.query_params)
        name, step, start = query["name"], query["step"], query["cursor"]
        chosen = [series for series in media.series if name in ("", series.name)]
        if name and not chosen:
            raise Http404(f"Experiment {pk} has no media named {name!r}.")
        files = (
            (series, item)
            for series in chosen
            for item in (chain(*series.by_step.values()) if step is None else series.at(step))
        )
        found = [_described(series, item) for series, item in islice(files, start, start + PAGE + 1)]
        next_page = replace_query_param(request.build_absolute_uri(), "cursor", start + PAGE) if found[PAGE:] else None
        return Response({"next": next_page, "results": found[:PAGE]})


class OutputTable(OutputsView):
    @extend_schema(parameters=[TableQuery], responses={200: TableSerializer})
    def get(self, request: Request, pk: int) -> Response:
        """Gives rows of a CSV or TSV file, or of a table in JSON. Numbers sort as numbers."""
        store, query = self.store(pk), inputs.validated(TableQuery, request.query_params)
        entry, content = open_output(store, query["path"])
        rows = slice(query["offset"], query["offset"] + query["limit"])
        release_connection()
        with content:
            return Response(tables.page_of(entry.path, content, entry.size, query["sort"], query["descending"], rows))


class OutputSandbox(OutputsView):
    @extend_schema(parameters=[SandboxQuery], responses={(200, "text/html"): OpenApiTypes.STR})
    def get(self, request: Request, pk: int) -> HttpResponse:
        """Shows an HTML or SVG file in a page in which it has no cookies and no network."""
        store, query = self.store(pk), inputs.validated(SandboxQuery, request.query_params)
        entry, content = open_output(store, query["path"])
        with content:
            if not sandbox.is_sandboxed(entry.path):
                raise Refused("Only .html, .htm and .svg files are shown in the sandbox.")
            if entry.size > sandbox.MAX_BYTES:
                too_large = f"This file is over the {sandbox.MAX_BYTES >> 20} MiB that are shown. Download it instead."
                return HttpResponse(sandbox.notice(entry.path, too_large), headers=sandbox.HEADERS)
            return HttpResponse(sandbox.page_of(entry.path, content.read(sandbox.MAX_BYTES)), headers=sandbox.HEADERS)


def _at_step(series: Series, step: int | None) -> dict[str, Any]:
    items = series.at(step)
    return {
        "name": series.name,
        "kind": series.kind,
        "steps": series.steps,
        "step": items[0].step if items else None,
        "files": [_described(series, item) for item in items[:MAX_FILES_A_STEP]],
        "count": len(items),
    }


def _described(series: Series, item: Item) -> dict[str, Any]:
    return {
        "name": series.name,
        "kind": series.kind,
        "step": item.step,
        "path": item.path,
        "size": item.size,
        "logged_at": datetime.fromtimestamp(min(max(item.time, 0), 2**37), UTC),
        "replica": item.replica or None,
        "caption_path": item.caption_path,
    }
