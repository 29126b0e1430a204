import json
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple, TypeVar
from urllib.parse import urlencode

from django.db.models import Case, Count, When
from django.http import Http404

from polyaxon.query.columns import RESULT, as_written, column_named, leaves
from polyaxon.query.fields import Field
from polyaxon.query.params import MAX_NAME_LENGTH
from polyaxon.query.parsing import MAX_COLUMNS, Columns, SortKey, parse_columns, parse_query, parse_sort
from polyaxon.query.scanning import BadQuery
from polyaxon.server.core.ids import id_in
from polyaxon.server.experiments.access import find_experiment
from polyaxon.server.experiments.lists.columns import load
from polyaxon.server.experiments.lists.fields import CHOICES
from polyaxon.server.experiments.lists.listing import Listing
from polyaxon.server.experiments.lists.ordering import NEWEST_FIRST, BadCursor
from polyaxon.server.experiments.lists.tabs import TABS, scope_of
from polyaxon.server.experiments.models import Experiment
from polyaxon.server.metrics.models import Summary
from polyaxon.server.projects.access import find_project, may, visible_projects
from polyaxon.server.projects.models import Project, Role
from polyaxon.server.web.views.base import Page
from polyaxon.server.web.views.grouped import GroupChoice
from polyaxon.server.web.views.saved_views import views_menu

Parsed = TypeVar("Parsed")

PAGE_SIZE = 50
PLAIN_COLUMNS = ("id", "status", "user.username", "project.name", "created_at", "duration")
DEFAULTS_PER_FAMILY = 4
MAX_PER_FAMILY = 200


class Heading(NamedTuple):
    field: Field
    order: str
    """The value of aria-sort, if the table is sorted by this column."""
    next_sort: str

    @property
    def label(self) -> str:
        """The name without its middle if it is long, since nested names differ at their ends."""
        name = self.field.key
        return name if len(name) <= 32 else f"{name[:9]}\N{HORIZONTAL ELLIPSIS}{name[-22:]}"


class BadList(Exception):
    pass


class ExperimentsPage(Page):
    """The table of the experiments in one project, or in all that the user may see."""

    template_name = "web/lists/experiments.html"

    def content(self, name: str | None = None) -> dict[str, Any]:
        project = find_project(self.user, name) if name else None
        group, tab = self._group(project), self.request.GET.get("tab", "")
        if tab not in TABS:
            raise Http404(f"There is no tab {tab!r}.")
        grouping = GroupChoice.of(self.request.GET)
        frame = {
            "grouping": grouping,
            "section": "projects" if project else "experiments",
            "project": project,
            "group": group,
            "tab": tab,
            "query": self.request.GET.get("query", ""),
            "views": views_menu(self.user, project, self.request.GET.get("saved"), is_comparison=False),
            "may_change": (
                may(self.user, project, Role.MEMBER) if project else visible_projects(self.user, Role.MEMBER).exists()
            ),
        }
        try:
            return frame | self._table(project, group, scope_of(tab, bool(group or grouping.by)), grouping)
        except (BadList, BadCursor) as error:
            return frame | {"error": str(error)}

    def _table(
        self, project: Project | None, group: Experiment | None, scope: str, grouping: GroupChoice
    ) -> dict[str, Any]:
        given, cursors = self.request.GET, self.request.GET.getlist("cursor")
        query = self._parsed("query", partial(parse_query, choices=CHOICES)) + parse_query(scope)
        sort, chosen = self._parsed("sort", parse_sort), self._parsed("columns", parse_columns)
        experiments = Experiment.objects.filter(project__in=[project] if project else visible_projects(self.user))
        listing = Listing(experiments, query, sort, group.pk if group else None, user=self.user)
        route = f"{f'projects/{project.name}/' if project else ''}experiments/"
        export = {
            "query": ",".join(filter(None, [given.get("query"), scope])),
            **{name: given[name] for name in ("sort", "columns", "group") if name in given},
        }
        if grouping.by and not grouping.like:
            shown = chosen if "columns" in given else Columns(auto=True)
            return grouping.of_list(replace(listing, chosen=shown), self.request.path, route, export)
        members, like = grouping.narrowed(listing) if grouping.like else (experiments, "")
        listing = replace(listing, experiments=members)
        rows, cursor = replace(listing, chosen=Columns()).page(PAGE_SIZE, cursors[-1] if cursors else None)
        ids = [row.experiment.pk for row in rows]
        available = AvailableColumns.among(ids)
        if "columns" in given:
            columns = available.expanded(replace(listing, chosen=chosen).columns)[:MAX_COLUMNS]
        else:
            both = (*available.defaults, *replace(listing, chosen=Columns(auto=True)).columns)
            columns = sorted({str(column): column for column in both}.values(), key=_params_first)
        return {
            "headings": {name.partition(".")[0]: _heading(Field(name), sort) for name in PLAIN_COLUMNS},
            "columns": [_heading(column, sort) for column in columns],
            "column_menu": {
                "route": f"{route}columns/",
                "most": MAX_COLUMNS,
                "shown": [(column.name, column.key, as_written(column)) for column in columns],
            },
            "rows": [
                (row.experiment, [row.values[c.name].get(c.key) for c in columns])
                for row in load(ids, columns, self.user)
            ],
            "has_archived": not rows and experiments.filter(archived=True).exists(),
            "first": len(cursors) * PAGE_SIZE + 1,
            "last": len(cursors) * PAGE_SIZE + len(ids),
            "previous": cursors[:-1] if cursors else None,
            "next": [*cursors, cursor] if cursor else None,
            "like": like,
            "csv": "" if like else f"/api/v1/{route}csv/?{urlencode(export)}",
        }

    def _parsed(self, name: str, parse: Callable[[str], Parsed]) -> Parsed:
        try:
            return parse(self.request.GET.get(name, ""))
        except BadQuery as error:
            raise BadList(f"{name}: {error}") from None

    def _group(self, project: Project | None) -> Experiment | None:
        if not (pk := self.request.GET.get("group")):
            return None
        group = None if id_in(pk) is None else find_experiment(self.user, int(pk))
        if not group or (project and group.project != project):
            raise Http404(f"There is no group {pk} here.")
        return group


