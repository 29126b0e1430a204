from argparse import ArgumentParser
from typing import Any

from celery.bootsteps import StartStopStep
from django.core.management.base import BaseCommand

from polyaxon.server.core.celery import WORKER_OPTIONS, app
from polyaxon.server.core.gc_tuning import tune_gc
from polyaxon.server.ops.startup import await_schema
from polyaxon.server.scheduler import heartbeat

PULSE_EVERY = 2


class Command(BaseCommand):
    help = "Starts, follows and ends experiments. On SIGTERM it finishes the tasks that it has begun."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--concurrency", type=int, default=WORKER_OPTIONS["concurrency"], help="Threads.")

    def handle(self, *args: Any, concurrency: int, **options: Any) -> None:
        await_schema()
        app.steps["consumer"].add(Pulse)
        chosen: dict[str, Any] = {"concurrency": concurrency, "quiet": True, "redirect_stdouts": False}
        worker = app.Worker(**WORKER_OPTIONS | chosen)
        tune_gc()
        worker.start()


class Pulse(StartStopStep):
    """Beats while the worker is connected to the broker, and its loop turns."""

    requires = ("celery.worker.consumer.tasks:Tasks",)

    def start(self, parent: Any) -> None:
        self._beat = parent.timer.call_repeatedly(PULSE_EVERY, heartbeat.beat, ["worker"])

    def stop(self, parent: Any) -> None:
        if beat := getattr(self, "_beat", None):
            beat.cancel()
