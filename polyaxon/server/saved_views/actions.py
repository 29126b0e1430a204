"""Saves and deletes views. Members manage their own, and the project's admins anybody's."""

from django.db import transaction
from django.http import Http404

from polyaxon.server.accounts.models import User
from polyaxon.server.core.errors import Conflict, Refused
from polyaxon.server.projects.access import require
from polyaxon.server.projects.models import Project, Role
from polyaxon.server.saved_views.models import MAX_NAME_LENGTH, SavedView
from polyaxon.spec.messages import nearest

MAX_VIEWS = 500


def find_view(project: Project, name: str) -> SavedView:
    if view := project.views.select_related("user").filter(name=name.replace("\0", "")).first():
        return view
    near = nearest(name, list(project.views.values_list("name", flat=True)))
    raise Http404(f"The project {project} has no view {name!r}{f'; did you mean {near!r}?' if near else '.'}")


@transaction.atomic
def save_view(
    project: Project, user: User, name: str, settings: dict[str, str], *, is_comparison: bool, replace: bool
) -> SavedView:
    """Stores a view. One that is replaced stays its author's."""
    if not Project.objects.select_for_update(no_key=True).filter(pk=project.pk).first():
        raise Http404(f"There is no project {project.name!r}.")
    require(user, project, Role.MEMBER, "Saving a view")
    _check_name(name)
    if "group" in settings and not project.experiments.filter(pk=settings["group"]).exists():
        raise Refused(f"There is no group {settings['group']} in the project {project.name!r}.")
    if view := project.views.filter(name=name).first():
        if not replace:
            raise Conflict(f"The project {project} has a view {name!r} already.")
        _require_right_to(view, user, "Replacing")
    elif project.views.count() >= MAX_VIEWS:
        raise Conflict(f"The project {project} has {MAX_VIEWS} views, which is the limit; delete one first.")
    view = view or SavedView(project=project, name=name, user=user)
    view.settings, view.is_comparison = settings, is_comparison
    view.save()
    return view


def delete_view(view: SavedView, user: User) -> None:
    _require_right_to(view, user, "Deleting")
    view.delete()


def role_to_change(view: SavedView, user: User) -> Role:
    return Role.MEMBER if view.user_id == user.pk else Role.ADMIN


def _require_right_to(view: SavedView, user: User, verb: str) -> None:
    require(user, view.project, role_to_change(view, user), f"{verb} a view of {view.user or 'a deleted user'}")


def _check_name(name: str) -> None:
    is_plain = name.isprintable() and name == name.strip() and "/" not in name and name.strip(".")
    if not is_plain or len(name) > MAX_NAME_LENGTH:
        raise Refused(
            f"A view's name is 1 to {MAX_NAME_LENGTH} characters, not only dots, with no '/' and no space at an end."
        )
