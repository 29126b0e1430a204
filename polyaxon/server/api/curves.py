"""Metrics as a chart draws them."""

import math
from typing import Any

from django.http import Http404, HttpResponse
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.views import APIView

from polyaxon.server.api import inputs
from polyaxon.server.api.authentication import user_of
from polyaxon.server.api.lookups import reachable
from polyaxon.server.api.tracking import POINT, HistoryQuery, series_asked_for
from polyaxon.server.metrics import points
from polyaxon.server.projects.models import Role


def _array(items: object) -> dict[str, Any]:
    return {"type": "array", "items": items}


LINE = {
    "experiment": {"type": "integer"},
    "attempt": {"type": "integer"},
    **{name: _array({"type": "integer"}) for name in ("first_step", "last_step", "count", "finite")},
    "time": _array({"type": "number"}),
    **{name: _array(POINT["value"]) for name in ("mean", "min", "max", "smoothed")},
}
CURVE = {
    "job": {"type": "string"},
    "began": {"type": "number"},
    "last": {"type": "object", "properties": {"step": POINT["step"], "value": POINT["value"]}},
    "not_finite": _array({"type": "string"}),
    "lines": _array({"type": "object", "properties": LINE}),
}
CURVES = {"type": "object", "additionalProperties": _array({"type": "object", "properties": CURVE})}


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


class Curves(APIView):
    @extend_schema(parameters=[CurveQuery], responses={200: CURVES})
    def get(self, request: Request, pk: int) -> HttpResponse:
        """Each metric's lines by replica, with the true mean, the range and the smoothed value of each stretch."""
        from polyaxon.server.metrics import charting  # it loads NumPy
        from polyaxon.server.metrics.stretches import View

        if not (experiment := reachable(user_of(request), Role.VIEWER, ("outputs",), pk)):
            raise Http404(f"There is no experiment {pk}.")
        query = inputs.validated(CurveQuery, request.query_params)
        view = View(**{key: query[key] for key in ("points", "smoothing", "axis", "start", "end") if key in query})
        charts = charting.charts(series_asked_for(experiment, query), view)
        # Encoded one by one, since numbers as objects take several times the memory.
        members = b",".join(points.encoded(name) + b":" + points.encoded(curves) for name, curves in charts)
        return HttpResponse(b"{" + members + b"}", content_type="application/json")
