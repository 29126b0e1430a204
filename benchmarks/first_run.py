"""From nothing to a first result, and the memory of a server at rest, beside MLflow's."""

import statistics
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import psutil

from benchmarks.peer import mlflow_server
from benchmarks.results import Result, seconds
from tests.rig.services import Postgres
from tests.support.platform import Platform

ROUNDS = 3
REST = 10
"""Seconds for which a server is left alone before its memory is read."""


def measure(folder: Path) -> Iterator[Result]:
    (folder / "postgres").mkdir()
    postgres = Postgres(folder / "postgres")
    postgres.start()
    try:
        rounds = [
            (*_ours(folder), *_mlflows(folder, postgres), *_mlflows(folder, postgres, as_it_comes=True))
            for _ in range(ROUNDS)
        ]
    finally:
        postgres.stop()
    our_time, our_memory, lean_time, lean_memory, usual_time, usual_memory = map(
        statistics.median, zip(*rounds, strict=True)
    )
    work, lean = "Empty home until the first experiment has finished", "without its job runners"
    yield Result(work, our_time, "MLflow's start alone, as it comes", usual_time, "s", at_most=1 / 4)
    yield Result(work, our_time, f"the same, {lean}", lean_time, "s", at_most=1 / 4)
    yield Result("Memory at rest", our_memory, "MLflow, as it comes", usual_memory, "MiB", at_most=1 / 3)
    yield Result("Memory at rest", our_memory, f"the same, {lean}", lean_memory, "MiB", at_most=1 / 3)


def _ours(folder: Path) -> tuple[float, float]:
    with closing(Platform(Path(tempfile.mkdtemp(dir=folder)))) as platform:
        file = platform.write("echo hello")
        taken = seconds(lambda: platform.cli("run", "-f", file, "--wait").check_returncode())
        return taken, _memory_at_rest(platform.home.running_server().pid)


def _mlflows(folder: Path, postgres: Postgres, *, as_it_comes: bool = False) -> tuple[float, float]:
    database_url, began = postgres.new_database(), time.perf_counter()
    with mlflow_server(folder, database_url, as_it_comes=as_it_comes) as server:
        return time.perf_counter() - began, _memory_at_rest(server.pid)


def _memory_at_rest(pid: int) -> float:
    """Proportional set sizes, so that what a server's processes share counts once."""
    time.sleep(REST)
    server = psutil.Process(pid)
    return sum(process.memory_full_info().pss for process in [server, *server.children(recursive=True)]) / 2**20
