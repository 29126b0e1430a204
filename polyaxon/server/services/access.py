"""Who may open an app."""

from django.core.exceptions import PermissionDenied
from django.db.models import QuerySet
from django.http import Http404

from polyaxon.server.accounts.models import User
from polyaxon.server.experiments.access import visible_experiments
from polyaxon.server.experiments.models import Dependency, Experiment, Purpose
from polyaxon.server.experiments.models.experiment import having
from polyaxon.server.projects.access import require, visible_projects
from polyaxon.server.projects.models import Role


def find_app(user: User, pk: int) -> Experiment:
    """Raises Http404, or PermissionDenied for one who may know of it but not open it."""
    app = (
        visible_experiments(user)
        .filter(having("is_service"), pk=pk)
        .select_related("last_use")
        .defer("sources")
        .first()
    )
    if not app:
        raise Http404(f"There is no notebook or TensorBoard {pk}.")
    if app.traits.is_personal:
        if app.user_id != user.pk:
            raise PermissionDenied(f"A notebook opens for its owner only, and {pk} is not yours.")
        require(user, app.project, Role.MEMBER, "Using a notebook")
    elif views_closed_to(user).filter(experiment=app).exists():
        raise PermissionDenied(f"TensorBoard {pk} shows runs that you may not read.")
    return app


def views_closed_to(user: User) -> QuerySet[Dependency]:
    """Where a TensorBoard shows a run that the user may not read."""
    views = Dependency.objects.filter(purpose=Purpose.VIEW, upstream__isnull=False)
    return views.exclude(upstream__project__in=visible_projects(user))
