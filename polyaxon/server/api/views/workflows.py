"""The steps of a pipeline, and the firings of a schedule."""

from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema
from rest_framework import generics, status
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from polyaxon.server.api.authentication import user_of
from polyaxon.server.api.errors import ErrorSerializer
from polyaxon.server.api.pagination import NewestFirst
from polyaxon.server.api.workflow_serializers import FiringSerializer, StepListSerializer
from polyaxon.server.experiments.access import find_experiment
from polyaxon.server.pipelines.state import steps_as_json
from polyaxon.server.schedules.firings import fire_now
from polyaxon.server.schedules.models import Firing


class Steps(APIView):
    @extend_schema(responses=StepListSerializer)
    def get(self, request: Request, pk: int) -> Response:
        """Lists all steps of a pipeline, each after those that it needs. Any other kind has none."""
        return Response(StepListSerializer({"results": steps_as_json(find_experiment(user_of(request), pk))}).data)


class Firings(generics.ListAPIView[Firing]):
    """Lists what has become of a schedule's due times, newest first. Any other kind has none."""

    queryset = Firing.objects.none()
    serializer_class = FiringSerializer
    pagination_class = NewestFirst

    def get_queryset(self) -> QuerySet[Firing]:
        firings = find_experiment(user_of(self.request), self.kwargs["pk"]).firings.select_related("experiment")
        return firings.defer("experiment__operation", "experiment__sources", "experiment__given")

    @extend_schema(request=None, responses={202: FiringSerializer, 429: ErrorSerializer})
    def post(self, request: Request, pk: int) -> Response:
        """Fires a schedule now. The firing is `requested` until its run has been made."""
        firing = fire_now(find_experiment(user_of(request), pk), user_of(request))
        return Response(FiringSerializer(firing).data, status.HTTP_202_ACCEPTED)
