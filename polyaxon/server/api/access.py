from uuid import UUID

from django.db.models import BigIntegerField, QuerySet
from rest_framework.views import APIView

from polyaxon.server.accounts.models import User
from polyaxon.server.api.authentication import BrowserSession, HasToken, JobToken, UserToken, user_of
from polyaxon.server.core.prepared import prepared
from polyaxon.server.experiments.access import find_experiment
from polyaxon.server.experiments.models import Experiment
from polyaxon.server.projects.access import visible_projects
from polyaxon.server.projects.models import Role


class OpenToJobs(APIView):
    """A route that accepts a job's token as well as a user's."""

    authentication_classes = [JobToken, UserToken, BrowserSession]
    permission_classes = [HasToken]

    def experiment(self, pk: int, role: Role = Role.VIEWER) -> Experiment:
        """Returns the calling job's own experiment, whatever `pk` is; or for a user, the one with that id."""
        own = self.request.auth
        return own if isinstance(own, Experiment) else find_experiment(user_of(self.request), pk, role)


def find_for_role(user: User | None, role: Role, fields: tuple[str, ...], key: int | UUID) -> Experiment | None:
    """Returns the experiment if the user has the role in its project. Without a user, the caller checks rights."""
    if isinstance(key, int) and key > BigIntegerField.MAX_BIGINT:
        return None
    by, flags = "uuid" if isinstance(key, UUID) else "pk", user and (user.is_active, user.is_superuser)
    return _found(key, by=by, user=user, flags=flags, role=role, fields=fields).first()


@prepared
def _found(
    key: int | UUID, *, by: str, user: User | None, flags: object, role: Role, fields: tuple[str, ...]
) -> QuerySet[Experiment]:
    """Builds the query. The user's `flags` are part of its cache key, since its SQL depends on them."""
    rows = Experiment.objects.filter(project__in=visible_projects(user, role)) if user else Experiment.objects.all()
    return (rows.only(*fields) if fields else rows).filter(**{by: key})
