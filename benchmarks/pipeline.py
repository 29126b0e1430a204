"""Local chains of steps that do nothing: the pause between two steps, and the cost of a step as the chain grows."""

import json
import statistics
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import psutil

from benchmarks.results import Result, seconds
from tests.support.platform import Platform

SHORT, LONG = 100, 1000
PAUSE_LIMIT_MS = 300


@dataclass(frozen=True)
class Chain:
    pauses_ms: list[float]
    ms_a_step: float
    cpu_ms_a_step: float


def measure(folder: Path) -> Iterator[Result]:
    with closing(Platform(folder)) as platform:
        run_chain(platform, 5)  # the server imports much of its code at the first run
        # Before and after, so that neither a change in the machine's load nor a fuller database favours one side.
        before, long, after = (run_chain(platform, steps) for steps in (SHORT, LONG, SHORT))

    work, beside = f"From one step's end to the next one's start, in a chain of {LONG:,}", "the limit"
    yield Result(f"{work}: the median", statistics.median(long.pauses_ms), beside, PAUSE_LIMIT_MS, "ms", at_most=1)
    slow = statistics.quantiles(long.pauses_ms, n=20)[-1]
    yield Result("The same: the 95th percentile", slow, beside, PAUSE_LIMIT_MS, "ms")
    beside, time = f"one of {SHORT}", (before.ms_a_step + after.ms_a_step) / 2
    yield Result(f"A step of a pipeline of {LONG:,}", long.ms_a_step, beside, time, "ms", at_most=1)
    cpu = (before.cpu_ms_a_step + after.cpu_ms_a_step) / 2
    yield Result("The server's CPU time for such a step", long.cpu_ms_a_step, beside, cpu, "ms")


def run_chain(platform: Platform, length: int) -> Chain:
    client, clock = platform.client, platform.folder / "clock"
    project, server = client.me()["default_project"], psutil.Process(platform.home.running_server().pid)
    # The commands read the clock themselves, since a run's own times leave out what is done around its command.
    steps = {
        f"s{number}": {"needs": [f"s{number - 1}"] * bool(number), "run": {"cmd": f"date '+{number} %s.%N' >> {clock}"}}
        for number in range(length)
    }
    file = json.dumps({"version": 1, "kind": "pipeline", "steps": steps})

    def run() -> None:
        pipeline = client.wait(client.submit(project, file)["id"])
        assert pipeline["pipeline"]["counts"] == {"succeeded": length}, pipeline["message"]

    clock.write_text("")
    cpu = sum(server.cpu_times()[:2])
    took = seconds(run)
    cpu = sum(server.cpu_times()[:2]) - cpu
    numbers, times = zip(*map(str.split, clock.read_text().splitlines()), strict=True)
    assert list(map(int, numbers)) == list(range(length))
    pauses = [1000 * (later - earlier) for earlier, later in pairwise(map(float, times))]
    return Chain(pauses, 1000 * took / length, 1000 * cpu / length)
