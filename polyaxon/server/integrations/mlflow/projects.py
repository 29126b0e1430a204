"""Maps MLflow's experiments to our projects. For a job, every one of them is its own project."""

import contextlib
import hashlib
import re

from django.http import Http404

from polyaxon.server.accounts.models import User
from polyaxon.server.core.errors import Conflict, Refused
from polyaxon.server.core.ids import id_in
from polyaxon.server.integrations.mlflow.callers import Caller
from polyaxon.server.integrations.mlflow.errors import AlreadyExists
from polyaxon.server.projects.access import default_project_name, visible_projects
from polyaxon.server.projects.creation import create_project, store_project
from polyaxon.server.projects.models import Project, valid_name

DEFAULT_ID, DEFAULT_NAME = "0", "Default"


def by_id(caller: Caller, experiment_id: str) -> Project:
    if caller.own_run:
        return caller.own_run.project
    if experiment_id == DEFAULT_ID:
        return store_project(caller.user, default_project_name(caller.user))
    if project := visible_projects(caller.user).filter(pk=id_in(experiment_id) or 0).first():
        return project
    raise Http404(f"There is no experiment with the id {experiment_id[:64]!a}.")


def by_name(caller: Caller, name: str) -> Project:
    if project := _named(caller, name):
        return project
    raise Http404(f"There is no experiment named {name[:500]!a}.")


def create(caller: Caller, name: str) -> Project:
    if caller.own_run:
        return caller.own_run.project
    if not name:
        raise Refused("An experiment needs a name.")
    if not _named(caller, name):
        for candidate in _project_names(caller.user, name):
            description = "" if candidate == name else f"MLflow's experiment {name[:500]}"
            with contextlib.suppress(Conflict):
                return create_project(caller.user, candidate, description)
            if _named(caller, name):  # another of the caller's processes was quicker
                break
        else:
            raise Conflict(f"The name {name[:500]!a} is taken; choose another.")
    raise AlreadyExists(f"There is an experiment named {name[:500]!a} already.")


def _named(caller: Caller, name: str) -> Project | None:
    if caller.own_run or name == DEFAULT_NAME:
        return by_id(caller, DEFAULT_ID)
    names = _project_names(caller.user, name)
    found = visible_projects(caller.user).filter(name__in=names)
    return min(found, key=lambda project: names.index(project.name), default=None)


def _project_names(user: User, name: str) -> list[str]:
    """Returns the names to try. The second is the user's own: all of Lightning's users ask for `lightning_logs`."""
    return [_valid_name(name), _valid_name(f"{default_project_name(user)}.{name}")]


def _valid_name(name: str) -> str:
    """Returns a valid project name for it. A changed name gets a digest, which keeps `a/b` and `a b` apart."""
    if valid_name.regex.match(name):  # type: ignore[union-attr]
        return name
    words = re.sub(r"[^A-Za-z0-9_.]+", "-", name).strip("_.-")[:55] or "experiment"
    return f"{words}-{hashlib.sha256(name.encode()).hexdigest()[:8]}"
