"""Changes who is in a project. Its owner is always one of its admins, so it never lacks one."""

from django.db import transaction
from django.http import Http404

from polyaxon.server.accounts.models import User
from polyaxon.server.audit.models import Action, record
from polyaxon.server.core.errors import Conflict, Refused
from polyaxon.server.projects.access import default_project_name, require
from polyaxon.server.projects.models import Membership, Project, Role


@transaction.atomic
def set_member(project: Project, user: User, username: str, role: Role, *, only_new: bool = False) -> Membership:
    """Adds a member, or changes one's role, on behalf of `user`."""
    project = _locked(project)
    require(user, project, Role.ADMIN, "Changing the members")
    if not (membership := _membership(project, username)):
        if not (new_member := User.objects.filter(username=username, is_active=True).first()):
            raise Refused(f"There is no active user {username!r}.")
        record(user, Action.MEMBER_ADDED, project, f"{username} as {role}")
        return project.memberships.create(user=new_member, role=role)
    if only_new:
        raise Conflict(f"{username} is in the project {project} already, as {membership.role}.")
    if membership.role != role:
        handover = _hand_over_ownership(project, membership)
        record(user, Action.MEMBER_CHANGED, project, f"{username} from {membership.role} to {role}{handover}")
        membership.role = role
        membership.save(update_fields=["role"])
    return membership


@transaction.atomic
def change_member(project: Project, user: User, username: str, role: Role | None) -> Membership:
    """Changes the role of one who is still a member, so a page that is out of date brings nobody back."""
    project = _locked(project)
    require(user, project, Role.ADMIN, "Changing the members")
    membership = _find_membership(project, username)
    return set_member(project, user, username, role) if role else membership


@transaction.atomic
def remove_member(project: Project, user: User, username: str) -> None:
    """Removes a member on behalf of `user`. That takes an admin, but any member may leave."""
    project = _locked(project)
    require(user, project, Role.VIEWER if username == user.username else Role.ADMIN, "Changing the members")
    membership = _find_membership(project, username)
    handover = _hand_over_ownership(project, membership)
    record(user, Action.MEMBER_REMOVED, project, f"{username}, who was {membership.role}{handover}")
    membership.delete()


def _locked(project: Project) -> Project:
    """Returns the project with its row locked, so that two admins who remove each other take turns."""
    if locked := Project.objects.select_for_update(no_key=True).filter(pk=project.pk).first():
        return locked
    raise Http404(f"There is no project {project.name!r}.")


def _membership(project: Project, username: str) -> Membership | None:
    return project.memberships.select_related("user").filter(user__username=username).first()


def _find_membership(project: Project, username: str) -> Membership:
    if membership := _membership(project, username):
        return membership
    raise Http404(f"The project {project} has no member {username!r}.")


def _hand_over_ownership(project: Project, membership: Membership) -> str:
    """Lets an admin go, passing on the project if it is theirs. Returns the audit trail's words on the new owner."""
    if membership.role != Role.ADMIN:
        return ""
    former_admin = membership.user
    successor = (
        project.memberships.filter(role=Role.ADMIN, user__is_active=True)
        .exclude(user=former_admin)
        .order_by("pk")
        .first()
    )
    if not successor:
        raise Conflict(f"{former_admin} is the last admin of the project {project}; make somebody else an admin first.")
    if project.owner_id != former_admin.pk:
        return ""
    if former_admin.is_active and project.name == default_project_name(former_admin):
        raise Conflict(
            f"The project {project} is where {former_admin}'s runs go by default, so {former_admin} stays its admin."
        )
    Project.objects.filter(pk=project.pk).update(owner=successor.user)
    return f"; {successor.user} now owns the project"
