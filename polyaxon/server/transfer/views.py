"""The route that moves runs."""

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from polyaxon.server.api import inputs
from polyaxon.server.api.authentication import user_of
from polyaxon.server.transfer import moving

MAX_IDS = 1000


class MoveRequest(inputs.Strict):
    ids = serializers.ListField(
        child=serializers.IntegerField(min_value=1, max_value=10**18), min_length=1, max_length=MAX_IDS
    )
    project = serializers.CharField(max_length=64, help_text="Where they go.")


class MoveSerializer(serializers.Serializer[moving.Move]):
    project = serializers.CharField(source="project.name")
    experiments = serializers.ListField(child=serializers.IntegerField(), help_text="Those of `ids` that have moved.")
    others = serializers.ListField(
        child=serializers.IntegerField(), help_text="Their trials and nested runs, and what shares their outputs."
    )
    summary = serializers.CharField(help_text="What has moved, in words.")
    notes = serializers.ListField(child=serializers.CharField(), help_text="Sentences to show with it.")


class Moves(APIView):
    @extend_schema(request=MoveRequest, responses={200: MoveSerializer})
    def post(self, request: Request) -> Response:
        """Moves ended experiments to another project, with all that belongs to them. Either all move or none does."""
        wanted = inputs.validated(MoveRequest, request.data)
        return Response(MoveSerializer(moving.move(user_of(request), wanted["ids"], wanted["project"])).data)
