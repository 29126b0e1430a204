"""Tells what a deletion would take, without deleting anything."""

from django.http import Http404
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from polyaxon.server.api import inputs
from polyaxon.server.api.authentication import user_of
from polyaxon.server.core.ids import ID
from polyaxon.server.experiments.access import visible_experiments
from polyaxon.server.experiments.deletion_scope import DeletionScope

MAX_IDS = 1000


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
    kept_trials = serializers.IntegerField(help_text="How many trials pass to a group that resumes theirs.")
    summary = serializers.CharField(help_text="What goes, in words.")
    notes = serializers.ListField(child=serializers.CharField(), help_text="Sentences to show with it.")


class DeletionPreview(APIView):
    @extend_schema(parameters=[DeletionQuery], responses={200: DeletionSerializer})
    def get(self, request: Request) -> Response:
        """What deleting these experiments would take with it."""
        ids = inputs.validated(DeletionQuery, request.query_params)["ids"].split(",")
        if not (found := list(visible_experiments(user_of(request)).filter(pk__in=ids).values_list("pk", flat=True))):
            raise Http404(f"There is no experiment {ids[0]}.")
        return Response(DeletionSerializer(DeletionScope.of(found)).data)
