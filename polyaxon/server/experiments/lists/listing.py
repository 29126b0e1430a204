"""A list of experiments, as the API and the browser ask for one."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from django.db.models import Q, QuerySet

from polyaxon.query.columns import column_named
from polyaxon.query.fields import Field
from polyaxon.query.parsing import Columns, SortKey, Term
from polyaxon.server.accounts.models import User
from polyaxon.server.experiments.lists.columns import EVERYTHING, ListRow, load
from polyaxon.server.experiments.lists.fields import bookmarked_by
from polyaxon.server.experiments.lists.filtering import matching
from polyaxon.server.experiments.lists.ordering import Order
from polyaxon.server.experiments.models import Experiment


class Page(NamedTuple):
    rows: list[ListRow]
    next_cursor: str | None


@dataclass
class Listing:
    experiments: QuerySet[Experiment]
    """The experiments that the user may see."""
    query: Sequence[Term] = ()
    sort: Sequence[SortKey] = ()
    group: int | None = None
    chosen: Columns | None = None
    user: User | None = field(default=None, kw_only=True)
    """The user whose bookmarks count, and who may or may not see a run's origin and build."""

    def page(self, limit: int, cursor: str | None = None) -> Page:
        """Returns the rows after the cursor, and the next cursor. Raises BadCursor."""
        order = self._order
        positions = order.positions(limit + 1, order.position_of(cursor) if cursor else None)
        rows = load([position[-1] for position in positions[:limit]], self.columns, self.user)
        return Page(rows, order.cursor_at(positions[limit - 1]) if len(positions) > limit else None)

    def ids(self, limit: int | None = None) -> list[int]:
        return [position[-1] for position in self._order.positions(limit)]

    @cached_property
    def columns(self) -> Sequence[Field]:
        if not self.chosen:
            return EVERYTHING
        return list(dict.fromkeys([*(self._auto_columns() if self.chosen.auto else ()), *self.chosen.fields]))

    @property
    def exported_columns(self) -> Sequence[Field]:
        """The chosen columns, or else every param and metric and what the query or the sort names."""
        return self.columns if self.chosen else [*EVERYTHING, *self._named_columns()]

    @property
    def matches(self) -> QuerySet[Experiment]:
        """The experiments of all pages, in no order."""
        experiments = self.experiments.alias(bookmarked=bookmarked_by(self.user))
        if not self._shows_archived:
            experiments = experiments.filter(archived=False)
        if self.group:  # with the trials that it has from the group that it resumes
            proposed = Experiment.objects.filter(proposed_as__group=self.group).values("pk")
            experiments = experiments.filter(Q(parent=self.group) | Q(pk__in=proposed))
        return matching(experiments, self.query, self.user)

    @property
    def _order(self) -> Order:
        return Order(self.matches, self.sort, self.user)

    @property
    def _shows_archived(self) -> bool:
        """Whether archived runs are listed: if the query asks about them, or the group itself is archived."""
        if any(term.field.name == "archived" for term in self.query):
            return True
        return self.group is not None and self.experiments.filter(pk=self.group, archived=True).exists()

    def _named_columns(self) -> list[Field]:
        return [part.field for parts in (self.query, self.sort) for part in parts if part.field.path]

    def _auto_columns(self) -> list[Field]:
        named = self._named_columns()
        group = self.experiments.filter(pk=self.group).only("operation").first() if self.group else None
        if not (sweep := group.operation.search if group else None):
            return named
        objective = [Field(sweep.objective.column, (sweep.objective.name,))] if sweep.objective else []
        return [*(column_named("params", name) for name in sweep.searched), *objective, *named]
