"""Our API and MLflow's server, each with a database of its own in one PostgreSQL, and with as many web workers."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import httpx

from benchmarks import peer
from tests.rig.services import Postgres, Redis, Service
from tests.support.production import Production

Started = TypeVar("Started", bound=Service)

MLFLOW = "/api/2.0/mlflow"
BATCH = 1000
"""The most points that MLflow takes in one request."""


@dataclass(frozen=True)
class Side:
    http: httpx.Client
    database_url: str

    def get(self, path: str, **query: Any) -> httpx.Response:
        return self.http.get(path, params=query).raise_for_status()

    def post(self, path: str, **body: Any) -> httpx.Response:
        return self.http.post(path, json=body).raise_for_status()

    def new_run(self) -> str:
        return str(self.post(f"{MLFLOW}/runs/create", experiment_id="0").json()["run"]["info"]["run_id"])

    def history(self, run: str, name: str) -> httpx.Response:
        return self.get(f"{MLFLOW}/metrics/get-history", run_id=run, metric_key=name, max_results=25_000)


@contextlib.contextmanager
def both(folder: Path) -> Iterator[tuple[Side, Side]]:
    with running(Postgres, folder) as postgres, ours(folder, postgres) as us, theirs(folder, postgres) as them:
        yield us, them


@contextlib.contextmanager
def ours(folder: Path, postgres: Postgres) -> Iterator[Side]:
    """The API alone, since no request that is timed leaves work for a worker or the monitor."""
    with (
        running(Redis, folder) as redis,
        contextlib.closing(Production(folder, postgres, redis, web_workers=peer.WEB_WORKERS)) as platform,
    ):
        env, platform.commands = platform.env, {"api": platform.commands["api"]}
        platform.manage("migrate")
        env["POLYAXON_TOKEN"] = platform.manage("token", "ada").strip()  # no administrator, so her rights are looked up
        platform.start_parts()
        with _client(env["POLYAXON_HOST"], Authorization=f"Bearer {env['POLYAXON_TOKEN']}") as http:
            yield Side(http, env["POLYAXON_DATABASE_URL"])


@contextlib.contextmanager
def theirs(folder: Path, postgres: Postgres) -> Iterator[Side]:
    database_url = postgres.new_database()
    with peer.mlflow_server(folder, database_url) as server, _client(server.url) as http:
        yield Side(http, database_url)


@contextlib.contextmanager
def running(kind: type[Started], folder: Path) -> Iterator[Started]:
    (own := folder / kind.__name__.lower()).mkdir()
    service = kind(own)
    try:
        service.start()
        yield service
    finally:
        service.stop()


def _client(url: str, **headers: str) -> httpx.Client:
    # MLflow drops a connection after 5 s of silence, and the sides wait for each other.
    limits = httpx.Limits(keepalive_expiry=2)
    return httpx.Client(base_url=url, headers=headers, timeout=120, limits=limits, verify=False, trust_env=False)
