from typing import Any

from django.core.management import call_command
from django.core.management.base import BaseCommand

from polyaxon.server.ops.startup import await_database


class Command(BaseCommand):
    help = "Waits for the database, and migrates it."

    def handle(self, *args: Any, **options: Any) -> None:
        await_database()
        call_command("migrate", interactive=False)
