"""Logs as one JSON object a line. The settings name this module, so it imports nothing of Django's."""

import json
import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import UTC, datetime

from polyaxon.server.core.celery import RECONCILE

EXPERIMENTS_ROUTES = re.compile(r"/(?:api/v1/experiments|experiments|admin/experiments/experiment)/([0-9]{1,18})/")

_current_experiment: ContextVar[int | None] = ContextVar("experiment", default=None)


class JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        fields = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname,
            "logger": record.name,
            "message": record.getMessage(),
            "experiment": _experiment_of(record),
            "exception": self.formatException(record.exc_info) if record.exc_info else None,
        }
        return json.dumps({name: value for name, value in fields.items() if value is not None})


@contextmanager
def log_context(experiment: int | None) -> Iterator[None]:
    """Adds the experiment's id to what is logged in the block, unless a record has `extra={"experiment": ID}`."""
    before = _current_experiment.set(experiment)
    try:
        yield
    finally:
        _current_experiment.reset(before)


def experiment_in(path: str) -> int | None:
    return int(route[1]) if (route := EXPERIMENTS_ROUTES.match(path)) else None


def _experiment_of(record: logging.LogRecord) -> int | None:
    if experiment := getattr(record, "experiment", None) or _current_experiment.get():
        return int(experiment)
    # Celery and Django report a failure after our code has returned, and attach the task or the request.
    task = getattr(record, "data", None)
    if isinstance(task, dict) and task.get("name") == RECONCILE:
        return int(argument[0]) if (argument := re.search("[0-9]+", str(task.get("args")))) else None
    return experiment_in(getattr(getattr(record, "request", None), "path_info", ""))
