"""Decides who may do what in a project. The API, the pages and the admin all go through `visible_projects`."""

import re

from django.core.exceptions import PermissionDenied
from django.db.models import OuterRef, QuerySet, Subquery, Value
from django.http import Http404

from polyaxon.server.accounts.models import User
from polyaxon.server.projects.models import Membership, Project, Role


def visible_projects(user: User, role: Role = Role.VIEWER) -> QuerySet[Project]:
    """Returns the projects in which the user has at least this role. A superuser is an admin of all."""
    if not user.is_active:
        return Project.objects.none()
    if user.is_superuser:
        return Project.objects.all()
    return Project.objects.filter(
        pk__in=Membership.objects.filter(user=user, role__in=role.or_higher).values("project")
    )


def with_roles(user: User) -> QuerySet[Project]:
    """Returns the visible projects, each annotated with the user's `role`."""
    held = Membership.objects.filter(user=user, project=OuterRef("pk")).values("role")
    return visible_projects(user).annotate(role=Value(Role.ADMIN.value) if user.is_superuser else Subquery(held))


def role_in(user: User, project: Project) -> Role | None:
    role = with_roles(user).filter(pk=project.pk).values_list("role", flat=True).first()  # type: ignore[misc]
    return Role(role) if role else None


def may(user: User, project: Project, role: Role) -> bool:
    return visible_projects(user, role).filter(pk=project.pk).exists()


def require(user: User, project: Project, role: Role, what: str = "This") -> None:
    """Checks that the user has the role. Raises Http404 for an outsider, and PermissionDenied for too low a role."""
    if not (held := role_in(user, project)):
        raise Http404(f"There is no project {project.name!r}.")
    if held not in role.or_higher:
        raise PermissionDenied(f"{what} needs the role {role} in the project {project}, and yours is {held}.")


def find_project(user: User, name: str, role: Role = Role.VIEWER) -> Project:
    if not (project := visible_projects(user).filter(name=name).first()):
        raise Http404(f"There is no project {name!r}.")
    if role != Role.VIEWER:
        require(user, project, role)
    return project


def default_project_name(user: User) -> str:
    return re.sub(r"[^A-Za-z0-9_.-]", "-", user.username).lstrip("_.-")[:64] or f"user-{user.pk}"
