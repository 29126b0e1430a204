"""The base of the `manage.py` commands that act on one user."""

from argparse import ArgumentParser

from django.core.management.base import BaseCommand, CommandError

from polyaxon.server.accounts.models import User
from polyaxon.server.accounts.usernames import check_username
from polyaxon.server.core.errors import Refused


class UserCommand(BaseCommand):
    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("username")
        parser.add_argument("--admin", action="store_true", help="Make the user an administrator.")

    def get_or_create_user(self, username: str, admin: bool) -> User:
        try:
            check_username(username)
        except Refused as error:
            raise CommandError(str(error)) from None
        user = User.objects.filter(username=username).first() or User.objects.create_user(username)
        if not user.is_active:
            raise CommandError(f"{user} is deactivated, and so could not sign in. Activate the account in /admin/.")
        if admin:
            User.objects.filter(pk=user.pk).update(is_staff=True, is_superuser=True)
        return user
