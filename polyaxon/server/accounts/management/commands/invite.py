from argparse import ArgumentParser
from typing import Any

from django.core.management.base import BaseCommand

from polyaxon.server.accounts.links import invitation
from polyaxon.server.accounts.management.users import add_user_arguments, named_user


class Command(BaseCommand):
    help = "Prints a link at which a user, who is created if need be, chooses a password."

    def add_arguments(self, parser: ArgumentParser) -> None:
        add_user_arguments(parser)

    def handle(self, *args: Any, username: str, admin: bool, **options: Any) -> None:
        self.stdout.write(invitation(None, named_user(username, admin)).link)
