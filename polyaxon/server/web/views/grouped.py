"""The table of groups and their bands, which a list, a comparison and a sweep's pages share."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any
from urllib.parse import urlencode

from django.db.models import Q, QuerySet
from django.http import QueryDict

from polyaxon.lifecycle.sweep_state import SweepState
from polyaxon.query.columns import as_written, column_named
from polyaxon.query.fields import Field, Type
from polyaxon.query.grouping import GroupBy, parse_group_by
from polyaxon.query.parsing import MAX_COLUMNS, Columns, SortKey, parse_query, parse_sort
from polyaxon.query.scanning import BadQuery
from polyaxon.search.trials import Outcome
from polyaxon.server.core.ids import id_in
from polyaxon.server.experiments.lists.listing import Listing
from polyaxon.server.experiments.models import Experiment
from polyaxon.server.metrics.grouping import MAX_BAND_RUNS
from polyaxon.server.metrics.models import Series
from polyaxon.server.web.templatetags import ui
from polyaxon.spec.search import Metric

if TYPE_CHECKING:
    from polyaxon.server.metrics.grouping.groups import Group
    from polyaxon.server.metrics.grouping.table import GroupedTable

PAGE_SIZE = 50
CHARTED = 10
MAX_PARAMS_SHOWN = 30
COMMON_METRICS = Columns(auto=True)
ALL_METRICS = Columns((Field("metric"),))
ARCHIVED_TOO = "archived:*"


@dataclass(frozen=True)
class GroupChoice:
    """What a page's address says of grouping."""

    given: QueryDict
    text: str
    by: GroupBy | None = None
    error: str = ""

    @classmethod
    def of(cls, given: QueryDict, default: GroupBy | None = None) -> "GroupChoice":
        text = given.get("group_by", str(default or ""))
        try:
            return cls(given, text, parse_group_by(text))
        except BadQuery as error:
            return cls(given, text, error=f"Group by: {error}")

    @classmethod
    def of_charts(cls, given: QueryDict, sweep: SweepState) -> "GroupChoice":
        """A sweep's charts are over its seeds, once a trial has finished. Until then they would be empty."""
        is_ready = sweep.search.seed_axes and sweep.having(Outcome.COMPLETED)
        return cls.of(given, GroupBy(tuple(sweep.search.seed_axes), is_over=True) if is_ready else None)

    @property
    def counts_all(self) -> bool:
        return self.given.get("counted") == "all"

    @property
    def like(self) -> int | None:
        """The run whose group is to be listed run by run."""
        return id_in(self.given.get("like", "")) if self.by else None

    def narrowed(self, listing: Listing) -> tuple[QuerySet[Experiment], str]:
        """Returns the runs of the group that `like` names, and the group's params in words."""
        from polyaxon.server.metrics.grouping.reading import Among  # it loads NumPy

        # The query may have been narrowed since, so that it leaves out the very run that names the group.
        runs = listing.experiments.filter(Q(pk__in=listing.matches.values("pk")) | Q(pk=self.like))
        grouping = replace(self._table(listing).grouping, experiments=runs)
        for group in grouping.groups([], grouping.labels_like(self.like or 0)):
            return listing.experiments.filter(Among(group.ids, "pk")), _label(group, grouping.names)
        return listing.experiments.none(), f"The group of #{self.like}"

    def of_list(self, listing: Listing, path: str, route: str, export: dict[str, str]) -> dict[str, Any]:
        """`route` is the list's in the API, and `export` its filters there."""
        sort = [key for key in listing.sort if key.field.path]
        table = self._table(replace(listing, sort=sort))
        filters = {name: self.given[name] for name in ("query", "tab", "group", "columns") if name in self.given}
        usable = (key for key in sort if key.field.type is Type.METRIC or key.field.key in table.grouping.names)
        export = export | self._settings | {"sort": ",".join("-" * k.descending + as_written(k.field) for k in usable)}
        shown = [(column.name, column.key, as_written(column)) for column in table.metrics]
        csv = f"/api/v1/{route}grouped/csv/?{urlencode(export)}"
        menu = {"route": f"{route}columns/", "most": MAX_COLUMNS, "shown": shown, "metrics_only": True}
        return self._content(table, path, filters) | {"csv": csv, "column_menu": menu}

    def of_comparison(self, runs: Sequence[Experiment]) -> dict[str, Any]:
        if not (self.by and runs):
            return {"grouping": self}
        ids = [run.pk for run in runs]
        query = f"id:{'|'.join(map(str, ids))},{ARCHIVED_TOO}"
        compared = Listing(Experiment.objects.all(), parse_query(query), self._sort, chosen=ALL_METRICS)
        return self._content(self._table(compared), "/experiments/", {"query": query})

    def of_sweep(self, sweep: Experiment, metric: Metric | None, *, with_bands: bool) -> dict[str, Any]:
        """`metric` is what the page ranks by."""
        if not self.by:
            return {"grouping": self}
        sort = self._sort or ([SortKey(Field(metric.column, (metric.name,)), metric.sign < 0)] if metric else [])
        trials = Listing(Experiment.objects.filter(project=sweep.project_id), (), sort, sweep.pk, COMMON_METRICS)
        return self._content(self._table(trials), ui.list_path(sweep.project), {"group": sweep.pk}, with_bands)

    @property
    def _settings(self) -> dict[str, str]:
        return {"group_by": self.text, **({"counted": "all"} if self.counts_all else {})}

    @property
    def _sort(self) -> list[SortKey]:
        """The order that a heading has asked for. One that cannot be read gives way to the default."""
        try:
            return [key for key in parse_sort(self.given.get("sort", "")) if key.field.path]
        except BadQuery:
            return []

    def _table(self, listing: Listing) -> "GroupedTable":
        from polyaxon.server.metrics.grouping.table import GroupedTable  # it loads NumPy

        assert self.by
        return GroupedTable(listing, self.by, self.counts_all)

    def _content(
        self, table: "GroupedTable", list_path: str, filters: dict[str, Any], with_bands: bool = True
    ) -> dict[str, Any]:
        """`list_path` and `filters` lead to the list of all the runs that are grouped."""
        count, names = len(table.order), table.grouping.names
        start = min(id_in(self.given.get("skip", "")) or 0, max(count - 1, 0)) // PAGE_SIZE * PAGE_SIZE
        groups = table.rows(table.order[start : start + PAGE_SIZE])
        charted = [group for group in groups if len(group.counted)][:CHARTED] if with_bands else []
        params = [column_named("params", name) for name in names[:MAX_PARAMS_SHOWN]]
        rows = [
            {
                "cells": [ui.value(group.params.get(name)) for name in names[:MAX_PARAMS_SHOWN]],
                "figures": list(group.figures.values()),
                "runs": len(group.ids),
                "others": [(status, runs) for status, runs in group.statuses.items() if status != "succeeded"],
                "link": f"{list_path}?{urlencode(filters | self._settings | {'like': group.ids[0]})}",
            }
            for group in groups
        ]
        notes = table.grouping.notes + [f"They differ in {len(names)} params."] * (len(names) > MAX_PARAMS_SHOWN)
        grouped = {
            "count": count,
            "first": start + 1,
            "last": start + len(rows),
            "previous": str(start - PAGE_SIZE) if start else None,
            "next": start + PAGE_SIZE if start + PAGE_SIZE < count else None,
            "headings": [_heading(column, table.sort) for column in (*params, *table.metrics)],
            "rows": rows,
            "notes": notes,
            "charted": len(charted),
        }
        return {"grouping": self, "grouped": grouped} | ({"curves": _bands(charted, names)} if with_bands else {})


