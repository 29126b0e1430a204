"""Reading a metric's 2,500 points, and a chart of a million."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from operator import mul
from pathlib import Path

from benchmarks import sides
from benchmarks.results import Result, medians, seconds
from benchmarks.sides import BATCH, MLFLOW, Side

SHORT, LONG = 2500, 1_000_000
CHARTED = 2500
SPIKE_AT, SPIKE = 777_777, 50.0
ROUNDS = 31
BEGAN = 1_750_000_000_000


def measure(folder: Path) -> Iterator[Result]:
    with sides.both(folder) as (us, them):
        our_run, their_run = logged(us, SHORT), logged(them, SHORT)
        short = partial(us.get, _newest(us, "metrics"), name="loss")
        logged(us, LONG)
        chart = partial(us.get, _newest(us, "curves"), name="loss", points=CHARTED)
        as_mlflow, from_mlflow = partial(us.history, our_run, "loss"), partial(them.history, their_run, "loss")

        for found in (short().json()["loss"], as_mlflow().json()["metrics"], from_mlflow().json()["metrics"]):
            assert [(point["step"], point["value"]) for point in found] == [(n, _value(n)) for n in range(SHORT)]
        [line] = chart().json()["loss"][0]["lines"]
        assert (sum(line["count"]), max(line["max"])) == (LONG, SPIKE)
        assert math.isclose(math.fsum(map(mul, line["count"], line["mean"])), math.fsum(map(_value, range(LONG))))
        assert 0.9 * CHARTED <= len(line["mean"]) <= CHARTED

        requests: list[Callable[[], object]] = [short, as_mlflow, chart, from_mlflow]
        *ours, theirs = (1000 * took for took in medians(*(partial(seconds, ask) for ask in requests), rounds=ROUNDS))
    yield Result(f"A history of {SHORT:,} points", ours[0], "MLflow", theirs, "ms", at_most=1 / 5)
    yield Result("The same through MLflow's protocol", ours[1], "MLflow", theirs, "ms", at_most=1 / 5)
    yield Result(f"A chart of {LONG:,} points", ours[2], f"MLflow's {SHORT:,}", theirs, "ms", at_most=1)


def logged(side: Side, count: int) -> str:
    run = side.new_run()
    for start in range(0, count, BATCH):
        steps = range(start, min(start + BATCH, count))
        metrics = [{"key": "loss", "value": _value(n), "timestamp": BEGAN + 137 * n, "step": n} for n in steps]
        side.post(f"{MLFLOW}/runs/log-batch", run_id=run, metrics=metrics)
    return run


def _newest(us: Side, route: str) -> str:
    return f"/api/v1/experiments/{us.get('/api/v1/experiments/').json()['results'][0]['id']}/{route}/"


def _value(step: int) -> float:
    return SPIKE if step == SPIKE_AT else math.sin(step)
