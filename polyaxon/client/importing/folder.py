"""Reads an `mlruns` folder of any version of MLflow. A folder's name counts, not the id or path in its meta.yaml."""

import json
import os
import re
import sqlite3
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import yaml

from polyaxon.client.importing import source
from polyaxon.client.importing.source import BadSource, Complain, Item, Model, Point, Unreadable
from polyaxon.client.transport import Json

META, TRASH = "meta.yaml", ".trash"
NOT_RUNS = {"tags", "datasets", "traces", "models"}
STATUSES = {1: "RUNNING", 2: "SCHEDULED", 3: "FINISHED", 4: "FAILED", 5: "KILLED"}
CLUTTER = {".DS_Store", "Thumbs.db", "desktop.ini"}
INSIDE = re.compile(r"/[^/]+/(models/)?[^/]+/artifacts/?$")
MAX_FORMER_ROOTS = 1000
MAX_TEXT_BYTES = 4 << 20
DAMAGE = (OSError, yaml.YAMLError, ValueError, TypeError, KeyError, AttributeError, Unreadable)


class FolderSource:
    def __init__(self, root: Path, complain: Complain) -> None:
        self._root, self._complain = root, complain
        found = [*_folders(root), *_folders(root / TRASH)]
        self._experiments = {one.name: one for one in found if (one / META).exists() or one.name.isdigit()}
        if not any(
            next(one.glob(META), None) or next(one.glob(f"*/{META}"), None) for one in self._experiments.values()
        ):
            beside = [
                path for path in (root / "mlruns", root / "mlflow.db", root.parent / "mlflow.db") if path.exists()
            ]
            raise BadSource(f"{root} holds no experiment of MLflow's.{f' Try {beside[-1]}.' if beside else ''}")
        self._index = sqlite3.connect("")  # on disk, to sort any number of runs by their start
        self._index.execute("CREATE TABLE runs (id, experiment, started, meta)")
        self._indexed: set[str] = set()
        self._former_roots: set[str] = set()

    def experiments(self) -> list[Json]:
        found = []
        for key, folder in self._experiments.items():
            facts, tags = {"name": f"experiment-{key}"}, {}
            with self._naming(f"the name and tags of experiment {key}"):  # its runs still come
                meta, tags = _meta(folder), _texts(folder / "tags")
                facts = meta | {"name": meta["name"]}
            in_trash = {"lifecycle_stage": "deleted"} if folder.parent.name == TRASH else {}
            found.append(source.experiment_record(key, facts | in_trash, tags))
        return found

    def count_runs(self, experiments: Collection[str]) -> int:
        for key in set(experiments) - self._indexed:
            self._indexed.add(key)
            for folder in _folders(self._experiments[key]):
                if folder.name not in NOT_RUNS:
                    with self._naming(f"run {folder.name}"):
                        meta = _meta(folder)
                        row = (folder.name, key, int(meta.get("start_time") or 0), json.dumps(meta, default=str))
                        self._index.execute("INSERT INTO runs VALUES (?, ?, ?, ?)", row)
                        if len(self._former_roots) < MAX_FORMER_ROOTS and _has_artifacts(folder):
                            self._former_roots.add(_root_in(meta.get("artifact_uri")))
        return int(self._index.execute("SELECT count(*) FROM runs").fetchone()[0])

    def runs(self, experiments: Collection[str]) -> Iterator[Item]:
        self.count_runs(experiments)
        for run_id, key, meta in self._index.execute("SELECT id, experiment, meta FROM runs ORDER BY started, id"):
            with self._naming(f"run {run_id}"):
                yield self._run(self._experiments[key] / run_id, json.loads(meta))

    def histories(self, runs: Sequence[Item]) -> Iterator[tuple[str, str, Iterable[Point]]]:
        for run in runs:
            with self._naming(f"the metrics of run {run.record['id']}"):
                for name, file in _files(run.handle / "metrics"):
                    yield run.record["id"], name, self._points(file, f"the metric {name} of run {run.record['id']}")

    def logged_models(self, experiments: Collection[str]) -> Iterator[Item]:
        for key in experiments:
            for folder in _folders(self._experiments[key] / "models"):
                with self._naming(f"logged model {folder.name}"):
                    meta: Json = _meta(folder) | {"model_id": folder.name, "experiment_id": key}
                    status = source.MODEL_STATUSES.get(meta["status"], "PENDING")
                    item = source.logged_model_item(meta, status, _texts(folder / "params"), _texts(folder / "tags"))
                    yield Item(item.record, self._artifacts(folder, item.artifacts), key, folder)

    def model_points(self, model: Item) -> Iterator[list[Any]]:
        with self._naming(f"the metrics of logged model {model.record['id']}"):
            for name, file in _files(model.handle / "metrics"):
                with file.open(encoding="utf-8", errors="replace") as lines:
                    for time, value, step, run_id, *dataset in map(str.split, filter(str.strip, lines)):
                        named = [" ".join(dataset[:-1]), "".join(dataset[-1:])]
                        yield [run_id, name, float(value), int(step), int(time), *named]

    def models(self) -> list[Model]:
        found = []
        for folder in _folders(self._root / "models"):
            versions = []
            for inner in (inner for inner in _folders(folder) if inner.name.startswith("version-")):
                with self._naming(f"{inner.name} of the model {folder.name}"):
                    versions.append(source.version_item(_meta(inner), _texts(inner / "tags")))
            with self._naming(f"the model {folder.name}"):
                aliases = {alias: int(number) for alias, number in _texts(folder / "aliases").items()}
                found.append(source.model_of(_meta(folder), _texts(folder / "tags"), aliases, versions))
        return found

    def artifacts_of(self, run_id: str) -> str:
        try:
            folder = next(one / run_id for one in self._experiments.values() if (one / run_id).is_dir())
            return self._artifacts(folder, _meta(folder).get("artifact_uri") or "")
        except (StopIteration, *DAMAGE):
            raise Unreadable(f"its run {run_id} is missing or damaged") from None

    def close(self) -> None:
        self._index.close()

    def _run(self, folder: Path, meta: Json) -> Item:
        written: Any = meta.get("status", 1)
        if (status := STATUSES.get(written, written)) not in STATUSES.values():
            raise Unreadable(f"its status is {status!r}")
        datasets, links = [], []
        for edge in [*_folders(folder / "inputs"), *_folders(folder / "outputs")]:
            with self._naming(f"an input or output of run {folder.name}"):
                facts = _meta(edge)
                if facts["source_type"] == "DATASET":
                    dataset = _meta(folder.parent / "datasets" / Path(str(facts["source_id"])).name)
                    datasets.append(source.dataset_record(dataset, facts.get("tags") or {}))
                else:
                    is_output = edge.parent.name == "outputs"
                    links.append(source.link_record(facts["source_id"], is_output=is_output, step=facts.get("step")))
        record = source.run_record(
            *(folder.name, meta | {"status": status}, meta.get("run_name"), _texts(folder / "tags")),
            params=_texts(folder / "params"),
            datasets=datasets,
            links=links,
        )
        return Item(record, self._artifacts(folder, meta.get("artifact_uri") or ""), folder.parent.name, folder)

    def _artifacts(self, folder: Path, recorded: str) -> str:
        """Prefers the folder's own artifacts: the recorded path is where it was first written, maybe a stale copy."""
        root, path = _root_in(recorded), unquote(recorded.removeprefix("file://"))
        was_here = root in self._former_roots or (root.endswith("/mlruns") and "://" not in path)
        is_own = not recorded or _has_artifacts(folder) or (was_here and not Path(path).is_dir())
        return (folder / "artifacts").absolute().as_uri() if is_own else recorded

    def _points(self, file: Path, what: str) -> Iterator[Point]:
        """Reads lines of time, value and step. Before MLflow 1.0 they had no step."""
        damaged = 0
        with self._naming(what), file.open("rb") as lines:
            for line in lines:
                try:
                    if parts := line.split(None, 3):
                        yield int(parts[2]) if parts[2:] else 0, float(parts[1]), int(parts[0]) / 1000
                except (ValueError, IndexError, OverflowError):
                    damaged += 1
        if damaged:
            self._complain(what, f"{damaged:,} of the lines of {file} are damaged")

    @contextmanager
    def _naming(self, what: str) -> Iterator[None]:
        try:
            yield
        except KeyError as error:
            self._complain(what, f"its {META} lacks {error}")
        except DAMAGE as error:
            self._complain(what, error)


