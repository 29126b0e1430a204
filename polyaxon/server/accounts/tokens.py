"""API tokens. Only their hashes are stored."""

import contextlib
import hashlib
import secrets
from datetime import datetime, timedelta

from django.conf import settings
from django.db import DatabaseError
from django.db.models import Q, QuerySet
from django.utils import timezone

from polyaxon.home import Home, login_name
from polyaxon.server.accounts.models import Token, User
from polyaxon.server.core.errors import disk_full_cause
from polyaxon.server.core.prepared import prepared
from polyaxon.storage.files import write_atomically

OWNER_TOKEN_NAME = "this machine's command line"
LAST_USED_INTERVAL = timedelta(minutes=1)


def create_token(user: User, name: str, lifetime: timedelta | None) -> tuple[Token, str]:
    """Returns a new token's row, and its secret, which cannot be had again."""
    secret, expires_at = secrets.token_hex(32), None if lifetime is None else timezone.now() + lifetime
    return user.tokens.create(name=name, digest=digest_of(secret), expires_at=expires_at), secret


def issue_token(user: User, name: str = "unnamed", lifetime: timedelta | None = None) -> str:
    return create_token(user, name, lifetime)[1]


def tokens_of(user: User) -> QuerySet[Token]:
    return _unexpired(timezone.now()).filter(user=user).order_by("-id")


def token_in(authorization: str) -> str | None:
    """Returns the token in an Authorization header, or None unless its scheme is Bearer or Token."""
    scheme, _, secret = authorization.partition(" ")
    return secret.strip() if scheme.lower() in ("bearer", "token") else None


def use_token(secret: str) -> Token | None:
    """Returns the token if it is valid, and records its use, at most once a minute."""
    token, now = _valid_token(secret), timezone.now()
    if token and (not token.last_used_at or now - token.last_used_at > LAST_USED_INTERVAL):
        try:
            Token.objects.filter(pk=token.pk).update(last_used_at=now)
        except DatabaseError as error:
            if not disk_full_cause(error):  # reads go on
                raise
    return token


def revoke(token: Token) -> None:
    token.delete()
    if settings.EMBEDDED:  # if it was the one in the home folder, the owner's commands need another
        ensure_owner(settings.HOME)


def ensure_owner(home: Home) -> None:
    """Gives whoever runs the embedded server an administrator's account, and a working token in the home folder."""
    with contextlib.suppress(OSError, ValueError):
        if _valid_token(home.token_file.read_text().strip()):
            return
    owner = User.objects.filter(is_superuser=True).order_by("-is_active", "id").first()
    owner = owner or User.objects.create_superuser(login_name("owner"))
    User.objects.filter(pk=owner.pk).update(is_active=True)
    write_atomically(home.token_file, issue_token(owner, OWNER_TOKEN_NAME))


def digest_of(secret: str) -> str:
    """Returns the hash that is stored for a secret. Secrets are random and long, so a quick unsalted one is enough."""
    return hashlib.sha512(secret.encode(errors="replace")).hexdigest()


def _valid_token(secret: str) -> Token | None:
    return _with_digest(digest_of(secret), timezone.now()).first()


@prepared
def _with_digest(digest: str, now: datetime) -> QuerySet[Token]:
    return _unexpired(now).filter(digest=digest, user__is_active=True).select_related("user")


def _unexpired(now: datetime) -> QuerySet[Token]:
    return Token.objects.filter(Q(expires_at=None) | Q(expires_at__gt=now))
