"""Writes what MLflow would have stored."""

import sqlite3
import uuid
from contextlib import closing

import yaml

BEGAN = 1_500_000_000_000
SCHEMA_OF_2019 = """
    CREATE TABLE experiments (experiment_id INTEGER, name TEXT, artifact_location TEXT, lifecycle_stage TEXT);
    CREATE TABLE runs (
        run_uuid TEXT, name TEXT, user_id TEXT, status TEXT, start_time BIGINT, end_time BIGINT, lifecycle_stage TEXT,
        artifact_uri TEXT, experiment_id INTEGER
    );
    CREATE TABLE metrics (key TEXT, value FLOAT, timestamp BIGINT, run_uuid TEXT);
    CREATE TABLE params (key TEXT, value TEXT, run_uuid TEXT);
    CREATE TABLE tags (key TEXT, value TEXT, run_uuid TEXT);
    INSERT INTO experiments VALUES (1, 'old', '', 'active');
"""


class Mlruns:
    def __init__(self, path):
        self.path = path
        self.write("1", {"experiment_id": 1, "name": "churn", "lifecycle_stage": "active", "creation_time": BEGAN})

    def write(self, folder, meta=None, files=None):
        for name, text in ({"meta.yaml": yaml.safe_dump(meta)} if meta else {}).items() | (files or {}).items():
            (file := self.path / folder / name).parent.mkdir(parents=True, exist_ok=True)
            file.write_text(text)

    def run(self, run_id=None, files=None, experiment="1", **meta):
        """Writes a run, or writes it again, and gives its id."""
        run_id = run_id or uuid.uuid4().hex
        uri = f"file:///long/gone/mlruns/{experiment}/{run_id}/artifacts"
        facts = {"run_name": "a run", "status": 3, "start_time": BEGAN, "end_time": BEGAN + 5000, "artifact_uri": uri}
        self.write(f"{experiment}/{run_id}", facts | meta, files)
        return run_id

    def logged_model(self, run_id, files):
        key = f"m-{uuid.uuid4().hex}"
        meta = {"name": "model", "source_run_id": run_id, "status": 2, "creation_timestamp": BEGAN}
        self.write(
            f"1/models/{key}", meta | {"artifact_location": f"/long/gone/mlruns/1/models/{key}/artifacts"}, files
        )
        return key

    def version(self, number, source, files=None, **meta):
        self.write("models/best", {"name": "best", "creation_timestamp": BEGAN}, files)
        self.write(
            f"models/best/version-{number}", {"version": number, "source": source, "creation_timestamp": BEGAN} | meta
        )


def lines(steps):
    return "".join(f"{BEGAN + step} {step / 2} {step}\n" for step in steps)


def old_database(path, *statements):
    with closing(sqlite3.connect(path)) as database:
        database.executescript(";".join([SCHEMA_OF_2019, *statements]))
    return path


def run_row(run_id, artifacts=""):
    return f"INSERT INTO runs VALUES ('{run_id}', '', 'bob', 'FINISHED', 1000, 3000, 'active', '{artifacts}', 1)"
