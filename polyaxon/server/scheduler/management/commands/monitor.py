import logging
import os
import signal
import sys
import threading
import time
from typing import Any

from django.conf import settings
from django.core.management.base import BaseCommand

from polyaxon.server.ops.startup import await_schema
from polyaxon.server.scheduler import heartbeat
from polyaxon.server.scheduler.leadership import Candidate, own_name
from polyaxon.server.scheduler.monitor import Monitor
from polyaxon.storage.files import try_to_lock

logger = logging.getLogger(__name__)


class Command(BaseCommand):
    help = "Watches the backend, collects logs and wakes the workers. Of several, one works and the others stand by."

    def handle(self, *args: Any, **options: Any) -> None:
        await_schema()
        settings.HOME.make()
        with (settings.HOME.path / "monitor.lock").open("w") as lock:
            while not try_to_lock(lock):  # monitors with one home have one name, so only one may stand
                time.sleep(0.5)
            _run(Candidate())


def _run(candidate: Candidate) -> None:
    """A monitor's threads cannot be stopped, and all that they do is safe to cut off. So it ends with its process."""
    is_ending = threading.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: is_ending.set())
    work = threading.Thread(target=Monitor().run, daemon=True)
    logger.info("The monitor %s stands by", own_name())
    while not is_ending.wait(0.2):
        heartbeat.beat("monitor")
        if not work.ident:
            if candidate.is_leader:
                logger.info("The monitor %s leads", own_name())
                work.start()
        elif not candidate.is_leader:
            logger.warning("The monitor %s could not renew its lead, and starts again", own_name())
            os.execv(sys.executable, sys.orig_argv)
        elif not work.is_alive():
            break
    candidate.withdraw()
    os._exit(0 if is_ending.is_set() else 1)
