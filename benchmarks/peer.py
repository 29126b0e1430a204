"""MLflow's own server, as the peer: on PostgreSQL, with two web workers."""

import contextlib
import os
import signal
import subprocess
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import httpx

from tests.rig.services import RIG_HOME, free_port

PROGRAMS = RIG_HOME / "mlflow-server/bin"
WEB_WORKERS = 2
STARTS_WITHIN = 300
WITHOUT_JOBS = {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
"""Tracking does not use the runners of background jobs, which would count against its time and memory."""


@dataclass(frozen=True)
class Mlflow:
    url: str
    pid: int


@contextlib.contextmanager
def mlflow_server(folder: Path, database_url: str, *, as_it_comes: bool = False) -> Iterator[Mlflow]:
    """Is entered as soon as the server answers."""
    port, store = free_port(), database_url.replace("postgres://", "postgresql+psycopg2://")
    options = [f"--backend-store-uri={store}", f"--port={port}", f"--workers={WEB_WORKERS}"]
    env = os.environ | {"MLFLOW_DISABLE_TELEMETRY": "true", "PATH": f"{PROGRAMS}{os.pathsep}{os.environ['PATH']}"}
    env |= {} if as_it_comes else WITHOUT_JOBS
    with (folder / "mlflow.log").open("ab") as log:
        process = subprocess.Popen(
            [PROGRAMS / "mlflow", "server", *options], cwd=folder, env=env, stdout=log, stderr=log, process_group=0
        )
    try:
        server, deadline = Mlflow(f"http://127.0.0.1:{port}", process.pid), time.monotonic() + STARTS_WITHIN
        while not _answers(server):
            if process.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"MLflow did not start:\n{(folder / 'mlflow.log').read_text()}")
            time.sleep(0.1)
        yield server
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def _answers(server: Mlflow) -> bool:
    try:
        return httpx.get(f"{server.url}/health", verify=False, trust_env=False).is_success
    except httpx.TransportError:
        return False
