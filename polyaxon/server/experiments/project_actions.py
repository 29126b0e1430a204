"""Updates and deletes projects, since both bear on their experiments."""

from typing import Any

from django.core.exceptions import PermissionDenied
from django.db import transaction

from polyaxon.lifecycle.statuses import DesiredState
from polyaxon.server.accounts.models import User
from polyaxon.server.audit.models import Action, record
from polyaxon.server.core.celery import wake_admission
from polyaxon.server.core.errors import Refused
from polyaxon.server.experiments.deletion import delete_project_if_empty
from polyaxon.server.experiments.requests import request_reconcile
from polyaxon.server.projects.access import require
from polyaxon.server.projects.models import Project, Role
from polyaxon.server.registry.deletion import models_in


def update_project(project: Project, user: User, **changes: Any) -> None:
    """Changes a project. `quota`, `allow` and `disallow` change only what they name, and None lifts a limit."""
    if changes.keys() - {"description"} and not user.is_staff:
        raise PermissionDenied("Only staff may change a project's quota, its cap on priority or what it is allowed.")
    if "description" in changes or not user.is_staff:
        require(user, project, Role.ADMIN, "Changing the description")
    with transaction.atomic():
        stored = Project.objects.select_for_update().get(pk=project.pk)
        allow, disallow = set(changes.pop("allow", ())), set(changes.pop("disallow", ()))
        if twice := allow & disallow:
            raise Refused(f"{min(twice)} cannot be both allowed and disallowed.")
        if unheld := disallow - set(stored.allowed):  # a misspelt name would leave the right one in force
            raise Refused(f"The project {project} is not allowed {min(unheld)}; `polyaxon project get` shows what is.")
        changes["allowed"] = sorted({*stored.allowed, *allow} - disallow)
        quota = stored.quota | changes.pop("quota", {})
        changes["quota"] = {name: limit for name, limit in quota.items() if limit is not None}
        Project.objects.filter(pk=project.pk).update(**changes)
        _audit_limits(stored, user, changes)
        transaction.on_commit(wake_admission)
    project.refresh_from_db()


def delete_project(project: Project, user: User) -> bool:
    """Asks for its deletion, and says whether it is gone already. If not, it goes with its last experiment."""
    require(user, project, Role.ADMIN, "Deleting a project")
    with transaction.atomic():
        if Project.objects.filter(pk=project.pk, deleting=False).update(deleting=True):
            models = f"; models: {named}" if (named := models_in(project)) else ""
            record(user, Action.PROJECT_DELETED, project, f"experiments in it: {project.experiments.count()}{models}")
        request_reconcile(project.experiments.all(), desired_state=DesiredState.DELETE)
    return delete_project_if_empty(project.pk)


def _audit_limits(stored: Project, user: User, changes: dict[str, Any]) -> None:
    old = stored.quota | {"max_priority": stored.max_priority}
    new = changes["quota"] | {"max_priority": changes.get("max_priority", stored.max_priority)}
    moved = [f"{name} from {old.get(name)} to {new.get(name)}" for name in old | new if old.get(name) != new.get(name)]
    for action, details in (
        (Action.QUOTA_CHANGED, [words.replace("None", "no limit") for words in moved]),
        (Action.ALLOWED, sorted({*changes["allowed"]} - {*stored.allowed})),
        (Action.DISALLOWED, sorted({*stored.allowed} - {*changes["allowed"]})),
    ):
        if details:
            record(user, action, stored, ", ".join(details))
