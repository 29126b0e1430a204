from typing import Any

from django.core.management import call_command
from django.core.management.base import BaseCommand

from polyaxon.server.ops.backup import restore


class Command(BaseCommand):
    help = (
        "Run it once after pg_restore, before the workers and the monitor start. It migrates, stops every experiment "
        "that had not ended at the dump, and passes over the ids of later ones whose logs are in the storage."
    )

    def handle(self, *args: Any, **options: Any) -> None:
        call_command("migrate", verbosity=0, skip_checks=True)
        stopped = restore.stop_unfinished()
        restore.skip_stored_ids()
        self.stdout.write(f"Stopped, since they had not ended at the dump: {', '.join(map(str, stopped)) or 'none'}.")
