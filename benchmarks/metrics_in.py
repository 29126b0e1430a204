"""Points a second that four clients can log at once, in full batches of MLflow's protocol."""

import json
import math
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from http.client import HTTPConnection
from pathlib import Path

from benchmarks import sides
from benchmarks.results import Result, medians, seconds
from benchmarks.sides import BATCH, MLFLOW, Side

CLIENTS = 4
NAMES = [f"metric_{number}" for number in range(10)]
STEPS_A_BATCH = BATCH // len(NAMES)
BATCHES = 20
ROUNDS = 3
BEGAN = 1_750_000_000_000


def measure(folder: Path) -> Iterator[Result]:
    with sides.both(folder) as pair:
        for side in pair:
            points_a_second(side, batches=2)
        ours, theirs = medians(*(partial(points_a_second, side, BATCHES) for side in pair), rounds=ROUNDS)
    work = f"Metrics in: {CLIENTS} clients, batches of {BATCH:,}"
    yield Result(work, ours, "MLflow", theirs, "points/s", at_least=10)


def points_a_second(side: Side, batches: int) -> float:
    """Each client has a run of its own. They share the servers' cores, so their bodies are made beforehand."""

    def send(bodies: list[bytes]) -> None:
        url, headers = side.http.base_url, {**side.http.headers, "content-type": "application/json"}
        with closing(HTTPConnection(url.host, url.port, timeout=120)) as client:
            for body in bodies:
                client.request("POST", f"{MLFLOW}/runs/log-batch", body, headers)
                answer = client.getresponse()
                assert (answer.status, answer.read()) == (200, b"{}")

    runs = [side.new_run() for _ in range(CLIENTS)]
    bodies = [[_batch(run, number) for number in range(batches)] for run in runs]
    with ThreadPoolExecutor(CLIENTS) as clients:
        took = seconds(lambda: list(clients.map(send, bodies)))
    for run, name in zip(runs, NAMES, strict=False):
        stored = sorted((point["step"], point["value"]) for point in side.history(run, name).json()["metrics"])
        assert stored == [(step, _value(name, step)) for step in range(batches * STEPS_A_BATCH)]
    return CLIENTS * batches * BATCH / took


def _batch(run: str, number: int) -> bytes:
    steps = range(number * STEPS_A_BATCH, (number + 1) * STEPS_A_BATCH)
    metrics = [
        {"key": name, "value": _value(name, step), "timestamp": BEGAN + step, "step": step}
        for step in steps
        for name in NAMES
    ]
    return json.dumps({"run_id": run, "metrics": metrics}).encode()


def _value(name: str, step: int) -> float:
    return math.sin(step) + NAMES.index(name)
