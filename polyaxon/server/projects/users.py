"""What administrators do to accounts. There is no sign-up, and no deletion: runs and events keep their author."""

from typing import Any

from django.core.exceptions import PermissionDenied
from django.db import IntegrityError, transaction
from django.http import Http404, HttpRequest

from polyaxon.server.accounts import links
from polyaxon.server.accounts.models import User
from polyaxon.server.accounts.usernames import check_username
from polyaxon.server.audit.models import Action, record
from polyaxon.server.core.errors import Conflict, Refused

RIGHTS = {"is_active": "active", "is_staff": "staff", "is_superuser": "an administrator"}


def require_administrator(user: User) -> None:
    if not user.is_superuser:
        raise PermissionDenied("Only an administrator of the server manages accounts.")


def create_user(actor: User, username: str, admin: bool = False) -> User:
    """Creates an account with no password. An invitation lets its user choose one."""
    require_administrator(actor)
    user = User(username=User.normalize_username(username), is_staff=admin, is_superuser=admin)
    user.set_unusable_password()
    check_username(user.username)
    if existing := User.objects.filter(username__iexact=user.username).first():
        raise Conflict(f"There is already a user {existing.username!r}.")
    try:
        with transaction.atomic():
            user.save()
            record(actor, Action.ACCOUNT_CHANGED, None, f"{user} was made" + ", as an administrator" * admin)
    except IntegrityError:
        raise Conflict(f"There is already a user {user.username!r}.") from None
    return user


@transaction.atomic
def update_user(actor: User, user: User, **changes: Any) -> None:
    """Changes an account's names, its email address, or the flags in RIGHTS."""
    require_administrator(actor)
    rights = {name: changes[name] for name in RIGHTS if name in changes and changes[name] != getattr(user, name)}
    if rights and user == actor:
        raise Refused("You cannot take away your own rights; ask another administrator.")
    if changes.get("is_superuser", user.is_superuser) and not changes.get("is_staff", user.is_staff):
        raise Refused("An administrator must be staff too.")
    User.objects.filter(pk=user.pk).update(**changes)
    for name, has in rights.items():
        record(actor, Action.ACCOUNT_CHANGED, None, f"{user} is {'now' if has else 'no longer'} {RIGHTS[name]}")


@transaction.atomic
def invite(request: HttpRequest, actor: User, username: str) -> links.Link:
    """Returns a link at which the user chooses a password. It opens the account, so the audit trail says who had it."""
    require_administrator(actor)
    if not (user := User.objects.filter(username=username, is_active=True).first()):
        raise Http404(f"There is no active user {username!r}.")
    record(actor, Action.ACCOUNT_CHANGED, None, f"{user} was invited to choose a password")
    return links.invitation(request, user)
