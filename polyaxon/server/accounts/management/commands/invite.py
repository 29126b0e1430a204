from typing import Any

from polyaxon.server.accounts.links import invitation
from polyaxon.server.accounts.management.users import UserCommand


class Command(UserCommand):
    help = "Prints a link at which a user, who is created if need be, chooses a password."

    def handle(self, *args: Any, username: str, admin: bool, **options: Any) -> None:
        self.stdout.write(invitation(None, self.get_or_create_user(username, admin)).link)
