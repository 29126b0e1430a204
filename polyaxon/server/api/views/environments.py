"""Serves what a run ran in, and what differs between two runs."""

from typing import Any

from django.http import Http404
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from polyaxon.server.api import inputs
from polyaxon.server.api.authentication import user_of
from polyaxon.server.artifacts import run_diff
from polyaxon.server.experiments.access import find_experiment
from polyaxon.server.experiments.environments import environments_of

CHANGES = ("added", "removed", "changed")


class EnvironmentQuery(inputs.Strict):
    attempt = serializers.IntegerField(min_value=1, required=False, help_text="Default: the last that reported any.")


class PythonSerializer(serializers.Serializer[Any]):
    version = serializers.CharField()
    executable = serializers.CharField()
    packages = serializers.DictField(child=serializers.CharField(), help_text="Each one's version, by its name.")


class MachineSerializer(serializers.Serializer[Any]):
    host = serializers.CharField()
    system = serializers.CharField()
    cpu = serializers.CharField()
    cores = serializers.IntegerField()
    memory = serializers.IntegerField(help_text="MiB.")
    gpus = serializers.CharField(help_text="All of the machine's, whichever the job was given.")
    gpu_driver = serializers.CharField()


class EnvironmentSerializer(serializers.Serializer[Any]):
    job = serializers.CharField()
    attempt = serializers.IntegerField()
    image = serializers.CharField(help_text="By digest. Empty unless it ran in a pod.")
    python = PythonSerializer(allow_null=True)
    machine = MachineSerializer(allow_null=True)


class EnvironmentsSerializer(serializers.Serializer[Any]):
    results = EnvironmentSerializer(many=True)


class DifferenceSerializer(serializers.Serializer[Any]):
    name = serializers.CharField()
    change = serializers.ChoiceField(CHANGES)
    before = serializers.JSONField(allow_null=True)
    after = serializers.JSONField(allow_null=True)


class FileDiffSerializer(serializers.Serializer[Any]):
    path = serializers.CharField()
    change = serializers.ChoiceField(CHANGES)
    patch = serializers.CharField(help_text="The hunks of a unified diff.")
    note = serializers.CharField(help_text="Why there is no patch.")


class CodeDiffSerializer(serializers.Serializer[Any]):
    count = serializers.IntegerField(help_text="How many files differ, listed or not.")
    files = FileDiffSerializer(many=True)


class RunDiffSerializer(serializers.Serializer[Any]):
    params = DifferenceSerializer(many=True)
    setup = DifferenceSerializer(many=True, help_text="The command, the replicas, the image, Python and the machine.")
    packages = DifferenceSerializer(many=True)
    code = CodeDiffSerializer()
    unknown = serializers.ListField(child=serializers.CharField(), help_text="What could not be compared.")


class Environments(APIView):
    @extend_schema(parameters=[EnvironmentQuery], responses=EnvironmentsSerializer)
    def get(self, request: Request, pk: int) -> Response:
        """Gives each replica's Python packages, image and machine."""
        attempt = inputs.validated(EnvironmentQuery, request.query_params).get("attempt")
        run = find_experiment(user_of(request), pk)
        if attempt and attempt > run.attempt:
            raise Http404(f"Experiment {pk} is at attempt {run.attempt}.")
        return Response(EnvironmentsSerializer({"results": environments_of(run, attempt)}).data)


class Diff(APIView):
    @extend_schema(responses=RunDiffSerializer)
    def get(self, request: Request, pk: int, other: int) -> Response:
        """Gives what the other run has changed from this one, in params, setup, packages and code."""
        before, after = (find_experiment(user_of(request), each) for each in (pk, other))
        return Response(RunDiffSerializer(run_diff.compare(before, after)).data)
