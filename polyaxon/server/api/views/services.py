"""The addresses of notebooks, TensorBoards and services, and links into them. `services.proxy` serves their pages."""

from datetime import datetime
from typing import Any

from django.conf import settings
from django.db.models import QuerySet
from django.http import Http404
from drf_spectacular.utils import extend_schema, extend_schema_view
from rest_framework import generics, serializers, status
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from polyaxon.backends.base import Unavailable
from polyaxon.lifecycle.statuses import Status
from polyaxon.server.api.access import OpenToJobs
from polyaxon.server.api.authentication import user_of
from polyaxon.server.api.pagination import OldestFirst
from polyaxon.server.core.errors import Conflict
from polyaxon.server.experiments.models import Experiment
from polyaxon.server.services import access, isolation, tensorboards
from polyaxon.server.services.access import find_service
from polyaxon.server.services.endpoint import Endpoint
from polyaxon.server.services.errors import next_step
from polyaxon.server.services.idle_culler import idle_timeout, last_use


class AppSerializer(serializers.Serializer[Any]):
    url = serializers.CharField(help_text="It takes an API token, or the cookie that a link sets.")
    ready = serializers.BooleanField(help_text="Whether it answers now.")
    message = serializers.CharField(allow_blank=True, help_text="Why it is not ready.")
    used_at = serializers.DateTimeField(allow_null=True)
    idle_timeout = serializers.FloatField(help_text="In seconds; 0 is never.")


class LinkSerializer(serializers.Serializer[Any]):
    link = serializers.CharField(help_text="It signs in the first browser that opens it.")
    expires_at = serializers.DateTimeField()


class ShownRunSerializer(serializers.Serializer[Experiment]):
    id = serializers.IntegerField()
    folder = serializers.SerializerMethodField(help_text="What TensorBoard calls it.")
    settled_at = serializers.SerializerMethodField(help_text="Since when its outputs rest; null while they may change.")

    def get_folder(self, run: Experiment) -> str:
        return tensorboards.folder_of(run)

    def get_settled_at(self, run: Any) -> datetime | None:
        return None if run.is_written else run.last_end


class Service(APIView):
    @extend_schema(responses={200: AppSerializer})
    def get(self, request: Request, pk: int) -> Response:
        """Shows where a notebook, a TensorBoard or a service is, and whether it answers. Asking is not using it."""
        service = find_service(user_of(request), pk)
        url, why = f"{_origin(request, service)}{service.spec.service.base_path}/", _why_not_ready(service)
        use = {"used_at": last_use(service), "idle_timeout": idle_timeout(service)}
        return Response(AppSerializer({"url": url, "ready": not why, "message": why, **use}).data)


class Link(APIView):
    @extend_schema(request=None, responses={201: LinkSerializer})
    def post(self, request: Request, pk: int) -> Response:
        """Creates a link into a notebook, a TensorBoard or a service, which works once and for five minutes."""
        service = find_service(user_of(request), pk)
        if service.is_final:
            advice, command = next_step(service)
            raise Conflict(f"Experiment {pk} has ended: {service.message}. {advice} `{command}`")
        entrance = _origin(request, service) + isolation.ENTRANCE
        ticket, expires_at = access.create_link(user_of(request), service)
        link = LinkSerializer({"link": f"{entrance}?ticket={ticket}", "expires_at": expires_at})
        return Response(link.data, status.HTTP_201_CREATED, headers={"Cache-Control": "no-store"})


@extend_schema_view(get=extend_schema(description="The runs that a TensorBoard shows. A group stands for its trials."))
class ShownRuns(OpenToJobs, generics.ListAPIView[Experiment]):
    queryset = Experiment.objects.none()
    serializer_class = ShownRunSerializer
    pagination_class = OldestFirst

    def get_queryset(self) -> QuerySet[Experiment]:
        pk, own = self.kwargs["pk"], self.request.auth
        service = own if isinstance(own, Experiment) else find_service(user_of(self.request), pk)
        if service.pk != pk or not service.traits.views_runs:
            raise Http404(f"There is no TensorBoard {pk}.")
        if service is own:
            tensorboards.stop_if_access_lost(service)
        return tensorboards.shown_by(service)


def _origin(request: Request, service: Experiment) -> str:
    if not settings.APP_DOMAIN:
        raise Conflict(f"A {service.kind} needs a host name of its own: set POLYAXON_APP_DOMAIN on the server.")
    return isolation.origin_of(service.pk, str(request.scheme), request.get_host())


def _why_not_ready(service: Experiment) -> str:
    from polyaxon.server.services import probes  # it loads aiohttp

    try:
        return probes.silence(Endpoint.of(service)) if service.status == Status.RUNNING else f"It is {service.status}."
    except Unavailable:
        return "The server cannot reach its backend."
