from typing import Any

from django.core.management.base import CommandError
from django.core.management.commands import migrate
from django.db import connections

from polyaxon.server.ops.schema import NewerStore, keeping_used_ids, refuse_newer_store


class Command(migrate.Command):
    """Django's `migrate`, which also refuses a database that a newer version wrote, and keeps SQLite's used ids."""

    def handle(self, *args: Any, **options: Any) -> None:
        try:
            refuse_newer_store()
        except NewerStore as error:
            raise CommandError(error) from None
        with keeping_used_ids(connections[options["database"]]):
            super().handle(*args, **options)
