"""A list of experiments as a table with a row for each group, as the API and the pages ask for one."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from polyaxon.query.fields import Field, Type
from polyaxon.query.grouping import GroupBy
from polyaxon.query.parsing import MAX_COLUMNS, SortKey
from polyaxon.server.experiments.lists.listing import Listing
from polyaxon.server.experiments.lists.spreadsheet import MAX_CELLS_AT_ONCE, csv_lines
from polyaxon.server.metrics.grouping.groups import Group, Grouping
from polyaxon.spec.search import Search

USUAL_METRICS = 4
FIGURES = ("mean", "std", "min", "max", "n")


@dataclass
class GroupedTable:
    listing: Listing
    by: GroupBy
    counts_all: bool = False

    @cached_property
    def grouping(self) -> Grouping:
        # What else varies in a sweep, such as the name of a folder that the script logs, follows from its axes.
        return Grouping(self.listing.matches, self.by, self.counts_all, self._search.searched if self._search else None)

    @cached_property
    def sort(self) -> Sequence[SortKey]:
        """The list's sort, or else a sweep's objective."""
        if self.listing.sort or not (objective := self._search and self._search.objective):
            return self.listing.sort
        return [SortKey(Field(objective.column, (objective.name,)), descending=objective.sign < 0)]

    @cached_property
    def order(self) -> list[int]:
        """The groups' labels. The settings of a sweep with seeds rank as they do for its best."""
        seeds = self._search.seed_axes if self._search else []
        settings = [name for name in self._search.searched if name not in seeds] if self._search else []
        are_settings = bool(seeds) and set(self.by.names) == set(seeds if self.by.is_over else settings)
        return self.grouping.in_order(self.sort, fullest_first=are_settings)

    @cached_property
    def metrics(self) -> list[Field]:
        """The list's columns of metrics. If `auto` finds none, the most common metrics stand in."""
        wanted = [column for column in self.listing.exported_columns if column.type is Type.METRIC]
        if not wanted and self.listing.chosen and self.listing.chosen.auto:
            return [Field("metric", (name,)) for name in self.grouping.metric_names()[:USUAL_METRICS]]
        names = self.grouping.metric_names(of_all=True) if any(not column.path for column in wanted) else []
        spelt = ([column] if column.path else [Field(column.name, (name,)) for name in names] for column in wanted)
        return list(dict.fromkeys(column for some in spelt for column in some))[:MAX_COLUMNS]

    def rows(self, labels: Sequence[int]) -> list[Group]:
        return self.grouping.groups(self.metrics, labels)

    def as_csv(self, labels: Sequence[int]) -> Iterator[bytes]:
        """Yields the CSV in blocks, each read from the database when it is asked for."""
        names = self.grouping.names
        figures = [f"{metric}.{figure}" for metric in self.metrics for figure in FIGURES]
        yield csv_lines([[*(f"params.{name}" for name in names), "runs", "counted", *figures]])
        size = 1 + MAX_CELLS_AT_ONCE // (1 + len(names) + len(figures))
        for start in range(0, len(labels), size):
            yield csv_lines(
                [
                    *map(group.params.get, names),
                    *(len(group.ids), len(group.counted)),
                    *(getattr(group.figures[metric], figure) for metric in self.metrics for figure in FIGURES),
                ]
                for group in self.rows(labels[start : start + size])
            )

    @cached_property
    def _search(self) -> Search | None:
        sweep = self.listing.experiments.filter(pk=self.listing.group or 0).only("operation")
        return found.operation.search if self.listing.group and (found := sweep.first()) else None
