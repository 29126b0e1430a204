"""A project's members and its audit trail."""

from django.db.models import QuerySet
from django.urls import re_path
from drf_spectacular.utils import extend_schema
from rest_framework import generics, serializers, status
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from polyaxon.server.accounts.usernames import username_in
from polyaxon.server.api import inputs
from polyaxon.server.api.authentication import user_of
from polyaxon.server.api.pagination import OldestFirst
from polyaxon.server.audit.models import Event
from polyaxon.server.projects.access import find_project
from polyaxon.server.projects.members import change_member, remove_member, set_member
from polyaxon.server.projects.models import Membership, Role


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
    """Who is in the project, and with which role."""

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
        """For the project's admins, and for one who leaves."""
        remove_member(find_project(user_of(request), name), user_of(request), username_in(username))
        return Response(status=status.HTTP_204_NO_CONTENT)


class Audit(generics.ListAPIView[Event]):
    """Who submitted, stopped, deleted or changed access, newest first. For the project's admins."""

    queryset = Event.objects.none()
    serializer_class = EventSerializer

    def get_queryset(self) -> QuerySet[Event]:
        return find_project(user_of(self.request), self.kwargs["name"], Role.ADMIN).events.all()


urlpatterns = [
    re_path(r"^projects/(?P<name>[^/\x00]+)/members/$", Members.as_view()),
    re_path(r"^projects/(?P<name>[^/\x00]+)/members/(?P<username>[^/\x00]+)/$", Member.as_view()),
    re_path(r"^projects/(?P<name>[^/\x00]+)/audit/$", Audit.as_view()),
]
