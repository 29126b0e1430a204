from argparse import ArgumentParser
from typing import Any

from django.core.management.base import BaseCommand

from polyaxon.server.accounts.management.users import add_user_arguments, named_user
from polyaxon.server.accounts.tokens import issue_token


class Command(BaseCommand):
    help = "Prints a new API token for a user, who is created if need be."

    def add_arguments(self, parser: ArgumentParser) -> None:
        add_user_arguments(parser)

    def handle(self, *args: Any, username: str, admin: bool, **options: Any) -> None:
        self.stdout.write(issue_token(named_user(username, admin), "manage.py token"))
