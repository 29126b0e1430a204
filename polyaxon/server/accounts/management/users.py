"""How the operator's commands name a user."""

from argparse import ArgumentParser

from django.core.exceptions import ValidationError
from django.core.management.base import CommandError

from polyaxon.server.accounts.models import User


def add_user_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("username")
    parser.add_argument("--admin", action="store_true", help="Make the user an administrator.")


def named_user(username: str, admin: bool) -> User:
    try:
        User._meta.get_field("username").clean(username, None)
    except ValidationError:
        raise CommandError("A username has up to 150 letters, digits and @ . + - _ characters.") from None
    user = User.objects.filter(username=username).first() or User.objects.create_user(username)
    if not user.is_active:
        raise CommandError(f"{user} is deactivated, and so could not sign in. Activate the account in /admin/.")
    if admin:
        User.objects.filter(pk=user.pk).update(is_staff=True, is_superuser=True)
    return user
