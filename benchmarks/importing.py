"""`polyaxon import mlflow` from a database, beside what our server takes in from MLflow's clients."""

import contextlib
import os
import re
import subprocess
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import psycopg

from benchmarks import metrics_in, sides
from benchmarks.results import Result, seconds
from benchmarks.sides import MLFLOW, Side

METRICS = 10
LONG_RUNS, STEPS = 300, 1000
SHORT_RUNS, LOGGED_RUNS = 10_000, 200

ROWS = """
SET session_replication_role = replica;  -- which skips the checks of foreign keys
INSERT INTO experiments (experiment_id, name, artifact_location, lifecycle_stage, creation_time, last_update_time)
VALUES ({id}, 'source-{id}', 'mlflow-artifacts:/{id}', 'active', 1, 1);
INSERT INTO runs (run_uuid, name, user_id, status, start_time, end_time, lifecycle_stage, artifact_uri, experiment_id)
SELECT md5('{id}-' || n), 'run-' || n, 'ada', 'FINISHED', n, n + {steps}, 'active', 'mlflow-artifacts:/' || n, {id}
FROM generate_series(1, {runs}) n;
CREATE TEMPORARY TABLE keys AS
SELECT run_uuid, k FROM runs, generate_series(0, {metrics} - 1) k WHERE experiment_id = {id};
INSERT INTO params (run_uuid, key, value) SELECT run_uuid, 'p' || k, 'v' || k FROM keys;
INSERT INTO metrics (run_uuid, key, value, timestamp, step, is_nan)
SELECT run_uuid, 'm' || k, k + step / 4.0, 1000 + step, step, false FROM keys, generate_series(0, {steps} - 1) step;
INSERT INTO latest_metrics (run_uuid, key, value, timestamp, step, is_nan)
SELECT run_uuid, 'm' || k, k + ({steps} - 1) / 4.0, 999 + {steps}, {steps} - 1, false FROM keys;
ANALYZE
"""
STORED = """
SELECT count(DISTINCT experiment_id), sum(count) FROM metrics_series WHERE experiment_id IN (
    SELECT experiment_id FROM mlflow_record WHERE mlflow_experiment_id = %s
)
"""


class Cost(NamedTuple):
    seconds: float
    mebibytes: float


def measure(folder: Path) -> Iterator[Result]:
    with sides.both(folder) as (us, them):
        metrics_in.points_a_second(us, batches=2)
        small, long = (imported(us, them, *one, STEPS) for one in ((1, LONG_RUNS // 10), (2, LONG_RUNS)))
        points, taken_in = LONG_RUNS * METRICS * STEPS, metrics_in.points_a_second(us, metrics_in.BATCHES)
        yield Result(
            f"Importing {points:,} points", points / long.seconds, "metrics in", taken_in, "points/s", at_least=1
        )

        few, many = (imported(us, them, *one, 1) for one in ((3, SHORT_RUNS // 10), (4, SHORT_RUNS)))
        work, logged = f"Importing {SHORT_RUNS:,} short runs", runs_a_second(us)
        yield Result(work, SHORT_RUNS / many.seconds, "logging them, 4 clients", logged, "runs/s", at_least=1)

        for what, whole, tenth in (("points", long, small), ("runs", many, few)):
            work = f"The command's memory, importing those {what}"
            yield Result(work, whole.mebibytes, "a tenth of them", tenth.mebibytes, "MiB", at_most=1.25)


def imported(us: Side, them: Side, number: int, runs: int, steps: int) -> Cost:
    """Gives MLflow's database an experiment of this size, imports it, and checks what has arrived."""
    with psycopg.connect(them.database_url, autocommit=True) as source:
        source.execute(ROWS.format(id=number, runs=runs, steps=steps, metrics=METRICS))
    uri, name = them.database_url.replace("postgres://", "postgresql://"), f"source-{number}"
    cost = _run(us, "import", "mlflow", uri, "--experiment", name, "--no-artifacts")

    found = us.get(f"{MLFLOW}/experiments/get-by-name", experiment_name=name).json()["experiment"]["experiment_id"]
    with psycopg.connect(us.database_url) as database:
        assert database.execute(STORED, [int(found)]).fetchone() == (runs, runs * METRICS * steps)
    last = us.post(f"{MLFLOW}/runs/search", experiment_ids=[found], max_results=1).json()["runs"][0]["info"]["run_id"]
    assert [point["value"] for point in us.history(last, "m1").json()["metrics"]] == [1 + n / 4 for n in range(steps)]
    return cost


def runs_a_second(us: Side) -> float:
    params = [{"key": f"p{number}", "value": f"v{number}"} for number in range(METRICS)]
    points = [{"key": f"m{number}", "value": number, "timestamp": 1000, "step": 0} for number in range(METRICS)]

    def log(_: int) -> None:
        run = us.new_run()
        us.post(f"{MLFLOW}/runs/log-batch", run_id=run, params=params, metrics=points)
        us.post(f"{MLFLOW}/runs/update", run_id=run, status="FINISHED")

    with ThreadPoolExecutor(metrics_in.CLIENTS) as clients:
        return LOGGED_RUNS / seconds(lambda: list(clients.map(log, range(LOGGED_RUNS))))


def _run(us: Side, *arguments: str) -> Cost:
    """The peak is read while the command runs, since what `wait4` reports includes this process's own."""
    env = {"POLYAXON_HOST": str(us.http.base_url), "POLYAXON_TOKEN": us.http.headers["Authorization"].split()[-1]}
    command, began, peak = [sys.executable, "-P", "-m", "polyaxon", *arguments], time.perf_counter(), 0
    with subprocess.Popen(command, env=os.environ | env, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            if found := re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text()):
                peak = int(found[1])
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(0.05)
    assert process.returncode == 0
    return Cost(time.perf_counter() - began, peak / 1024)
