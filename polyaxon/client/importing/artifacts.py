"""Finds and reads the files that a URI of MLflow's names: on this machine, on MLflow's server, or in a bucket."""

import os
import re
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path, PurePosixPath
from typing import IO, Any, Protocol
from urllib.parse import quote, unquote, urlsplit

from polyaxon.agent.files.folder import Entry
from polyaxon.client.importing.folder import TRASH
from polyaxon.client.importing.server import Api
from polyaxon.client.importing.source import Unreadable, without_credentials, without_secrets

PROXIED = re.compile(r"mlflow-artifacts:(?://[^/]*)?/(.*)|https?://.*/api/2\.0/mlflow-artifacts/artifacts/(.*)")
OWNER = re.compile(r"(?:^|/)(?:m-)?[0-9a-f]{32}/artifacts(?=/|$)")
NOT_STORES = ("http", "https", "runs", "models")
"""For these, MLflow's library would send the login to any host, or open a tracking store of its own."""
ADVICE = "Give the folder or the URI that holds them with --artifacts-from, or do without by --no-artifacts"


class OutOfReach(Unreadable):
    """The place of many runs' artifacts cannot be read from here."""


class Tree(Protocol):
    def entries(self) -> Iterator[Entry]:
        """Yields the files. A time of 0 is unknown."""

    def open(self, path: str) -> IO[bytes]: ...


class Places:
    def __init__(self, near: Sequence[Path], api: Api | None, given: str = "") -> None:
        """`near` are the folders to which artifacts may have moved with their store, and `given` is the user's word."""
        is_local = bool(given) and "://" not in given
        self._near = [Path(given).expanduser()] if is_local else near
        self._remote = "" if is_local else given.rstrip("/")
        self._api = Api(given) if re.match("https?://", given) else api
        self._prefers_near, self._beside = is_local, near
        self._has_any: dict[str, bool] = {}
        """For each place on this machine that was looked in, whether anything was there."""

    def empty(self) -> list[str]:
        """Describes each place that had no run's files. It may be a stray folder of that name, or not be mounted."""
        places = (place for place, has_any in self._has_any.items() if not has_any)
        return [f"none of the artifacts {place} were found on this machine. {ADVICE}" for place in places]

    def find(self, uri: str) -> Tree | None:
        """Returns the files at a URI, or None if its folder was never made, as for a run without artifacts."""
        if proxied := PROXIED.fullmatch(uri):
            path = proxied[1] or proxied[2] or ""
            if self._api and not self._prefers_near:  # whatever host the URI names: the login is for this one
                return ServerTree(self._api, path)
            return StoreTree(f"{self._remote}/{path}") if self._remote else self._local(path, is_proxied=True)
        parts = urlsplit(uri)
        if parts.scheme == "file" or len(parts.scheme) < 2:  # one letter is a drive
            return self._local(unquote(parts.path) if parts.scheme == "file" else uri)
        if self._prefers_near:
            return self._local(parts.path.lstrip("/"))
        if parts.scheme in NOT_STORES:
            raise Unreadable(f"{without_credentials(uri)} is no place of artifacts")
        return StoreTree(uri)

    def _local(self, written: str, *, is_proxied: bool = False) -> Tree | None:
        """Looks at the path itself, and for each of its endings in the folders near the source."""
        path = PurePosixPath(written.replace("\\", "/"))
        if ".." in path.parts:
            raise Unreadable(f"the path {written} has `..` in it")
        if not (owner := OWNER.search(str(path))):
            # Whoever could log to MLflow could name any folder of this machine.
            if not Path(path, "MLmodel").is_file():
                raise Unreadable(f"{written} is neither a run's artifacts nor a model's folder on this machine")
            return LocalTree(Path(path))
        above = PurePosixPath(str(path)[: owner.start()])
        inner = path.relative_to(above) if owner.start() else path.relative_to(path.anchor)
        names = [name for name in above.parts if name != "/"]
        homes = [base.joinpath(*names[start:]) for base in self._near for start in range(len(names) + 1)]
        if above.is_absolute():
            homes.insert(len(homes) if self._prefers_near else 0, Path(above))
        root = _root(above)
        place = "that MLflow's server kept" if is_proxied else f"in {root}"
        if found := next((home / inner for home in homes if (home / inner).exists()), None):
            self._has_any[place] = True
            return LocalTree(found)
        # MLflow makes its default folder only for the first artifact.
        is_default = root.name in ("mlruns", TRASH) and Path(root.parent) in self._beside
        if is_default or Path(root) in self._beside:
            return None
        is_here = root.is_absolute() and Path(root).is_dir()
        if is_proxied or self._prefers_near:
            is_here = any(base.is_dir() and (self._prefers_near or base.name == "mlartifacts") for base in self._near)
        if not (is_here or any(root.name and (base / root.name).is_dir() for base in self._near)):
            raise OutOfReach(f"the artifacts {place} are not on this machine. {ADVICE}")
        self._has_any.setdefault(place, False)
        return None


