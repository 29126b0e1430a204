"""What one logging call costs the training process, beside MLflow's asynchronous call."""

import json
import os
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from benchmarks import peer, sides
from benchmarks.results import Result
from tests.rig.services import Postgres

CALLS, ROUNDS = 200, 5
SCRIPT = f"""
import statistics, time
{{begin}}
rounds = []
for first in range(0, {CALLS * ROUNDS}, {CALLS}):
    began = time.perf_counter()
    for step in range(first, first + {CALLS}):
        {{call}}
    rounds.append(time.perf_counter() - began)
    {{between_rounds}}
print(statistics.median(rounds) / {CALLS} * 1e6)
"""
OURS = SCRIPT.format(
    begin="from polyaxon import tracking", call="tracking.log_metric('loss', step / 7, step=step)", between_rounds=""
)
THEIRS = SCRIPT.format(
    begin="import mlflow; mlflow.start_run()",
    call="mlflow.log_metric('loss', step / 7, step=step, synchronous=False)",
    between_rounds="mlflow.flush_async_logging()",
)
LOGGED = [(step, step / 7) for step in range(CALLS * ROUNDS)]


def measure(folder: Path) -> Iterator[Result]:
    with sides.running(Postgres, folder) as postgres, sides.theirs(folder, postgres) as them:
        run = them.new_run()
        where = {"MLFLOW_TRACKING_URI": str(them.http.base_url), "MLFLOW_RUN_ID": run}
        theirs = _microseconds(peer.PROGRAMS / "python", THEIRS, folder, MLFLOW_DISABLE_TELEMETRY="true", **where)
        assert sorted((one["step"], one["value"]) for one in them.history(run, "loss").json()["metrics"]) == LOGGED

        (spool := folder / "spool").mkdir()
        ours = _microseconds(sys.executable, OURS, folder, POLYAXON_SPOOL=str(spool))
        records = [json.loads(line) for file in sorted(spool.iterdir()) for line in file.read_text().splitlines()]
        assert [(record["step"], record["metrics"]["loss"]) for record in records] == LOGGED
    yield Result("One logging call", ours, "MLflow, asynchronous", theirs, "µs", at_most=1 / 60)


def _microseconds(python: str | Path, script: str, folder: Path, **env: str) -> float:
    command = [python, "-c", script]
    printed = subprocess.run(command, cwd=folder, env=os.environ | env, check=True, stdout=subprocess.PIPE, timeout=600)
    return float(printed.stdout.splitlines()[0])
