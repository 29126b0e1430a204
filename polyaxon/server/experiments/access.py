"""Finds experiments, within what a user's roles in their projects allow."""

from django.db.models import QuerySet
from django.http import Http404

from polyaxon.server.accounts.models import User
from polyaxon.server.experiments.models import Experiment
from polyaxon.server.projects.access import require, visible_projects
from polyaxon.server.projects.models import Role


def visible_experiments(user: User) -> QuerySet[Experiment]:
    return Experiment.objects.filter(project__in=visible_projects(user))


def find_experiment(user: User, pk: int | str, role: Role = Role.VIEWER) -> Experiment:
    """Returns the experiment. Raises Http404 for an outsider, and PermissionDenied for too low a role."""
    experiment = (
        visible_experiments(user).select_related("project", "user", "outputs").defer("sources").filter(pk=pk).first()
    )
    if not experiment:
        raise Http404(f"There is no experiment {pk}.")
    if role != Role.VIEWER:
        require(user, experiment.project, role)
    return experiment


def role_to_delete(user: User, experiment: Experiment) -> Role:
    """Returns the role that a deletion takes. It cannot be undone, so members may delete only their own runs."""
    return Role.MEMBER if experiment.user_id == user.pk else Role.ADMIN
