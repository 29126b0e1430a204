"""Creates projects. The name of a user's own project is reserved for that user."""

from django.conf import settings
from django.core.exceptions import ValidationError
from django.db import transaction
from django.http import Http404

from polyaxon.server.accounts.models import User
from polyaxon.server.audit.models import Action, record
from polyaxon.server.core.errors import Conflict, Refused
from polyaxon.server.projects.access import default_project_name, find_project, visible_projects
from polyaxon.server.projects.models import Project, Role, valid_name
from polyaxon.spec.messages import nearest


def create_project(user: User, name: str, description: str = "", owner: User | None = None) -> Project:
    """Creates a project. Raises Conflict if the name is taken, or reserved for somebody else."""
    if owner and not owner.is_active:
        raise Refused(f"{owner} is deactivated, and cannot own a new project.")
    _check_name(owner or user, name)
    project, is_new = _store(user, name, owner or user, description)
    if not is_new:
        raise Conflict("A project with this name already exists.")
    return project


def project_for_submission(user: User, name: str) -> Project:
    """Returns the project to submit to. One's own, or any on the embedded server, may be new and not yet stored."""
    if (settings.EMBEDDED or name == default_project_name(user)) and not Project.objects.filter(name=name).exists():
        _check_name(user, name)
        return Project(name=name, owner=user)
    if name == default_project_name(user) and not visible_projects(user).filter(name=name).exists():
        raise Http404(
            f"The project {name!r} has your name, but you are not in it. Ask to join, or name another with -p."
        )
    return find_project(user, name, Role.MEMBER)


def store_project(user: User, name: str) -> Project:
    """Returns the project to submit to, and stores it first if it is new."""
    if (project := project_for_submission(user, name)).pk:
        return project
    _store(user, name, user)
    return find_project(user, name, Role.MEMBER)


def project_to_set_up(user: User, name: str) -> Project:
    """Returns the project to grant something to. A user's own is created, since its first submission may need that."""
    if project := visible_projects(user).filter(name=name).first():
        return project
    owner = _user_with_default_project(name)
    if not owner or not (owner == user or user.is_superuser):
        meant = nearest(name, visible_projects(user).values_list("name", flat=True))
        hint = f"; did you mean {meant}?" if meant else "."
        raise Http404(f"There is no project {name!r}{hint} `polyaxon project create NAME` makes a new one.")
    _store(user, name, owner)
    return find_project(user, name)


@transaction.atomic
def _store(user: User, name: str, owner: User, description: str = "") -> tuple[Project, bool]:
    project, is_new = Project.objects.get_or_create(name=name, defaults={"owner": owner, "description": description})
    if is_new:
        record(user, Action.PROJECT_CREATED, project, f"owned by {owner}")
    return project, is_new


def _check_name(owner: User, name: str) -> None:
    try:
        valid_name(name)
    except ValidationError as error:
        raise Refused(error.message) from None
    if name != default_project_name(owner) and _user_with_default_project(name):
        raise Conflict(f"The name {name!r} is kept for a user's own project; choose another.")


def _user_with_default_project(name: str) -> User | None:
    users = User.objects.only("username", "is_active", "is_superuser").order_by("pk")
    return next((user for user in users if default_project_name(user) == name), None)
