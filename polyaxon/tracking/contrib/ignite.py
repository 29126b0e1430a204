"""The logger for PyTorch Ignite. Ignite's own `PolyaxonLogger` works too, since it imports our `Run`."""

from __future__ import annotations

from typing import Any

from .. import Run

try:
    from ignite.handlers import polyaxon_logger
except ImportError:  # before Ignite 0.5
    from ignite.contrib.handlers import polyaxon_logger


class Logger(polyaxon_logger.PolyaxonLogger):
    """Takes a `run`, or the options of `Run`."""

    def __init__(self, *args: Any, run: Any = None, **options: Any) -> None:
        self.experiment = run or Run(*args, **options)


PolyaxonLogger = PolyaxonIgniteLogger = Logger
