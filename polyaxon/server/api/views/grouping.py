"""Runs in groups by their params, the groups' bands, and which params mattered in a sweep."""

from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from django.http import Http404, HttpResponse, StreamingHttpResponse
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.utils.urls import replace_query_param
from rest_framework.views import APIView

from polyaxon.query.fields import Type
from polyaxon.query.grouping import GroupBy, parse_group_by
from polyaxon.query.parsing import SortKey
from polyaxon.server.api import inputs
from polyaxon.server.api.authentication import user_of
from polyaxon.server.api.downloads import DownloadView
from polyaxon.server.api.views.experiments import csv_response, listing_of
from polyaxon.server.api.views.tracking import Finite
from polyaxon.server.core.errors import Refused
from polyaxon.server.core.ids import ID
from polyaxon.server.experiments.access import find_experiment, visible_experiments
from polyaxon.server.metrics import points
from polyaxon.server.metrics.grouping import MAX_BAND_RUNS
from polyaxon.server.metrics.models import MAX_NAME_LENGTH, Summary
from polyaxon.server.sweeps.goals import metric_named
from polyaxon.server.sweeps.importance import importance
from polyaxon.server.sweeps.state import load_state

if TYPE_CHECKING:
    from polyaxon.server.metrics.grouping.table import GroupedTable

PAGE_SIZE, MAX_PAGE_SIZE = 100, 1000
MAX_IDS = 100
MAX_BANDS = 50


class GroupFilter(inputs.ExperimentFilter):
    group_by = inputs.Parsed(parse_group_by, "Params, as in `lr,optim.wd`; or `~seed` for all that vary but seed.")
    counted = serializers.ChoiceField(
        ["succeeded", "all"], default="succeeded", help_text="Which runs a figure covers."
    )

    like = serializers.IntegerField(
        min_value=1, max_value=10**18, required=False, help_text="Only the group of this run, with all of its `ids`."
    )

    def validate_sort(self, sort: list[SortKey]) -> list[SortKey]:
        if other := next((key.field for key in sort if not key.field.path), None):
            raise serializers.ValidationError(f"Groups have no {other}; sort them by a param or a metric.")
        return sort

    def validate(self, wanted: dict[str, Any]) -> dict[str, Any]:
        if not isinstance(wanted.get("group_by"), GroupBy):
            raise serializers.ValidationError({"group_by": "Name the params, as in lr,wd; or write ~seed."})
        return wanted


class GroupPageFilter(GroupFilter):
    cursor = serializers.IntegerField(min_value=0, max_value=10**9, default=0)


class FigureSerializer(serializers.Serializer[Any]):
    n = serializers.IntegerField(help_text="The runs that count and have a finite value.")
    mean = serializers.FloatField(allow_null=True)
    std = serializers.FloatField(allow_null=True, help_text="The sample standard deviation. One run has none.")
    min = serializers.FloatField(allow_null=True)
    max = serializers.FloatField(allow_null=True)


class RunGroupSerializer(serializers.Serializer[Any]):
    params = serializers.DictField(help_text="What its runs share. One that they lack is left out.")
    runs = serializers.IntegerField()
    counted = serializers.IntegerField(help_text="How many of them count.")
    statuses = serializers.DictField(child=serializers.IntegerField())
    ids = serializers.ListField(child=serializers.IntegerField(), help_text=f"Its first {MAX_IDS} runs.")
    figures = serializers.DictField(child=FigureSerializer(), help_text="By column, such as `metric.loss`.")


class RunGroupsSerializer(serializers.Serializer[Any]):
    next = serializers.URLField(allow_null=True)
    count = serializers.IntegerField(help_text="The groups on all pages.")
    params = serializers.ListField(child=serializers.CharField(), help_text="Those that tell the groups apart.")
    columns = serializers.ListField(child=serializers.CharField())
    notes = serializers.ListField(child=serializers.CharField(), help_text="Such as that no run has a named param.")
    results = RunGroupSerializer(many=True)


class BandQuery(inputs.Strict):
    ids = serializers.RegexField(
        rf"\A{ID}(,{ID}){{0,{MAX_BAND_RUNS - 1}}}\Z",
        help_text="Of the runs, with commas between them.",
        error_messages={"invalid": f"Give up to {MAX_BAND_RUNS} ids, with commas between them."},
    )
    name = serializers.ListField(child=serializers.CharField(trim_whitespace=False), min_length=1, max_length=MAX_BANDS)
    points = serializers.IntegerField(min_value=5, max_value=10_000, default=600, help_text="About so many places.")
    smoothing = Finite(min_value=0, max_value=0.99, default=0, help_text="The weight of the moving average.")
    axis = serializers.ChoiceField(["step", "relative", "time"], default="step", help_text="Times are in seconds.")
    x = serializers.CharField(
        trim_whitespace=False, max_length=MAX_NAME_LENGTH, required=False, help_text="A metric, in place of `axis`."
    )
    start = Finite(required=False, help_text="The places are spent from here on; the rest gets a tenth as many.")
    end = Finite(required=False, help_text="And up to here.")


def _column(kind: str, description: str) -> dict[str, Any]:
    return {"type": "array", "items": {"type": kind, "nullable": kind == "number"}, "description": description}