class LocalTree:
    def __init__(self, root: Path) -> None:
        self._root = root.resolve()
        self._only = self._root.name if self._root.is_file() else ""

    def entries(self) -> Iterator[Entry]:
        def fail(error: OSError) -> None:
            raise error

        walked = [(str(self._root.parent), [], [self._only])] if self._only else os.walk(self._root, onerror=fail)
        for folder, inner, names in walked:
            for path in (Path(folder, name) for name in sorted([*names, *inner])):
                if path.is_symlink() or not path.is_dir():
                    facts = path.stat() if path.exists() else path.lstat()
                    name = self._only or path.relative_to(self._root).as_posix()
                    yield Entry(name, facts.st_size, facts.st_mtime, facts.st_mode & 0o777 | 0o600)

    def open(self, path: str) -> IO[bytes]:
        file = self._root if self._only else (self._root / path).resolve()
        if not file.is_relative_to(self._root):
            raise Unreadable("it is a link that leads out of the artifacts")
        if not file.is_file():
            raise Unreadable("it is missing, or no regular file")
        return file.open("rb")


class ServerTree:
    def __init__(self, api: Api, root: str) -> None:
        self._api, self._root = api, root.strip("/")

    def entries(self, folder: str = "") -> Iterator[Entry]:
        listed = self._api.get("mlflow-artifacts/artifacts", path=f"{self._root}/{folder}".rstrip("/"))
        for file in listed.get("files", []):
            if file.get("is_dir"):
                yield from self.entries(f"{folder}{file['path']}/")
            else:
                yield Entry(folder + file["path"], int(file.get("file_size", 0)))

    def open(self, path: str) -> IO[bytes]:
        file = tempfile.TemporaryFile()  # noqa: SIM115 - the caller closes it
        try:
            self._api.download(f"mlflow-artifacts/artifacts/{quote(f'{self._root}/{path}')}", file)
        except BaseException:
            file.close()
            raise
        return file


class StoreTree:
    """Files in S3, Google's or Azure's storage, or wherever else MLflow's own library can read them."""

    def __init__(self, uri: str) -> None:
        self._uri = uri
        os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")
        os.environ.setdefault("MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR", "false")
        try:
            registry = import_module("mlflow.store.artifact.artifact_repository_registry")
        except ModuleNotFoundError:
            need = "need MLflow beside polyaxon: `pip install mlflow-skinny`"
            raise OutOfReach(
                f"artifacts in {urlsplit(uri).scheme}:// {need}. Or do without by --no-artifacts"
            ) from None
        with self._reading():
            self._repository: Any = registry.get_artifact_repository(uri)

    def entries(self, folder: str | None = None) -> Iterator[Entry]:
        with self._reading():
            listed = self._repository.list_artifacts(folder)
        for file in listed:
            yield from self.entries(file.path) if file.is_dir else [Entry(file.path, file.file_size or 0)]

    def open(self, path: str) -> IO[bytes]:
        with tempfile.TemporaryDirectory() as folder, self._reading():
            return Path(self._repository.download_artifacts(path, folder)).open("rb")

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # each storage's library has errors of its own
            raise Unreadable(f"{without_credentials(self._uri)}: {without_secrets(error, self._uri)}") from None


def _root(above: PurePosixPath) -> PurePosixPath:
    """Returns the store's folder, given the one that holds a run's or a logged model's: ROOT/7 or ROOT/7/models."""
    experiment = above.parent if above.name == "models" else above
    return experiment.parent if experiment.name.isdigit() else experiment
