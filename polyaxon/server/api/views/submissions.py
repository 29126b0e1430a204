import json
from itertools import accumulate
from typing import Any

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from polyaxon.formats import reader
from polyaxon.formats.summary import summarise
from polyaxon.server.api import inputs
from polyaxon.server.api.authentication import user_of
from polyaxon.server.experiments import given_env
from polyaxon.server.experiments.submission import allowlist
from polyaxon.server.experiments.submission.exports import export
from polyaxon.server.experiments.submission.fit import check_fit
from polyaxon.server.experiments.submission.resolution import resolve
from polyaxon.server.experiments.submission.submit import read
from polyaxon.server.projects.creation import project_for_submission

MAX_HEADER_LENGTH = 3000
"""The longest Warning header that is sent. A proxy commonly takes 4 KiB of headers."""


class CheckSerializer(serializers.Serializer[Any]):
    kind = serializers.CharField()
    framework = serializers.CharField(allow_null=True)
    replicas = serializers.DictField(child=serializers.IntegerField(), help_text="By role.")
    total_resources = serializers.DictField(allow_null=True, help_text="As written; for a group, one trial's.")
    trials = serializers.IntegerField(allow_null=True)
    commands = serializers.ListField(child=serializers.CharField())
    steps = serializers.IntegerField(allow_null=True, help_text="How many a pipeline has.")
    graph = serializers.ListField(child=serializers.DictField(), allow_null=True, help_text="Those steps, in order.")
    schedule = serializers.DictField(allow_null=True, help_text="When it fires. The other keys are of one firing.")
    warnings = serializers.ListField(child=serializers.CharField())


class Check(APIView):
    @extend_schema(request=inputs.SubmissionSerializer, responses={200: CheckSerializer})
    def post(self, request: Request) -> Response:
        """Checks a submission's files, as `polyaxon check --json` does. It looks at no project, and stores nothing."""
        given = inputs.as_submission(inputs.validated(inputs.SubmissionSerializer, request.data))
        return Response(summarise(reader.read(given.sources, given.params, given.env, given.files)))


class DryRun(APIView):
    @extend_schema(request=inputs.DryRunSerializer, responses={200: dict})
    def post(self, request: Request, name: str) -> Response:
        """Renders a submission's Kubernetes objects, as a v1 List with no secret in it. Nothing is stored."""
        body = inputs.validated(inputs.DryRunSerializer, request.data)
        code_size, has_to_fit = body.pop("code_size"), body.pop("check_fit")
        user = user_of(request)
        draft = resolve(read(project_for_submission(user, name), user, inputs.as_submission(body)), as_pods=True)
        objects = export(draft, draft.code.size if draft.code else code_size)
        if has_to_fit:
            check_fit(draft)
        warnings = [f"a submission on Kubernetes would be refused: {why}" for why in allowlist.refusals(draft)]
        if secret := ", ".join(sorted(given_env.secrets_of(draft))):
            warnings.append(f"{secret}: what looks secret is left out; the pods read it from a Secret that you supply")
        return Response(objects, headers=as_headers(warnings))


def as_headers(warnings: list[str]) -> dict[str, str]:
    values = list(map(_value, warnings))
    fitting = sum(length <= MAX_HEADER_LENGTH for length in accumulate(len(value) + 2 for value in values))
    if fitting < len(values):
        values[fitting:] = [_value(f"{len(values) - fitting} more did not fit here; a submission lists them all")]
    return {"Warning": ", ".join(values)} if values else {}


def _value(text: str) -> str:
    return f"299 - {json.dumps(text)}"
