"""Links that sign a browser in, once. Only their hashes are stored."""

import secrets
from dataclasses import dataclass
from datetime import datetime, timedelta

from django.conf import settings
from django.http import HttpRequest
from django.utils import timezone
from django.utils.http import urlencode

from polyaxon.server.accounts.models import LoginLink, User
from polyaxon.server.accounts.tokens import digest_of

LINK_LIFETIME = timedelta(minutes=5)
INVITATION_LIFETIME = timedelta(days=3)


@dataclass(frozen=True)
class Link:
    link: str
    expires_at: datetime


def login_link(request: HttpRequest, user: User, page: str = "/") -> Link:
    return _make(request, LoginLink(user=user, expires_at=timezone.now() + LINK_LIFETIME), page)


def invitation(request: HttpRequest | None, user: User) -> Link:
    """Returns a link whose holder chooses the user's password, a first or a new one. It voids an earlier invitation."""
    user.login_links.filter(is_invitation=True).delete()
    return _make(
        request, LoginLink(user=user, is_invitation=True, expires_at=timezone.now() + INVITATION_LIFETIME), "/"
    )


def find(ticket: str) -> LoginLink | None:
    working = LoginLink.objects.filter(expires_at__gt=timezone.now(), user__is_active=True)
    return working.filter(digest=digest_of(ticket)).select_related("user").first()


def redeem(link: LoginLink) -> bool:
    """Uses up a link, and returns whether this call did. Of two who try at once, one succeeds."""
    return bool(LoginLink.objects.filter(pk=link.pk).delete()[0])


def _make(request: HttpRequest | None, row: LoginLink, page: str) -> Link:
    query = {"ticket": secrets.token_urlsafe(32)} | ({} if page == "/" else {"next": page})
    row.digest = digest_of(query["ticket"])
    row.save()
    path = f"{settings.LOGIN_URL}?{urlencode(query)}"
    return Link(request.build_absolute_uri(path) if request else settings.URL + path, row.expires_at)
