from urllib.parse import urlencode

from django.conf import settings as django_settings
from django.db import models

from polyaxon.query.columns import as_written
from polyaxon.query.fields import Type
from polyaxon.query.grouping import GroupBy, parse_group_by
from polyaxon.query.parsing import parse_sort
from polyaxon.server.experiments.lists.tabs import query_in_tab
from polyaxon.server.projects.models import Project

MAX_NAME_LENGTH = 100
LIST_SETTINGS = ("query", "sort", "columns", "group", "tab", "group_by", "counted", "like")
CHART_SETTINGS = ("x", "smoothing", "log", "metrics", "chart", "hide")
"""A grouped list has charts too."""


class SavedView(models.Model):
    """The settings of a list or of a comparison. They stay text, and are read again each time that it is opened."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="views", db_index=False)
    name = models.CharField(max_length=MAX_NAME_LENGTH)
    user = models.ForeignKey(django_settings.AUTH_USER_MODEL, models.SET_NULL, null=True, related_name="+")
    is_comparison = models.BooleanField(default=False)
    settings = models.JSONField(default=dict, help_text="The parameters of its page's URL.")
    updated_at = models.DateTimeField(auto_now=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "name"], name="one_view_a_name")]

    def __str__(self) -> str:
        return self.name

    @property
    def path(self) -> str:
        """The page that shows it. `saved` only tells the page which view it came from."""
        page = "/compare/" if self.is_comparison else f"/projects/{self.project.name}/"
        return f"{page}?{urlencode(self.settings | {'saved': self.name}, safe=',:')}"

    @property
    def filters(self) -> dict[str, str]:
        """The parameters with which the API's lists give the rows that its page shows."""
        if self.is_comparison:
            return {"query": f"id:{self.settings['ids'].replace(',', '|')}, archived:*"}
        has_trials = bool(self.settings.get("group") or self.settings.get("group_by"))
        query = query_in_tab(self.settings.get("query", ""), self.settings.get("tab", ""), has_trials)
        kept = {name: self.settings[name] for name in ("sort", "columns", "group") if name in self.settings}
        if "sort" in kept and (by := parse_group_by(self.settings.get("group_by", ""))):
            kept["sort"] = _for_groups(kept["sort"], by)
        return kept | ({"query": query} if query else {})


def _for_groups(sort: str, by: GroupBy) -> str:
    """Returns the part of an order that groups can have. The page passes over the rest, which the API would refuse."""
    usable = (
        key
        for key in parse_sort(sort)
        if key.field.type is Type.METRIC or (key.field.type is Type.PARAM and by.covers(key.field.key) != by.is_over)
    )
    return ",".join("-" * key.descending + as_written(key.field) for key in usable)
