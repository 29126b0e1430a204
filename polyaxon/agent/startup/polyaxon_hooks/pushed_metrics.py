"""Has the function that POLYAXON_PUSHES_WITH names write metrics to the job's spool, and not to its own server."""

from __future__ import annotations

import functools
import os
import time
from collections.abc import Mapping
from typing import Any

from .spool_file import SpoolFile


def adapt(module: Any) -> None:
    spool = SpoolFile(os.environ.get("POLYAXON_AGENT_SPOOL") or os.environ["POLYAXON_SPOOL"])
    function = os.environ["POLYAXON_PUSHES_WITH"].rpartition(".")[2]

    @functools.wraps(getattr(module, function))
    def push(metrics: Mapping[str, Any], *_: Any, **__: Any) -> None:
        spool.write([{"time": time.time(), "metrics": {name: float(value) for name, value in metrics.items()}}])

    setattr(module, function, push)
