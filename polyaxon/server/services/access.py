"""Decides who may open a service. One-time links turn into cookies; only their hashes are stored."""

import hashlib
import secrets
from collections.abc import Iterable
from datetime import datetime, timedelta

from django.core.exceptions import PermissionDenied
from django.db.models import QuerySet
from django.http import Http404
from django.utils import timezone

from polyaxon.server.accounts.models import User
from polyaxon.server.experiments.access import visible_experiments
from polyaxon.server.experiments.models import Dependency, Experiment, Purpose
from polyaxon.server.experiments.models.experiment import having
from polyaxon.server.projects.access import require, visible_projects
from polyaxon.server.projects.models import Role
from polyaxon.server.services.models import Visit

LINK_LIFE = timedelta(minutes=5)
COOKIE_LIFE = timedelta(days=7)


def find_service(user: User, pk: int) -> Experiment:
    """Returns a service that the user may open. Raises Http404, or PermissionDenied if they may only see it."""
    service = (
        visible_experiments(user)
        .filter(having("is_service"), pk=pk)
        .select_related("last_use")
        .defer("sources")
        .first()
    )
    if not service:
        raise Http404(f"There is no notebook, TensorBoard or service {pk}.")
    if service.traits.is_personal:
        if service.user_id != user.pk:
            raise PermissionDenied(f"A {service.traits.noun} opens for its owner only, and {pk} is not yours.")
        require(user, service.project, Role.MEMBER, f"Using a {service.traits.noun}")
    elif views_closed_to(user).filter(experiment=service).exists():
        raise PermissionDenied(f"TensorBoard {pk} shows runs that you may not read.")
    return service


def views_closed_to(user: User) -> QuerySet[Dependency]:
    """Returns the dependencies by which a TensorBoard shows a run that the user may not read."""
    views = Dependency.objects.filter(purpose=Purpose.VIEW, upstream__isnull=False)
    return views.exclude(upstream__project__in=visible_projects(user))


def create_link(user: User, service: Experiment) -> tuple[str, datetime]:
    """Gives a link's secret, and when it expires."""
    now, ticket = timezone.now(), secrets.token_urlsafe(32)
    Visit.objects.filter(expires_at__lte=now).delete()
    visit = Visit.objects.create(experiment=service, user=user, digest=_digest(ticket), expires_at=now + LINK_LIFE)
    return ticket, visit.expires_at


def redeem_link(service: int, ticket: str) -> str | None:
    """Trades a link's secret for a cookie's. Of two who try at once, one gets it."""
    cookie = secrets.token_urlsafe(32)
    link = _valid(service).filter(has_begun=False, digest=_digest(ticket))
    begun = link.update(has_begun=True, digest=_digest(cookie), expires_at=timezone.now() + COOKIE_LIFE)
    return cookie if begun else None


def user_with_cookie(service: int, cookies: Iterable[str]) -> User | None:
    """Returns the user whom one of the cookies signs in. A neighbour's script can plant others under our name."""
    visits = _valid(service).filter(has_begun=True, digest__in=list(map(_digest, cookies)))
    visit = visits.select_related("user").first()
    return visit.user if visit else None


def _valid(service: int) -> QuerySet[Visit]:
    return Visit.objects.filter(experiment_id=service, expires_at__gt=timezone.now(), user__is_active=True)


def _digest(secret: str) -> str:
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()
