"""Runs a trial's command, passes its output on, and tracks the results that NNI's SDK prints into it."""

from __future__ import annotations

import json
import os
import shutil
import signal
import subprocess
import sys
import threading
from typing import Any

from .calls import log_metrics

MARK = "NNISDK_MEb'"
MAX_RESULT_LENGTH = 1_100_000
LAST_WORDS = 2
"""Seconds to wait for the end of the output, which a process in the background may hold open."""


def main(final: str, intermediate: str, *command: str) -> None:
    output, trial_end = os.pipe()
    trial = subprocess.Popen(command, stdout=trial_end, stderr=trial_end)
    # A stop signals every process. This one stays, for what the others print as they end.
    stopping = threading.Event()
    signal.signal(signal.SIGTERM, lambda *_: stopping.set())
    os.close(trial_end)
    relay = threading.Thread(target=_relay, args=(output, {"FINAL": final, "PERIODICAL": intermediate}), daemon=True)
    relay.start()
    code = trial.wait()
    relay.join(None if stopping.is_set() else LAST_WORDS)
    shutil.rmtree(os.environ["NNI_SYS_DIR"], ignore_errors=True)
    os._exit(code if code >= 0 else 128 - code)  # An ordinary exit fails while the relay holds standard output.


def _relay(output: int, names: dict[str, str]) -> None:
    unfinished = b""
    for chunk in iter(lambda: os.read(output, 1 << 16), b""):
        sys.stdout.buffer.write(chunk)
        sys.stdout.buffer.flush()
        lines, _, unfinished = (unfinished[-MAX_RESULT_LENGTH:] + chunk).rpartition(b"\n")
        # Only JSON knows where a result ends: its texts may hold `}'`, and other output may follow it.
        for rest in lines.decode(errors="replace").split(MARK)[1:]:
            try:
                _track(json.JSONDecoder().raw_decode(rest)[0], names)
            except (ValueError, TypeError, LookupError, RecursionError) as error:
                print(f"polyaxon: a result for NNI was left out: {error}", flush=True)


def _track(result: dict[str, Any], names: dict[str, str]) -> None:
    name, value = names[result["type"]], json.loads(result["value"], object_hook=_without_numpy)
    values = dict(value) if isinstance(value, dict) else {"default": value}
    if values.pop(names["PERIODICAL"], None) is not None:  # The assessor would take it for a report.
        print(f"polyaxon: the key {names['PERIODICAL']} of a result is left out; give it another name", flush=True)
    if "default" in values:
        values[name] = values.pop("default")
    else:
        print(f"polyaxon: this result has no `default`, so it does not count as the metric {name}", flush=True)
    log_metrics(values, step=result["sequence"] if result["type"] == "PERIODICAL" else None)


def _without_numpy(encoded: dict[str, Any]) -> Any:
    return encoded.get("__ndarray__", encoded)
