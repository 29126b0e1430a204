"""The routes about projects and their members."""

from collections.abc import Iterator
from typing import Any

from polyaxon.client.names import segment, user_segment
from polyaxon.client.transport import Json, Transport


class ProjectRoutes(Transport):
    def projects(self) -> Iterator[Json]:
        return self._results("projects/")

    def project(self, name: str) -> Json:
        return self._json("GET", project_path(name))

    def create_project(self, name: str, description: str = "") -> Json:
        return self._json("POST", "projects/", json={"name": name, "description": description})

    def update_project(self, name: str, **changes: Any) -> Json:
        return self._json("PATCH", project_path(name), json=changes)

    def delete_project(self, name: str) -> None:
        """Returns once its experiments are torn down and it is gone."""
        self._delete(project_path(name))

    def members(self, project: str) -> Iterator[Json]:
        return self._results(f"{project_path(project)}members/")

    def add_member(self, project: str, username: str, role: str = "member") -> Json:
        return self._json("POST", f"{project_path(project)}members/", json={"username": username, "role": role})

    def set_member(self, project: str, username: str, role: str) -> Json:
        return self._json("PUT", _member(project, username), json={"role": role})

    def remove_member(self, project: str, username: str) -> None:
        self._request("DELETE", _member(project, username))

    def audit(self, project: str) -> Iterator[Json]:
        """Newest first."""
        return self._results(f"{project_path(project)}audit/")


def project_path(name: str) -> str:
    return f"projects/{segment(name, 'project')}/"


def _member(project: str, username: str) -> str:
    return f"{project_path(project)}members/{user_segment(username)}/"
