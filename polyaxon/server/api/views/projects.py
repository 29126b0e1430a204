from typing import Any

from django.conf import settings
from django.db import transaction
from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema
from rest_framework import generics, mixins, serializers, status, viewsets
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from polyaxon.backends.registry import capabilities
from polyaxon.server.accounts.usernames import username_in
from polyaxon.server.api import inputs
from polyaxon.server.api.authentication import user_of
from polyaxon.server.api.pagination import OldestFirst
from polyaxon.server.api.serializers import ProjectSerializer
from polyaxon.server.audit.models import Event
from polyaxon.server.experiments.project_actions import delete_project, update_project
from polyaxon.server.projects.access import default_project_name, find_project, with_roles
from polyaxon.server.projects.creation import create_project, project_to_set_up
from polyaxon.server.projects.members import change_member, remove_member, set_member
from polyaxon.server.projects.models import Membership, Project, Role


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
        """Changes a project's description, or as staff its quota, its cap on priority and its pods' allowances."""
        user, changes = user_of(request), inputs.validated(inputs.ProjectChanges, request.data)
        with transaction.atomic():
            project = project_to_set_up(user, name) if changes.get("allow") else self.get_object()
            update_project(project, user, **changes)
        return Response(self.get_serializer(project).data)

    @extend_schema(responses={202: None, 204: None})
    def destroy(self, request: Request, name: str) -> Response:
        """Deletes a project. 204: it is gone. 202: its experiments are torn down and deleted first."""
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
        """Describes the signed-in user and this server."""
        user = user_of(request)
        namespace = settings.NAMESPACE if capabilities(settings.BACKEND).pods else None
        server = {"backend": settings.BACKEND, "namespace": namespace, "code_limit": settings.MAX_CODE_BYTES}
        account = {"username": user.username, "has_password": user.has_usable_password()}
        return Response({**account, "default_project": default_project_name(user), **server})


class MemberSerializer(serializers.ModelSerializer[Membership]):
    username = serializers.CharField(source="user.username")
    active = serializers.BooleanField(source="user.is_active", help_text="False for a deactivated account.")

    class Meta:
        model = Membership
        fields = ["username", "role", "active", "created_at"]


def role_field(required: bool = True) -> serializers.ChoiceField:
    advice = {"invalid_choice": f"{{input!r}} is no role; use {', '.join(Role.values)}."}
    return serializers.ChoiceField(Role.choices, required=required, error_messages=advice)


class MemberRole(inputs.Strict):
    role = role_field()


class MemberChanges(inputs.Strict):
    role = role_field(required=False)


class NewMember(MemberRole):
    username = serializers.CharField(max_length=150)


class EventSerializer(serializers.ModelSerializer[Event]):
    actor = serializers.CharField(source="actor_name")
    project = serializers.CharField(source="project_name")
    experiment = serializers.IntegerField(source="experiment_id", allow_null=True, help_text="It may be gone.")

    class Meta:
        model = Event
        fields = ["id", "created_at", "actor", "action", "project", "experiment", "detail"]


class Members(generics.ListAPIView[Membership]):
    """Lists the project's members, with their roles."""

    queryset = Membership.objects.none()
    serializer_class = MemberSerializer
    pagination_class = OldestFirst

    def get_queryset(self) -> QuerySet[Membership]:
        return find_project(user_of(self.request), self.kwargs["name"]).memberships.select_related("user")

    @extend_schema(request=NewMember, responses={201: MemberSerializer})
    def post(self, request: Request, name: str) -> Response:
        """Adds a member. For the project's admins."""
        project, given = find_project(user_of(request), name), inputs.validated(NewMember, request.data)
        added = set_member(project, user_of(request), given["username"], Role(given["role"]), only_new=True)
        return Response(MemberSerializer(added).data, status.HTTP_201_CREATED)


class Member(APIView):
    @extend_schema(request=MemberRole, responses={200: MemberSerializer})
    def put(self, request: Request, name: str, username: str) -> Response:
        """Gives a user this role, whether a member already or not. For the project's admins."""
        project, given = find_project(user_of(request), name), inputs.validated(MemberRole, request.data)
        membership = set_member(project, user_of(request), username_in(username), Role(given["role"]))
        return Response(MemberSerializer(membership).data)

    @extend_schema(request=MemberChanges, responses={200: MemberSerializer})
    def patch(self, request: Request, name: str, username: str) -> Response:
        """Changes a member's role, and never adds anybody. For the project's admins."""
        project, given = find_project(user_of(request), name), inputs.validated(MemberChanges, request.data)
        role = Role(given["role"]) if given else None
        return Response(MemberSerializer(change_member(project, user_of(request), username_in(username), role)).data)

    @extend_schema(responses={204: None})
    def delete(self, request: Request, name: str, username: str) -> Response:
        """Removes a member. For the project's admins, and for a member who leaves."""
        remove_member(find_project(user_of(request), name), user_of(request), username_in(username))
        return Response(status=status.HTTP_204_NO_CONTENT)


class Audit(generics.ListAPIView[Event]):
    """Lists who submitted, stopped, deleted or changed access, newest first. For the project's admins."""

    queryset = Event.objects.none()
    serializer_class = EventSerializer

    def get_queryset(self) -> QuerySet[Event]:
        return find_project(user_of(self.request), self.kwargs["name"], Role.ADMIN).events.all()
