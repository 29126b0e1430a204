"""The projects that a form offers to submit to."""

from typing import Any

from django.http import Http404

from polyaxon.server.accounts.models import User
from polyaxon.server.projects.access import default_project_name, find_project, visible_projects
from polyaxon.server.projects.models import Project, Role


def targets(user: User, wanted: str | None) -> dict[str, Any]:
    """The variables of targets.html. The user's own project is offered before its first use makes it."""
    if wanted and "\0" in wanted:  # PostgreSQL would raise
        raise Http404(f"There is no project {wanted!r}.")
    own = default_project_name(user)
    open_projects = visible_projects(user, Role.MEMBER).filter(deleting=False)
    names = list(open_projects.order_by("name").values_list("name", flat=True))
    if not Project.objects.filter(name=own).exists():
        names.insert(0, own)
    closed = find_project(user, wanted) if wanted and wanted not in names else None
    return {"targets": names, "target": wanted if wanted in names else own, "closed": closed}
