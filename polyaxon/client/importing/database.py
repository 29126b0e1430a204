"""Reads MLflow's database as its tables are, read-only. MLflow's own store would upgrade or create the schema."""

import math
import sqlite3
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import groupby
from operator import itemgetter, methodcaller
from pathlib import Path
from typing import Any, Self

import sqlalchemy as sa

from polyaxon.client.importing import source
from polyaxon.client.importing.source import BadSource, Item, Model, Point, Unreadable
from polyaxon.client.transport import Json

PAGE = 200
NEEDED = ("experiments", "runs", "metrics", "params", "tags")
TABLES = (
    *NEEDED,
    *("experiment_tags", "datasets", "inputs", "input_tags"),
    *("logged_models", "logged_model_params", "logged_model_tags", "logged_model_metrics"),
    *("registered_models", "registered_model_tags", "registered_model_aliases", "model_versions", "model_version_tags"),
)


class DatabaseSource:
    """No query stays open while the import waits for our server: in SQLite it would hold up MLflow's writers."""

    def __init__(self, engine: sa.Engine, uri: str) -> None:
        self._engine, self._uri = engine, uri
        with self._connection() as connection:
            inspector = sa.inspect(connection)
            self._tables = {
                name: sa.table(name, *(sa.column(column["name"]) for column in inspector.get_columns(name)))
                for name in set(TABLES).intersection(inspector.get_table_names())
            }
        if missing := [name for name in NEEDED if name not in self._tables]:
            raise BadSource(f"{source.without_credentials(uri)} is not MLflow's: it has no table {missing[0]}.")
        self._index = sqlite3.connect("")  # on disk, to hold the order of any number of runs
        self._index.execute("CREATE TABLE runs (id)")

    @classmethod
    def in_file(cls, path: Path) -> Self:
        def connect() -> sqlite3.Connection:
            connection = sqlite3.connect(f"{path.absolute().as_uri()}?mode=ro", uri=True, timeout=60)
            connection.text_factory = methodcaller("decode", "utf-8", "replace")  # or one bad byte would end it all
            return connection

        return cls(sa.create_engine("sqlite://", creator=connect, poolclass=sa.NullPool), str(path))

    @classmethod
    def at(cls, uri: str) -> Self:
        try:
            url = sa.make_url(uri)
            if url.get_backend_name() not in ("postgres", "postgresql"):
                return cls(sa.create_engine(url), uri)
            options = {"postgresql_readonly": True}
            return cls(sa.create_engine(url.set(drivername="postgresql+psycopg"), execution_options=options), uri)
        except ModuleNotFoundError as error:
            raise BadSource(f"This database needs the Python package {error.name} beside polyaxon.") from None
        except BadSource:
            raise
        except (sa.exc.ArgumentError, ValueError):  # their texts may quote a part of the password
            raise BadSource(f"{source.without_credentials(uri)} is not a URI that MLflow takes.") from None

    def experiments(self) -> list[Json]:
        tags = _pairs(self._rows("experiment_tags"), "experiment_id")
        rows = sorted(self._rows("experiments"), key=itemgetter("experiment_id"))
        return [source.experiment_record(row["experiment_id"], row, tags[row["experiment_id"]]) for row in rows]

    def count_runs(self, experiments: Collection[str]) -> int:
        runs = self._tables["runs"].c
        query = sa.select(runs.run_uuid, runs.experiment_id).order_by(runs.start_time, runs.run_uuid)
        self._index.execute("DELETE FROM runs")
        wanted = ((run_id,) for run_id, key in self._streamed(query) if str(key) in experiments)
        return self._index.executemany("INSERT INTO runs VALUES (?)", wanted).rowcount

    def runs(self, experiments: Collection[str]) -> Iterator[Item]:
        order = self._index.execute("SELECT id FROM runs ORDER BY rowid")
        while ids := [run_id for (run_id,) in order.fetchmany(PAGE)]:
            rows = {row["run_uuid"]: row for row in self._rows("runs", run_uuid=ids)}
            params, tags = (_pairs(self._rows(table, run_uuid=ids), "run_uuid") for table in ("params", "tags"))
            datasets, links = self._datasets(ids), self._links(ids)
            for key, row in ((key, rows[key]) for key in ids if key in rows):
                parts = {"params": params[key], "datasets": datasets[key], "links": links[key]}
                record = source.run_record(key, row, row["name"], tags[key], **parts)
                yield Item(record, row["artifact_uri"] or "", str(row["experiment_id"]))

    def histories(self, runs: Sequence[Item]) -> Iterator[tuple[str, str, Iterable[Point]]]:
        metrics = self._tables["metrics"].c
        step, is_nan = (metrics.get(name, sa.literal(0).label(name)) for name in ("step", "is_nan"))  # since 1.0, 1.2
        query = (
            sa.select(metrics.run_uuid, metrics["key"], step, metrics.value, metrics.timestamp, is_nan)
            .where(metrics.run_uuid.in_([run.record["id"] for run in runs]))
            .order_by(metrics.run_uuid, metrics["key"], metrics.timestamp, step, metrics.value, is_nan)
        )
        for (run_id, name), rows in groupby(self._streamed(query), itemgetter(0, 1)):
            yield (
                run_id,
                name,
                ((step, math.nan if nan else value, time / 1000) for _, _, step, value, time, nan in rows),
            )

    def logged_models(self, experiments: Collection[str]) -> Iterator[Item]:
        if (table := self._tables.get("logged_models")) is None:
            return
        query, last = sa.select(table).order_by(table.c.model_id).limit(PAGE), ""
        while rows := [row._mapping for row in self._streamed(query.where(table.c.model_id > last))]:
            last, ids = rows[-1]["model_id"], [row["model_id"] for row in rows]
            params = _pairs(self._rows("logged_model_params", model_id=ids), "model_id", "param_key", "param_value")
            tags = _pairs(self._rows("logged_model_tags", model_id=ids), "model_id", "tag_key", "tag_value")
            for row in (row for row in rows if str(row["experiment_id"]) in experiments):
                status = source.MODEL_STATUSES.get(row["status"], "PENDING")
                yield source.logged_model_item(row, status, params[row["model_id"]], tags[row["model_id"]])

    def model_points(self, model: Item) -> Iterator[list[Any]]:
        table = self._tables["logged_model_metrics"]
        for row in self._streamed(sa.select(table).where(table.c.model_id == model.record["id"])):
            value = math.nan if row.metric_value is None else row.metric_value
            dataset = [row.dataset_name or "", row.dataset_digest or ""]
            yield [row.run_id, row.metric_name, value, row.metric_step, row.metric_timestamp_ms, *dataset]

    def models(self) -> list[Model]:
        tags, aliases = defaultdict[Any, dict[str, str]](dict), defaultdict[str, dict[str, int]](dict)
        for row in (*self._rows("registered_model_tags"), *self._rows("model_version_tags")):
            tags[source.in_workspace(row), row.get("version")][row["key"]] = row["value"] or ""
        for row in self._rows("registered_model_aliases"):
            aliases[source.in_workspace(row)][row["alias"]] = row["version"]
        versions = defaultdict(list)
        for row in self._rows("model_versions"):
            name = source.in_workspace(row)
            versions[name].append(source.version_item(row, tags[name, row["version"]]))
        named = ((source.in_workspace(row), row) for row in self._rows("registered_models"))
        return [source.model_of(row, tags[name, None], aliases[name], versions[name]) for name, row in named]

    def artifacts_of(self, run_id: str) -> str:
        if not (rows := self._rows("runs", run_uuid=[run_id])):
            raise Unreadable(f"its run {run_id} is missing")
        return str(rows[0]["artifact_uri"] or "")

    def close(self) -> None:
        self._index.close()
        self._engine.dispose()

    def _datasets(self, ids: list[str]) -> defaultdict[str, list[Json]]:
        edges = self._rows("inputs", destination_type=["RUN"], destination_id=ids, source_type=["DATASET"])
        rows = self._rows("datasets", dataset_uuid={edge["source_id"] for edge in edges})
        facts = {row["dataset_uuid"]: {k.removeprefix("dataset_"): v for k, v in row.items()} for row in rows}
        tags = _pairs(self._rows("input_tags", input_uuid=[edge["input_uuid"] for edge in edges]), "input_uuid", "name")
        found = defaultdict(list)
        for edge in sorted(edges, key=itemgetter("source_id")):
            if dataset := facts.get(edge["source_id"]):
                found[edge["destination_id"]].append(source.dataset_record(dataset, tags[edge["input_uuid"]]))
        return found

    def _links(self, ids: list[str]) -> defaultdict[str, list[Json]]:
        found = defaultdict(list)
        edges = self._rows("inputs", source_type=["RUN_INPUT", "RUN_OUTPUT"], source_id=ids)
        for edge in sorted(edges, key=itemgetter("destination_id", "source_type")):
            is_output, step = edge["source_type"] == "RUN_OUTPUT", edge.get("step")
            found[edge["source_id"]].append(source.link_record(edge["destination_id"], is_output=is_output, step=step))
        return found

    def _rows(self, name: str, **among: Collection[str]) -> list[Any]:
        """Returns a table's rows as mappings. An older schema lacks some tables."""
        if (table := self._tables.get(name)) is None or not all(among.values()):
            return []
        # Written out, since a page of runs may have more inputs than a query may have parameters.
        wanted = (
            table.c[key].in_(sa.bindparam(key, list(of), sa.String, literal_execute=True)) for key, of in among.items()
        )
        return [row._mapping for row in self._streamed(sa.select(table).where(*wanted))]

    def _streamed(self, query: sa.Executable) -> Iterator[Any]:
        with self._connection() as connection:
            for rows in connection.execution_options(yield_per=10_000).execute(query).partitions():
                yield from rows

    @contextmanager
    def _connection(self) -> Iterator[sa.Connection]:
        try:
            with self._engine.connect() as connection:
                yield connection
        except sa.exc.DBAPIError as error:
            why = source.without_secrets(error.orig, self._uri).strip().splitlines()[0]
            raise BadSource(f"{source.without_credentials(self._uri)} cannot be read: {why}") from None


def _pairs(rows: list[Any], owner: str, key: str = "key", value: str = "value") -> defaultdict[Any, dict[str, str]]:
    found = defaultdict[Any, dict[str, str]](dict)
    for row in rows:
        found[row[owner]][row[key]] = row[value] or ""
    return found
