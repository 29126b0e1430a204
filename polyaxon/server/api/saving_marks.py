"""The marks by which a gang's pods tell each other how far they have saved. See `agent.outputs.gang_removals`."""

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.exceptions import PermissionDenied
from rest_framework.request import Request
from rest_framework.response import Response

from polyaxon.agent.outputs.gang_removals import MAX_REMOVALS
from polyaxon.server.api import inputs
from polyaxon.server.api.authentication import user_of
from polyaxon.server.api.job_routes import OpenToJobs
from polyaxon.server.artifacts import saving
from polyaxon.server.experiments.access import find_experiment
from polyaxon.server.experiments.models import Experiment


class MarkQuery(inputs.Strict):
    job = serializers.CharField()
    all = serializers.BooleanField(default=False, help_text="Answer with the marks of all replicas.")


class SavingMark(inputs.Strict):
    saved_until = serializers.FloatField()
    removed_at = serializers.FloatField()
    has_ended = serializers.BooleanField()
    removals = serializers.ListField(child=serializers.JSONField(), max_length=MAX_REMOVALS)


class SavingMarks(OpenToJobs):
    @extend_schema(exclude=True)
    def post(self, request: Request, pk: int) -> Response:
        """Says how far a replica has saved its outputs. Only the experiment's own jobs may."""
        holder = request.auth
        if not isinstance(holder, Experiment):
            find_experiment(user_of(request), pk)
        if not isinstance(holder, Experiment) or holder.pk != pk:
            raise PermissionDenied("Only an experiment's own jobs write its outputs.")
        query = inputs.validated(MarkQuery, request.query_params)
        saving.store_mark(holder, query["job"], inputs.validated(SavingMark, request.data))
        return Response(saving.marks_of(holder) if query["all"] else {})
