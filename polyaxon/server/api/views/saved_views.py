"""Serves a project's saved views."""

import re
from typing import Any

from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema
from rest_framework import generics, serializers, status
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from polyaxon.query.grouping import parse_group_by
from polyaxon.server.api import inputs
from polyaxon.server.api.authentication import user_of
from polyaxon.server.api.pagination import OldestFirst
from polyaxon.server.core.ids import ID
from polyaxon.server.experiments.lists.tabs import TABS
from polyaxon.server.projects.access import find_project
from polyaxon.server.saved_views.actions import delete_view, find_view, save_view
from polyaxon.server.saved_views.models import CHART_SETTINGS, SavedView

MAX_COMPARED = 500
MAX_COMPARISON_SETTINGS = 30
_LIST = inputs.ExperimentFilter().fields


def _as_written(parsed: "serializers.Field[Any, Any, Any, Any]") -> serializers.CharField:
    """Returns a field that checks its text as a list does, and keeps it as it was written."""
    return inputs.text(required=False, validators=[parsed.run_validation], help_text=parsed.help_text)


class ViewSettings(inputs.Strict):
    query = _as_written(_LIST["query"])
    sort = _as_written(_LIST["sort"])
    columns = _as_written(_LIST["columns"])
    group = serializers.IntegerField(min_value=1, max_value=10**18, required=False, help_text="Only its trials.")
    group_by = _as_written(
        inputs.Parsed(parse_group_by, "The params to group the runs by, such as `lr,wd` or `~seed`.")
    )
    counted = serializers.ChoiceField(["all"], required=False, help_text="With `group_by`: unfinished runs count too.")
    like = serializers.IntegerField(
        min_value=1, max_value=10**18, required=False, help_text="With `group_by`: only the runs grouped with this one."
    )
    tab = serializers.ChoiceField(
        list(TABS), required=False, help_text="The browser's tab. Default: `all`. The empty one leaves out trials."
    )
    charts = serializers.DictField(
        child=inputs.text(max_length=2000), required=False, help_text=f"For `group_by`: {', '.join(CHART_SETTINGS)}."
    )
    comparison = serializers.DictField(
        child=inputs.text(max_length=2000),
        required=False,
        help_text="In place of all others: the parameters of a comparison's URL, such as `ids`, `x` and `smoothing`.",
    )

    def validate_charts(self, settings: dict[str, str]) -> dict[str, str]:
        if unknown := settings.keys() - set(CHART_SETTINGS):
            raise serializers.ValidationError(f"There is no setting {min(unknown)!r}; use {', '.join(CHART_SETTINGS)}.")
        return settings

    def validate_comparison(self, settings: dict[str, str]) -> dict[str, str]:
        if not re.fullmatch(rf"{ID}(,{ID}){{0,{MAX_COMPARED - 1}}}", settings.get("ids", "")):
            raise serializers.ValidationError("Give `ids`: the runs' ids, with commas between them.")
        if len(settings) > MAX_COMPARISON_SETTINGS or not all(re.fullmatch(r"[\w-]{1,40}", key) for key in settings):
            raise serializers.ValidationError(
                f"Give at most {MAX_COMPARISON_SETTINGS} parameters, each named by a word."
            )
        return settings

    def validate(self, given: dict[str, Any]) -> dict[str, Any]:
        if "comparison" in given and (others := given.keys() - {"comparison", "name"}):
            raise serializers.ValidationError({min(others): "A view is either a list or a comparison."})
        return given


class NewView(ViewSettings):
    name = serializers.CharField()


class ViewSerializer(serializers.ModelSerializer[SavedView]):
    user = serializers.CharField(source="user.username", allow_null=True, default=None, help_text="Who first saved it.")
    settings = serializers.DictField(child=serializers.CharField(), help_text="What was saved, all as text.")
    filters = serializers.DictField(child=serializers.CharField(), help_text="The parameters that list its runs.")
    path = serializers.CharField(help_text="Its page in the browser.")

    class Meta:
        model = SavedView
        fields = ["name", "user", "is_comparison", "settings", "filters", "path", "updated_at"]


class Views(generics.ListAPIView[SavedView]):
    """Lists the project's saved views."""

    queryset = SavedView.objects.none()
    serializer_class = ViewSerializer
    pagination_class = OldestFirst

    def get_queryset(self) -> QuerySet[SavedView]:
        return find_project(user_of(self.request), self.kwargs["name"]).views.select_related("user")

    @extend_schema(request=NewView, responses={201: ViewSerializer})
    def post(self, request: Request, name: str) -> Response:
        """Saves a view under a name that is not taken. For the project's members."""
        return Response(_saved(request, name), status.HTTP_201_CREATED)


class View(APIView):
    @extend_schema(responses=ViewSerializer)
    def get(self, request: Request, name: str, view: str) -> Response:
        """Gives a saved view."""
        return Response(ViewSerializer(find_view(find_project(user_of(request), name), view)).data)

    @extend_schema(request=ViewSettings, responses=ViewSerializer)
    def put(self, request: Request, name: str, view: str) -> Response:
        """Saves a view, in place of any that has the name. Only its author and the project's admins replace one."""
        return Response(_saved(request, name, view))

    @extend_schema(responses={204: None})
    def delete(self, request: Request, name: str, view: str) -> Response:
        """Deletes a view. For its author and the project's admins."""
        delete_view(find_view(find_project(user_of(request), name), view), user_of(request))
        return Response(status=status.HTTP_204_NO_CONTENT)


def _saved(request: Request, project_name: str, replaced: str | None = None) -> dict[str, Any]:
    project = find_project(user := user_of(request), project_name)
    given = inputs.validated(ViewSettings if replaced else NewView, request.data)
    name, comparison = replaced or given.pop("name"), given.get("comparison")
    charts = given.pop("charts", {})
    given = comparison or {"tab": "" if "group" in given else "all", **given, **charts}
    # Only `columns` means something when it is empty.
    settings = {key: str(value) for key, value in given.items() if value != "" or key == "columns"}
    view = save_view(project, user, name, settings, is_comparison=bool(comparison), replace=bool(replaced))
    return ViewSerializer(view).data
