"""Receives what runs log, and serves their metrics as histories and as curves."""

import math
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from itertools import groupby, islice
from typing import TYPE_CHECKING, Any

from django.http import Http404, HttpResponse, HttpResponseBase
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework import serializers, status
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from polyaxon.backends.base import Attempt
from polyaxon.server.api import inputs
from polyaxon.server.api.access import OpenToJobs, find_for_role
from polyaxon.server.api.authentication import user_of
from polyaxon.server.api.downloads import download
from polyaxon.server.api.serializers import ExperimentSerializer
from polyaxon.server.api.views.experiments import CREATED
from polyaxon.server.core.errors import Refused
from polyaxon.server.experiments import external
from polyaxon.server.metrics import points, reading, recording
from polyaxon.server.metrics.models import MAX_NAME_LENGTH, Series
from polyaxon.server.projects.models import Role

if TYPE_CHECKING:
    from polyaxon.server.metrics.pairing import Partners

POINTS_AT_ONCE = 50_000


def _array(items: object) -> dict[str, Any]:
    return {"type": "array", "items": items}


POINT = {
    "step": {"type": "integer"},
    "value": {"oneOf": [{"type": "number"}, {"type": "string", "enum": ["NaN", "Infinity", "-Infinity"]}]},
    "time": {"type": "string", "format": "date-time"},
    "job": {"type": "string"},
    "attempt": {"type": "integer"},
    "experiment": {"type": "integer"},
    "x": {"type": "number", "nullable": True, "description": "If `x` was asked for. Null if it has none."},
}
HISTORIES = {"type": "object", "additionalProperties": _array({"type": "object", "properties": POINT})}
LINE = {
    "experiment": {"type": "integer"},
    "attempt": {"type": "integer"},
    **{name: _array({"type": "integer"}) for name in ("first_step", "last_step", "count", "finite")},
    "time": _array({"type": "number"}),
    **{name: _array(POINT["value"]) for name in ("mean", "min", "max", "smoothed")},
    **{name: _array({"type": "number"}) | {"description": "If `x` was asked for."} for name in ("x", "min_x", "max_x")},
}
CURVE = {
    "job": {"type": "string"},
    "began": {"type": "number"},
    "last": {"type": "object", "properties": {name: POINT[name] for name in ("step", "value", "x")}},
    "not_finite": _array({"type": "string"}),
    "has_x": {"type": "boolean", "description": "If `x` was asked for: whether the run has logged that metric."},
    "unpaired": {"type": "integer", "description": "If `x` was asked for: the points left out for lack of one."},
    "lines": _array({"type": "object", "properties": LINE}),
}
CURVES = {"type": "object", "additionalProperties": _array({"type": "object", "properties": CURVE})}


class HistoryQuery(inputs.LogFilter):
    name = serializers.ListField(child=serializers.CharField(trim_whitespace=False), max_length=1000, required=False)
    points = serializers.IntegerField(
        min_value=5,
        max_value=10**9,
        required=False,
        help_text="At most so many for each replica and attempt; spikes stay.",
    )
    x = serializers.CharField(
        trim_whitespace=False,
        max_length=MAX_NAME_LENGTH,
        required=False,
        help_text="A metric, such as `epoch`. Each point gets the value that it had then.",
    )


class ReportQuery(inputs.Strict):
    job = serializers.CharField(required=False, help_text="The replica that logged this. Default: the first.")
    stream = serializers.RegexField(r"\A[\w.-]{1,64}\Z", default="", help_text="A name for the spool file.")
    offset = serializers.IntegerField(
        min_value=0,
        max_value=2**62,
        default=0,
        help_text="Of the body in that file. What was stored before is skipped.",
    )


class ExternalRunSerializer(inputs.Strict):
    name = serializers.CharField(max_length=128, allow_blank=True, default="")
    description = inputs.text(default="")
    tags = inputs.tag_list(default=list)


class Finite(serializers.FloatField):
    def to_internal_value(self, data: Any) -> float:
        if not math.isfinite(number := super().to_internal_value(data)):
            self.fail("invalid")
        return number


class CurveQuery(HistoryQuery):
    points = serializers.IntegerField(
        min_value=5, max_value=10_000, default=600, help_text="About so many stretches for each replica."
    )
    smoothing = Finite(min_value=0, max_value=0.99, default=0, help_text="The weight of the moving average.")
    axis = serializers.ChoiceField(["step", "time"], default="step", help_text="What `start` and `end` measure.")
    start = Finite(required=False, help_text="The stretches are spent from here on; the rest gets a tenth as many.")
    end = Finite(required=False, help_text="And up to here. A time is in seconds since 1970.")

    def validate(self, query: dict[str, Any]) -> dict[str, Any]:
        if "x" in query and query["axis"] == "time":
            raise serializers.ValidationError({"axis": "With `x`, `start` and `end` measure that metric."})
        return query


