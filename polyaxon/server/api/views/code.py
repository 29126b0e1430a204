"""Code snapshots: uploaded by users, fetched by pods."""

import io

from django.http import Http404, StreamingHttpResponse
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework import status
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from polyaxon.server.api.access import OpenToJobs
from polyaxon.server.api.authentication import user_of
from polyaxon.server.api.downloads import DownloadView, download_file
from polyaxon.server.api.serializers import SnapshotSerializer
from polyaxon.server.artifacts import snapshots


class Code(APIView):
    @extend_schema(responses={200: SnapshotSerializer})
    def get(self, request: Request, digest: str) -> Response:
        """Says whether you have uploaded this snapshot already."""
        if snapshot := snapshots.offer(user_of(request), digest):
            return Response(SnapshotSerializer(snapshot).data)
        raise Http404("There is no such snapshot.")

    @extend_schema(request={"application/gzip": OpenApiTypes.BINARY}, responses={201: SnapshotSerializer})
    def put(self, request: Request, digest: str) -> Response:
        """Uploads a .tar.gz archive under its SHA-256."""
        snapshot = snapshots.receive(user_of(request), digest, request.stream or io.BytesIO())
        return Response(SnapshotSerializer(snapshot).data, status.HTTP_201_CREATED)


class ExperimentCode(OpenToJobs, DownloadView):
    @extend_schema(responses={(200, "application/gzip"): OpenApiTypes.BINARY})
    def get(self, request: Request, pk: int) -> StreamingHttpResponse:
        """Downloads the code that the experiment runs. Its own jobs may ask too."""
        experiment = self.experiment(pk)
        if experiment.pk != pk or not (code := experiment.code):
            raise Http404(f"There is no code for experiment {pk}.")
        return download_file(code.open(), code.size, "application/gzip", f"experiment-{pk}.tar.gz")
