"""The client's methods for a project's saved views, and for the columns that its lists can have."""

from collections.abc import Iterator
from typing import Any

from polyaxon.client.routes import project_path, segment
from polyaxon.client.transport import Json, Transport, without_none


class ViewCalls(Transport):
    def columns(self, project: str | None = None) -> Json:
        """Returns the names of all `params` and `metrics`, each with its spelling in a query."""
        return self._json("GET", f"{project_path(project) if project else ''}experiments/columns/")

    def views(self, project: str) -> Iterator[Json]:
        return self._results(f"{project_path(project)}views/")

    def view(self, project: str, name: str) -> Json:
        """Returns a saved view. `experiments(project, **view["filters"])` lists its runs."""
        return self._json("GET", _view_path(project, name))

    def save_view(self, project: str, name: str, *, replace: bool = False, **settings: Any) -> Json:
        """Saves a view with `query`, `sort`, `columns`, `group` and `group_by`, or with `comparison`."""
        if replace:
            return self._json("PUT", _view_path(project, name), json=without_none(**settings))
        return self._json("POST", f"{project_path(project)}views/", json=without_none(name=name, **settings))

    def delete_view(self, project: str, name: str) -> None:
        self._request("DELETE", _view_path(project, name))


def _view_path(project: str, name: str) -> str:
    return f"{project_path(project)}views/{segment(name, 'view')}/"
