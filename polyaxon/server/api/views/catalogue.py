from functools import cached_property
from typing import Any

from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema
from rest_framework import generics, serializers, status
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from polyaxon.server.api import inputs
from polyaxon.server.api.authentication import user_of
from polyaxon.server.api.pagination import OldestFirst
from polyaxon.server.catalogue import entries
from polyaxon.server.catalogue.models import Entry, EntryKind
from polyaxon.server.projects.access import visible_projects

LOCATION_HELP = "Where it is; docs/concepts/data.md has each kind's keys."


class EntrySerializer(serializers.ModelSerializer[Entry]):
    projects = serializers.SerializerMethodField(help_text="Those it is granted to; unless you are staff, of yours.")

    class Meta:
        model = Entry
        fields = ["kind", "name", "description", "location", "projects", "all_projects"]

    def get_projects(self, entry: Entry) -> list[str]:
        is_staff = user_of(self.context["request"]).is_staff
        return sorted(project.name for project in entry.projects.all() if is_staff or project.pk in self._visible)

    @cached_property
    def _visible(self) -> set[int]:
        return set(visible_projects(user_of(self.context["request"])).values_list("pk", flat=True))


def project_list(help_text: str) -> serializers.ListField:
    child = serializers.CharField(max_length=64)
    return serializers.ListField(child=child, max_length=10_000, required=False, help_text=help_text)


class WholeEntry(inputs.Strict):
    location = serializers.DictField(help_text=LOCATION_HELP)
    description = serializers.CharField(allow_blank=True, required=False)
    projects = project_list("All that it is granted to.")
    all_projects = serializers.BooleanField(required=False)


class EntryChanges(WholeEntry):
    location = serializers.DictField(required=False, help_text=LOCATION_HELP)
    add_projects = project_list("Keeps the other grants, whoever is changing them meanwhile.")
    remove_projects = project_list("Revokes these grants only.")


class Catalogue(generics.ListAPIView[Entry]):
    """Lists the entries that are granted to your projects; for staff, all entries."""

    queryset = Entry.objects.none()
    serializer_class = EntrySerializer
    pagination_class = OldestFirst

    def get_queryset(self) -> QuerySet[Entry]:
        return entries.visible_entries(user_of(self.request)).prefetch_related("projects")


class CatalogueEntry(APIView):
    @extend_schema(responses=EntrySerializer)
    def get(self, request: Request, kind: str, entry: str) -> Response:
        return _shown(request, entries.find_entry(user_of(request), EntryKind(kind), entry))

    @extend_schema(request=WholeEntry, responses={200: EntrySerializer})
    def put(self, request: Request, kind: str, entry: str) -> Response:
        """Adds an entry, or replaces it. For staff."""
        defaults: dict[str, Any] = {"description": "", "projects": [], "all_projects": False}
        whole = defaults | inputs.validated(WholeEntry, request.data)
        return _shown(request, entries.save_entry(user_of(request), EntryKind(kind), entry, **whole))

    @extend_schema(request=EntryChanges, responses={200: EntrySerializer})
    def patch(self, request: Request, kind: str, entry: str) -> Response:
        """Changes the given fields of an entry. For staff."""
        changes = inputs.validated(EntryChanges, request.data)
        return _shown(request, entries.save_entry(user_of(request), EntryKind(kind), entry, **changes))

    @extend_schema(responses={204: None})
    def delete(self, request: Request, kind: str, entry: str) -> Response:
        """Deletes an entry, but not what it points to. For staff."""
        entries.delete_entry(user_of(request), EntryKind(kind), entry)
        return Response(status=status.HTTP_204_NO_CONTENT)


def _shown(request: Request, entry: Entry) -> Response:
    return Response(EntrySerializer(entry, context={"request": request}).data)
