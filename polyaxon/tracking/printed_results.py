"""Runs a command, passes its output on, and tracks the results that it prints after a given mark.

A result is a JSON object with a `type`, a `sequence` number and a `value`. The value is JSON text again: a number, or a
map of metrics in which `default` is the main one.
"""

from __future__ import annotations

import json
import os
import shutil
import signal
import subprocess
import sys
import threading
from typing import Any, NamedTuple

from .calls import log_metrics

MAX_RESULT_LENGTH = 1_100_000
DRAIN_TIMEOUT = 2
"""Seconds to wait for the end of the output, which a process in the background may hold open."""


class ResultFormat(NamedTuple):
    mark: str
    metrics: dict[str, str]
    """The main metric's name, by the result's type."""
    intermediate: str
    """The type of the results whose sequence number is their step."""


def main(result_format: str, source: str, scratch_folder: str, *command: str) -> None:
    """Runs the command and then removes `scratch_folder`. Messages name `source` as what the results are meant for."""
    output, write_end = os.pipe()
    process = subprocess.Popen(command, stdout=write_end, stderr=write_end)
    # A stop signals every process. This one stays, for what the others print as they end.
    stopping = threading.Event()
    signal.signal(signal.SIGTERM, lambda *_: stopping.set())
    os.close(write_end)
    form = ResultFormat(**json.loads(result_format))
    relay = threading.Thread(target=_relay, args=(output, form, source), daemon=True)
    relay.start()
    code = process.wait()
    relay.join(None if stopping.is_set() else DRAIN_TIMEOUT)
    shutil.rmtree(scratch_folder, ignore_errors=True)
    os._exit(code if code >= 0 else 128 - code)  # An ordinary exit fails while the relay holds standard output.


def _relay(output: int, form: ResultFormat, source: str) -> None:
    unfinished = b""
    for chunk in iter(lambda: os.read(output, 1 << 16), b""):
        sys.stdout.buffer.write(chunk)
        sys.stdout.buffer.flush()
        lines, _, unfinished = (unfinished[-MAX_RESULT_LENGTH:] + chunk).rpartition(b"\n")
        # Only JSON knows where a result ends: its texts may hold `}'`, and other output may follow it.
        for rest in lines.decode(errors="replace").split(form.mark)[1:]:
            try:
                _track(json.JSONDecoder().raw_decode(rest)[0], form)
            except (ValueError, TypeError, LookupError, RecursionError) as error:
                print(f"polyaxon: a result for {source} was left out: {error}", flush=True)


def _track(result: dict[str, Any], form: ResultFormat) -> None:
    name, value = form.metrics[result["type"]], json.loads(result["value"], object_hook=_without_numpy)
    values = dict(value) if isinstance(value, dict) else {"default": value}
    reserved = form.metrics[form.intermediate]
    if values.pop(reserved, None) is not None:  # Early stopping would take it for an intermediate result.
        print(f"polyaxon: the key {reserved} of a result is left out; give it another name", flush=True)
    if "default" in values:
        values[name] = values.pop("default")
    else:
        print(f"polyaxon: this result has no `default`, so it does not count as the metric {name}", flush=True)
    log_metrics(values, step=result["sequence"] if result["type"] == form.intermediate else None)


def _without_numpy(encoded: dict[str, Any]) -> Any:
    return encoded.get("__ndarray__", encoded)