BAND = {
    "runs": {"type": "integer"},
    "lacking": {"type": "integer", "description": "The runs with no point of this metric on this axis."},
    "x": _column("number", "The places on the axis."),
    "n": _column("integer", "The runs that have a finite value there."),
    "not_finite": _column("integer", "Those that have NaN or an infinity."),
    **{name: _column("number", "Their mean.") for name in ("mean", "smoothed")},
    **{name: _column("number", "Their sample standard deviation.") for name in ("std", "smoothed_std")},
}


class ImportanceQuery(inputs.Strict):
    metric = serializers.CharField(
        trim_whitespace=False, max_length=MAX_NAME_LENGTH, required=False, help_text="Default: the objective."
    )


class ImportanceSerializer(serializers.Serializer[Any]):
    metric = serializers.CharField(allow_null=True)
    trials = serializers.IntegerField(help_text="How many were analysed.")
    params = serializers.DictField(
        child=serializers.FloatField(), help_text="Each one's share, the largest first. Empty if `notes` says why."
    )
    explained = serializers.FloatField(allow_null=True, help_text="How well the params predict it, from 0 to 1.")
    notes = serializers.ListField(child=serializers.CharField())


class Groups(APIView):
    @extend_schema(parameters=[GroupPageFilter], responses={200: RunGroupsSerializer})
    def get(self, request: Request, name: str | None = None) -> HttpResponse:
        """Groups the matching runs by params, with each metric's mean and spread."""
        wanted = inputs.validated(GroupPageFilter, request.query_params)
        table, like = _table(request, name, wanted), wanted.get("like")
        labels = table.grouping.labels_like(like) if like else table.order
        start = wanted["cursor"]
        end = start + min(wanted.get("limit", PAGE_SIZE), MAX_PAGE_SIZE)
        results = [
            {
                "params": group.params,
                "runs": len(group.ids),
                "counted": len(group.counted),
                "statuses": group.statuses,
                "ids": group.ids[: None if like else MAX_IDS].tolist(),
                "figures": {str(metric): vars(figure) for metric, figure in group.figures.items()},
            }
            for group in table.rows(labels[start:end])
        ]
        page = {
            "next": replace_query_param(request.build_absolute_uri(), "cursor", end) if end < len(labels) else None,
            "count": len(labels),
            "params": table.grouping.names,
            "columns": list(map(str, table.metrics)),
            "notes": table.grouping.notes,
        }
        return HttpResponse(points.encoded(page | {"results": results}), content_type="application/json")


class GroupsCsv(DownloadView):
    @extend_schema(parameters=[GroupFilter], responses={(200, "text/csv"): OpenApiTypes.STR})
    def get(self, request: Request, name: str | None = None) -> StreamingHttpResponse:
        """Exports all groups, up to `limit`, with each metric's mean, std, min, max and n."""
        wanted = inputs.validated(GroupFilter, request.query_params)
        table, like = _table(request, name, wanted), wanted.get("like")
        blocks = table.as_csv(table.grouping.labels_like(like) if like else table.order[: wanted.get("limit")])
        return csv_response(blocks, f"{name or 'experiments'}-grouped")


class Bands(APIView):
    @extend_schema(
        parameters=[BandQuery],
        responses={200: {"type": "object", "additionalProperties": {"type": "object", "properties": BAND}}},
    )
    def get(self, request: Request) -> HttpResponse:
        """Gives each metric's mean and spread over some runs, along their curves."""
        from polyaxon.server.metrics.charting import Viewport  # these load NumPy
        from polyaxon.server.metrics.grouping.bands import bands

        query = inputs.validated(BandQuery, request.query_params)
        ids = set(map(int, query["ids"].split(",")))
        runs = list(visible_experiments(user_of(request)).filter(pk__in=ids).only("outputs").order_by("pk"))
        if missing := ids - {run.pk for run in runs}:
            raise Http404(f"There is no experiment {min(missing)}.")
        view = Viewport(**{key: query[key] for key in ("points", "smoothing", "axis", "start", "end") if key in query})
        found = dict(bands(runs, query["name"], view, query.get("x")))
        return HttpResponse(points.encoded(found), content_type="application/json")


class ParamImportance(APIView):
    @extend_schema(parameters=[ImportanceQuery], responses={200: ImportanceSerializer})
    def get(self, request: Request, pk: int) -> Response:
        """Gives each searched param's share in how a metric varies among a group's trials."""
        group = find_experiment(user_of(request), pk)
        name = inputs.validated(ImportanceQuery, request.query_params).get("metric")
        if not group.traits.has_trials:
            raise Refused(f"Experiment {pk} is no group, so it has no trials to compare.")
        state = load_state(group)
        metric = metric_named(state.search, name) if name else state.search.objective
        is_logged = Summary.objects.filter(experiment__proposed_as__group=pk, name=name).exists
        if metric != state.search.objective and not is_logged():
            raise Refused(f"No trial of the group {pk} has logged {name!r}.")
        return Response(asdict(importance(state, metric)))


def _table(request: Request, project: str | None, wanted: dict[str, Any]) -> "GroupedTable":
    from polyaxon.server.metrics.grouping.table import GroupedTable  # it loads NumPy

    table = GroupedTable(listing_of(request, project, wanted), wanted["group_by"], wanted["counted"] == "all")
    for field in (key.field for key in wanted.get("sort", ()) if key.field.type is Type.PARAM):
        if table.grouping.names and field.key not in table.grouping.names:
            raise Refused(f"The runs are not grouped by {field.key}, so the groups cannot be sorted by it.")
    return table
