"""The client's methods for runs in groups, and for what mattered in a sweep."""

from collections.abc import Iterable, Iterator
from typing import Any

from polyaxon.client.routes import project_path
from polyaxon.client.transport import Json, Transport, without_none


class GroupingCalls(Transport):
    def grouped(self, group_by: str, project: str | None = None, **filters: Any) -> Iterator[Json]:
        """Yields the groups of the matching runs, with each metric's mean and spread. `~seed` groups over the seed."""
        return (group for page in self.grouped_pages(group_by, project, **filters) for group in page["results"])

    def grouped_pages(self, group_by: str, project: str | None = None, **filters: Any) -> Iterator[Json]:
        return self._pages(_grouped_path(project), group_by=group_by, **filters)

    def grouped_csv(self, group_by: str, project: str | None = None, **filters: Any) -> Iterator[bytes]:
        params = without_none(group_by=group_by, **filters)
        with self._stream(f"{_grouped_path(project)}csv/", params=params, timeout=600) as blocks:
            yield from blocks

    def bands(self, experiments: Iterable[int], *names: str, **options: Any) -> Json:
        """Returns each named metric's mean and spread over these runs, along their curves."""
        params = without_none(ids=",".join(map(str, experiments)), name=list(names), **options)
        return self._json("GET", "experiments/bands/", params=params)

    def importance(self, group: int, metric: str | None = None) -> Json:
        """Returns which of a group's params mattered for a metric, which is its objective by default."""
        return self._json("GET", f"experiments/{group}/importance/", params=without_none(metric=metric))


def _grouped_path(project: str | None) -> str:
    return f"{'' if project is None else project_path(project)}experiments/grouped/"
