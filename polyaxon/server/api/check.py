from typing import Any

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from polyaxon.formats.reader import read, summarise
from polyaxon.server.api import inputs


class CheckSerializer(serializers.Serializer[Any]):
    kind = serializers.CharField()
    framework = serializers.CharField(allow_null=True)
    replicas = serializers.DictField(child=serializers.IntegerField(), help_text="By role.")
    total_resources = serializers.DictField(allow_null=True, help_text="As written; for a group, one trial's.")
    trials = serializers.IntegerField(allow_null=True)
    commands = serializers.ListField(child=serializers.CharField())
    warnings = serializers.ListField(child=serializers.CharField())


class Check(APIView):
    @extend_schema(request=inputs.SubmissionSerializer, responses={200: CheckSerializer})
    def post(self, request: Request) -> Response:
        """What `polyaxon check --json` says of a submission's files. It looks at no project, and stores nothing."""
        given = inputs.as_submission(inputs.validated(inputs.SubmissionSerializer, request.data))
        return Response(summarise(read(given.sources, given.params, given.env, given.files)))