def _heading(field: Field, sort: Sequence[SortKey]) -> dict[str, Any]:
    current = next((key for key in sort[:1] if str(key.field) == str(field)), None)
    order = current and ("descending" if current.descending else "ascending")
    return {"field": field, "order": order, "next_sort": "-" * (order == "ascending") + as_written(field)}


def _bands(groups: Sequence["Group"], names: list[str]) -> dict[str, Any]:
    """Returns the legend and the point counts for charts with a band for each group, which its first run names."""
    members = {int(group.ids[0]): group.counted[-MAX_BAND_RUNS:].tolist() for group in groups}
    keys = {run: key for key, runs in members.items() for run in runs}
    series = Series.objects.filter(experiment__in=list(keys)).values_list("name", "experiment", "count")
    metrics: defaultdict[str, Counter[int]] = defaultdict(Counter)
    for name, run, count in series.order_by("name", "experiment"):
        metrics[name][keys[run]] += count
    legend = []
    for group, (key, runs) in zip(groups, members.items(), strict=True):
        of = f" of {len(group.ids):,}" * (len(runs) < len(group.ids))
        label = f"{_label(group, names)} ({len(runs)}{of} run{'s' * (len(group.ids) > 1)})"
        legend.append({"key": str(key), "label": label, "runs": runs})
    return {"by": "group", "legend": legend, "metrics": metrics}


def _label(group: "Group", names: list[str]) -> str:
    pairs = (f"{name}={ui.value(group.params[name]):.40}" if name in group.params else f"no {name}" for name in names)
    return ", ".join(pairs)[:300] or "All"
