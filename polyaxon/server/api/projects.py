from typing import Any

from django.conf import settings
from django.db import transaction
from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema
from rest_framework import mixins, serializers, status, viewsets
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from polyaxon.backends.registry import capabilities
from polyaxon.server.api import inputs
from polyaxon.server.api.authentication import user_of
from polyaxon.server.api.serializers import ProjectSerializer
from polyaxon.server.experiments.project_actions import delete_project, update_project
from polyaxon.server.projects.access import default_project_name, find_project, with_roles
from polyaxon.server.projects.creation import create_project, project_to_set_up
from polyaxon.server.projects.models import Project


class Projects(
    mixins.ListModelMixin, mixins.CreateModelMixin, mixins.RetrieveModelMixin, viewsets.GenericViewSet[Project]
):
    queryset = Project.objects.none()
    serializer_class = ProjectSerializer
    lookup_field = "name"
    lookup_value_regex = r"[^/\x00]+"

    def get_queryset(self) -> QuerySet[Project]:
        return with_roles(user_of(self.request)).select_related("owner")

    def get_object(self) -> Project:
        return find_project(user_of(self.request), self.kwargs["name"])

    def perform_create(self, serializer: serializers.BaseSerializer[Project]) -> None:
        serializer.instance = create_project(user_of(self.request), **serializer.validated_data)

    @extend_schema(request=inputs.ProjectChanges)
    def partial_update(self, request: Request, name: str) -> Response:
        """Changes its description, or as staff its quota, its cap on priority and what its pods are allowed."""
        user, changes = user_of(request), inputs.validated(inputs.ProjectChanges, request.data)
        with transaction.atomic():
            project = project_to_set_up(user, name) if changes.get("allow") else self.get_object()
            update_project(project, user, **changes)
        return Response(self.get_serializer(project).data)

    @extend_schema(responses={202: None, 204: None})
    def destroy(self, request: Request, name: str) -> Response:
        """204: it is gone. 202: its experiments are being torn down and deleted, and it goes after them."""
        gone = delete_project(self.get_object(), user_of(request))
        return Response(status=status.HTTP_204_NO_CONTENT if gone else status.HTTP_202_ACCEPTED)


class MeSerializer(serializers.Serializer[Any]):
    username = serializers.CharField()
    has_password = serializers.BooleanField()
    default_project = serializers.CharField()
    backend = serializers.CharField(help_text="What this server runs your submissions on.")
    namespace = serializers.CharField(allow_null=True)
    code_limit = serializers.IntegerField(help_text="The most bytes that a code snapshot may hold, unpacked.")


class Me(APIView):
    @extend_schema(responses=MeSerializer)
    def get(self, request: Request) -> Response:
        """Whose token this is."""
        user = user_of(request)
        namespace = settings.NAMESPACE if capabilities(settings.BACKEND).pods else None
        server = {"backend": settings.BACKEND, "namespace": namespace, "code_limit": settings.MAX_CODE_BYTES}
        account = {"username": user.username, "has_password": user.has_usable_password()}
        return Response({**account, "default_project": default_project_name(user), **server})