class Metrics(APIView):
    @extend_schema(parameters=[HistoryQuery], responses={200: HISTORIES})
    def get(self, request: Request, pk: int) -> HttpResponseBase:
        """Gives each metric's points as they were logged, by run, attempt and replica. Resumed runs come first."""
        series, query, partners = _requested_series(request, pk, HistoryQuery)
        most = query.get("points")
        found = [partners.history(one, most) for one in series] if partners else reading.histories(series, most)
        if sum(points.count(history.packed) for history in found) <= POINTS_AT_ONCE:
            return HttpResponse(b"".join(_as_json(found)), content_type="application/json")
        return download(_as_json(found), "application/json", f"experiment-{pk}-metrics.json", inline=True)


class Reports(OpenToJobs):
    @extend_schema(
        parameters=[ReportQuery], request={"application/x-ndjson": OpenApiTypes.BINARY}, responses={204: None}
    )
    def post(self, request: Request, pk: int) -> Response:
        """Stores metrics, params and tags: one JSON object a line. A job may write to its own experiment only."""
        experiment = self.experiment(pk, Role.MEMBER)
        if experiment.pk != pk:
            raise Http404(f"There is no experiment {pk}.")
        query, names = inputs.validated(ReportQuery, request.query_params), [r.name for r in experiment.plan.replicas]
        if not names:
            raise Refused(f"A {experiment.traits.noun} logs nothing itself; log to one of its runs.")
        if (job := query.get("job", names[0])) not in names:
            raise Refused(f"Experiment {pk} has no job {job!r}.")
        lines = request._request.read()
        recording.receive(Attempt(pk, experiment.attempt), job, lines, query["stream"], query["offset"])
        return Response(status=status.HTTP_204_NO_CONTENT)


class ExternalRuns(APIView):
    @extend_schema(request=ExternalRunSerializer, parameters=[inputs.IDEMPOTENCY_KEY], responses=CREATED)
    def post(self, request: Request, name: str) -> Response:
        """Opens the record of a run that was started outside the platform."""
        described: dict[str, Any] = inputs.validated(ExternalRunSerializer, request.data)
        key = inputs.idempotency_key(request.headers.get("Idempotency-Key", ""))
        run = external.begin(user_of(request), name, **described, idempotency_key=key)
        return Response(ExperimentSerializer(run, context={"request": request}).data, status.HTTP_201_CREATED)


class Curves(APIView):
    @extend_schema(parameters=[CurveQuery], responses={200: CURVES})
    def get(self, request: Request, pk: int) -> HttpResponse:
        """Gives each metric's lines by replica, with the true mean, range and smoothed value of each stretch."""
        from polyaxon.server.metrics import against, charting  # they load NumPy

        series, query, partners = _requested_series(request, pk, CurveQuery)
        keys = ("points", "smoothing", "axis", "start", "end")
        view = charting.Viewport(**{key: query[key] for key in keys if key in query})
        charts = against.charts(series, view, partners) if partners else charting.charts(series, view)
        # Encoded one by one, since numbers as objects take several times the memory.
        members = b",".join(points.encoded(name) + b":" + points.encoded(curves) for name, curves in charts)
        return HttpResponse(b"{" + members + b"}", content_type="application/json")


def _requested_series(
    request: Request, pk: int, form: type[HistoryQuery]
) -> tuple[Iterable[Series], dict[str, Any], "Partners | None"]:
    """Returns the series, the query, and the series of its x metric if it names one."""
    if not (experiment := find_for_role(user_of(request), Role.VIEWER, ("outputs",), pk)):
        raise Http404(f"There is no experiment {pk}.")
    query, partners = inputs.validated(form, request.query_params), None
    if "x" in query:
        from polyaxon.server.metrics.pairing import Partners  # it loads NumPy

        partners = Partners(experiment.outputs_id, experiment.pk, query["x"])
    columns = {"job": "job", "attempt": "source_attempt"}
    names, filters = query.get("name"), {column: query[key] for key, column in columns.items() if key in query}
    if names and not filters:  # as charts ask
        return reading.series_named(experiment.outputs_id, experiment.pk, names), query, partners
    series = reading.series_of(experiment.outputs_id, experiment.pk).filter(**filters)
    return series.filter(name__in=names) if names else series, query, partners


def _as_json(histories: list[reading.History]) -> Iterator[bytes]:
    """Yields the histories as JSON, a block at a time: a million points as objects would take a gigabyte."""
    yield b"{"
    for number, (name, parts) in enumerate(groupby(histories, lambda history: history.series.name)):
        yield b"," * bool(number) + points.encoded(name) + b":["
        for position, block in enumerate(block for history in parts for block in _blocks(history)):
            yield b"," * bool(position) + block
        yield b"]"
    yield b"}"


def _blocks(history: reading.History) -> Iterator[bytes]:
    """Yields a history's points as JSON. What they share is encoded once, and put before each closing brace."""
    series, rest, moment = history.series, history.points, datetime.fromtimestamp
    shared = points.encoded({"job": series.job, **series.source})
    xs = iter(history.xs or ())
    while block := [
        {"step": step, "value": value, "time": moment(time, UTC)}
        for step, value, time in islice(rest, POINTS_AT_ONCE // 10)
    ]:
        for point, x in zip(block, xs, strict=False):
            point["x"] = None if math.isnan(x) else x
        yield points.encoded(block)[1:-1].replace(b"}", b"," + shared[1:])
