from typing import Any

from polyaxon.server.accounts.management.users import UserCommand
from polyaxon.server.accounts.tokens import issue_token


class Command(UserCommand):
    help = "Prints a new API token for a user, who is created if need be."

    def handle(self, *args: Any, username: str, admin: bool, **options: Any) -> None:
        self.stdout.write(issue_token(self.get_or_create_user(username, admin), "manage.py token"))