@dataclass(frozen=True)
class AvailableColumns:
    params: list[Field]
    """The params, with those that have the most distinct values first."""
    metrics: list[Field]
    """The metrics, with the most common first."""

    @classmethod
    def among(cls, ids: Sequence[int]) -> "AvailableColumns":
        values: defaultdict[str, Counter[str]] = defaultdict(Counter)
        for params in Experiment.objects.filter(pk__in=ids).values_list("params", flat=True):
            for name, value in leaves(params).items():
                values[name][json.dumps(value)] += 1
        by_variety = sorted(values, key=lambda name: (-len(values[name]), -values[name].total(), name))
        logged = Summary.objects.filter(experiment__in=ids).values_list("name").annotate(runs=Count("pk"))
        common = logged.order_by("-runs", Case(When(name__iregex=RESULT, then=0), default=1), "name")[:MAX_PER_FAMILY]
        return cls(
            [column_named("params", name) for name in by_variety[:MAX_PER_FAMILY] if 0 < len(name) <= MAX_NAME_LENGTH],
            [Field("metric", (name,)) for name, _ in common],
        )

    @property
    def defaults(self) -> list[Field]:
        return self.params[:DEFAULTS_PER_FAMILY] + self.metrics[:DEFAULTS_PER_FAMILY]

    def expanded(self, columns: Sequence[Field]) -> list[Field]:
        """Returns the columns, with a whole family replaced by all of it that is available."""
        family = {"params": self.params}
        named = (
            [column] if column.path else [Field(column.name, one.path) for one in family.get(column.name, self.metrics)]
            for column in columns
        )
        return list(dict.fromkeys(column for some in named for column in some))


def _heading(field: Field, sort: list[SortKey]) -> Heading:
    current = (sort or [NEWEST_FIRST])[0]
    if current.field != field:
        return Heading(field, "", "-" * (field.name in ("id", "created_at")) + as_written(field))
    order = "descending" if current.descending else "ascending"
    return Heading(field, order, "-" * (not current.descending) + as_written(field))


def _params_first(field: Field) -> tuple[bool, str, str]:
    return field.name != "params", field.key, field.name