def _has_artifacts(folder: Path) -> bool:
    return next(_entries(folder / "artifacts"), None) is not None


def _root_in(uri: object) -> str:
    return INSIDE.sub("", str(uri))


def _meta(folder: Path) -> Json:
    loaded = yaml.load(_text(folder / META), getattr(yaml, "CSafeLoader", yaml.SafeLoader))
    if not isinstance(loaded, dict):
        raise Unreadable(f"{folder / META} is empty or damaged")
    return loaded


def _texts(folder: Path) -> dict[str, str]:
    return {name: _text(file) for name, file in _files(folder)}


def _text(file: Path) -> str:
    with file.open(encoding="utf-8", errors="replace", newline="") as content:
        if len(text := content.read(MAX_TEXT_BYTES + 1)) > MAX_TEXT_BYTES:
            raise Unreadable(f"{file} is over {MAX_TEXT_BYTES >> 20} MiB")
    return text


def _files(folder: Path, prefix: str = "") -> Iterator[tuple[str, Path]]:
    """Yields each file with its key, which may have slashes. A link could bring in any file of this machine."""
    for entry in sorted(_entries(folder), key=lambda entry: entry.name):
        if entry.is_symlink():
            raise Unreadable(f"{entry.path} is a symbolic link")
        if entry.is_dir():
            yield from _files(Path(entry.path), f"{prefix}{entry.name}/")
        elif entry.is_file() and entry.name not in CLUTTER and not entry.name.startswith("._"):
            yield prefix + entry.name, Path(entry.path)


def _folders(folder: Path) -> Iterator[Path]:
    return (Path(entry.path) for entry in _entries(folder) if entry.is_dir() and not entry.name.startswith("."))


def _entries(folder: Path) -> Iterator[os.DirEntry[str]]:
    if folder.is_dir():  # git, for one, keeps no empty folder
        with os.scandir(folder) as entries:
            yield from entries
