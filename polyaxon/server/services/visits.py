"""One-time links, and the cookies that they turn into. Only their hashes are stored."""

import hashlib
import secrets
from collections.abc import Iterable
from datetime import datetime, timedelta

from django.db.models import QuerySet
from django.utils import timezone

from polyaxon.server.accounts.models import User
from polyaxon.server.experiments.models import Experiment
from polyaxon.server.services.models import Visit

LINK_LIFE = timedelta(minutes=5)
COOKIE_LIFE = timedelta(days=7)


def invite(user: User, app: Experiment) -> tuple[str, datetime]:
    """Gives a link's secret, and when it expires."""
    now, ticket = timezone.now(), secrets.token_urlsafe(32)
    Visit.objects.filter(expires_at__lte=now).delete()
    visit = Visit.objects.create(experiment=app, user=user, digest=_digest(ticket), expires_at=now + LINK_LIFE)
    return ticket, visit.expires_at


def begin(app: int, ticket: str) -> str | None:
    """Trades a link's secret for a cookie's. Of two who try at once, one gets it."""
    cookie = secrets.token_urlsafe(32)
    link = _valid(app).filter(has_begun=False, digest=_digest(ticket))
    begun = link.update(has_begun=True, digest=_digest(cookie), expires_at=timezone.now() + COOKIE_LIFE)
    return cookie if begun else None


def visitor(app: int, cookies: Iterable[str]) -> User | None:
    """There may be several cookies, since a neighbour's script can plant one under our name."""
    visits = _valid(app).filter(has_begun=True, digest__in=list(map(_digest, cookies)))
    visit = visits.select_related("user").first()
    return visit.user if visit else None


def _valid(app: int) -> QuerySet[Visit]:
    return Visit.objects.filter(experiment_id=app, expires_at__gt=timezone.now(), user__is_active=True)


def _digest(secret: str) -> str:
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()
