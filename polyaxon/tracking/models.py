"""Registers a run's models, and fetches those of its project."""

from __future__ import annotations

import contextlib
import json
import os
import re
import shutil
import time
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import IO, Any

from . import artifacts, calls, job, records
from .notices import warn_once

STAGING = ".polyaxon-models"
"""The folder of the outputs through which a model's files reach the server. It removes them once it has the version."""
RETRY_FOR = 120
WAIT_FOR_OWN = 3600
"""Seconds for which a download waits for a version that this process has just logged."""

_last_logged: dict[str, str] = {}


class ModelError(Exception):
    """A model could not be fetched."""


class NoSuchModel(ModelError):
    """The model, the version or the alias does not exist."""


def log_model(
    path: str | os.PathLike[str],
    name: str,
    aliases: str | Iterable[str] = (),
    tags: Mapping[str, Any] | None = None,
    description: str = "",
) -> None:
    """Registers a file or a folder, as it is now, as the next version of the project's model `name`."""
    outputs = calls._session.outputs()
    if not outputs:
        return
    key, name = os.urandom(16).hex(), records.as_text(name)
    folder = outputs / STAGING / key
    try:
        request = {
            "name": name,
            "aliases": [aliases] if isinstance(aliases, str) else [records.as_text(alias) for alias in aliases or ()],
            "tags": {records.as_text(tag): records.as_text(value) for tag, value in dict(tags or {}).items()},
            "description": records.as_text(description or ""),
        }
        sizes = _stage(Path(path), outputs, folder)
    except (OSError, ValueError, TypeError) as error:
        shutil.rmtree(folder, ignore_errors=True)
        warning = f"the model {name} was not registered: {error}"
        warn_once(warning)
        calls._session.write(records.line(warning=warning))
        return
    calls._session.write(records.line(model={"key": key, "files": len(sizes), "bytes": sum(sizes), **request}))
    _last_logged[name] = key


def download_model(reference: str, folder: str | os.PathLike[str] | None = None, project: str | None = None) -> str:
    """Downloads `NAME@ALIAS`, `NAME/VERSION` or the latest version of `NAME`, and returns the folder with its files.

    Without `folder` that is a new temporary one. A job reads its own project. Raises ModelError.
    """
    import tempfile  # slow to load, and seldom needed
    from urllib.parse import urlencode

    name, version = split_reference(reference)
    query = {"name": name, "version": version or "latest", "project": project, "after": _last_logged.get(name)}
    found = _find(f"models/resolve/?{urlencode({key: value for key, value in query.items() if value})}")
    if found["location"]:
        raise ModelError(f"The files of {reference} are not on the server, but at {found['location']}.")
    target = Path(tempfile.mkdtemp(prefix="polyaxon-model-") if folder is None else folder).absolute()
    for file in found["files"]:
        if {"", ".", ".."}.intersection(file["path"].split("/")):
            raise ModelError(f"{file['path']!r} is not a path inside a model.")
        route = f"model-versions/{found['id']}/file/?{urlencode({'path': file['path']})}"
        _retrying(_fetch, route, target / file["path"], file)
    return str(target)


def split_reference(reference: str) -> tuple[str, str]:
    """Splits a reference into a model's name and a version's number or `@ALIAS`, which is empty without either."""
    reference = re.sub("^models:/+", "", reference)
    name, sign, version = reference.rpartition("/" if "/" in reference else "@")
    if not name:
        return reference, ""
    return name, f"@{version}" if sign == "@" or not version else version


def _stage(source: Path, outputs: Path, folder: Path) -> list[int]:
    """Copies the model, so that the script may overwrite it at once. Returns the sizes of its files."""
    if not source.exists():
        raise ValueError(f"there is no {source}")
    sizes = []
    for path, name in _files_of(source, outputs):
        artifacts.copy(path, outputs, f"{STAGING}/{folder.name}/{name}")
        sizes.append((folder / name).stat().st_size)
    if not sizes:
        raise ValueError(f"{source} has no files")
    return sizes


def _files_of(source: Path, outputs: Path) -> list[tuple[Path, str]]:
    """Lists a model's files with their paths in it. Links are followed, since a cache's snapshot is made of them."""
    if not source.is_dir():
        return [(source, source.name)]
    found, folders = [], [(source, {(outputs / STAGING).resolve(), source.resolve()})]
    while folders:
        folder, above = folders.pop()
        for path in folder.iterdir():
            if path.is_dir():
                folders += [] if path.resolve() in above else [(path, above | {path.resolve()})]
            elif not path.exists():
                raise ValueError(f"{path} is a link to nothing")
            elif path.is_file() and not path.name.startswith(artifacts.PARTIAL):
                found.append((path, path.relative_to(source).as_posix()))
    return found


def _find(route: str) -> dict[str, Any]:
    """Asks for a version. The answer is empty while one that this process has logged is still on its way."""

    def ask() -> dict[str, Any]:
        with _get(route) as answer:
            return dict(json.loads(answer.read() or "{}"))

    give_up_at = time.monotonic() + WAIT_FOR_OWN
    while time.monotonic() < give_up_at:
        found: dict[str, Any] = _retrying(ask)
        if found:
            return found
        time.sleep(0.5)
    raise ModelError("The version that this script has logged has not reached the server.")


def _fetch(route: str, target: Path, file: dict[str, Any]) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    partial = target.with_name(artifacts.PARTIAL + os.urandom(8).hex())  # several ranks may fetch into one folder
    try:
        with _get(route) as content, partial.open("wb") as copy:
            shutil.copyfileobj(content, copy, 1 << 20)
        if partial.stat().st_size != file["size"]:
            raise ConnectionError("the download broke off")
        partial.chmod(0o755 if file["executable"] else 0o644)
        partial.replace(target)
    finally:
        with contextlib.suppress(FileNotFoundError):
            partial.unlink()


def _retrying(call: Any, *arguments: Any) -> Any:
    import socket
    from http.client import HTTPException

    give_up_at = time.monotonic() + RETRY_FOR
    while True:
        try:
            return call(*arguments)
        except (ConnectionError, socket.timeout, HTTPException) as error:  # not TimeoutError in 3.7
            if time.monotonic() > give_up_at:
                raise ModelError(f"The model could not be fetched: {error}.") from error
            time.sleep(2)


def _get(route: str) -> IO[bytes]:
    """Requests a route. It cannot use `agent.server`, which a local job's copy of this package lacks."""
    import urllib.error
    import urllib.request

    url, token, uses_proxy = _server()
    request = urllib.request.Request(f"{url}/api/v1/{route}")
    request.add_unredirected_header("Authorization", f"Bearer {token}")
    handlers: list[Any] = [urllib.request.ProxyHandler(None if uses_proxy else {})]
    if request.type == "https":
        import ssl

        tls = ssl.create_default_context()
        tls.verify_flags &= ~ssl.VERIFY_X509_STRICT  # Python 3.13's default refuses many private authorities
        handlers.append(urllib.request.HTTPSHandler(context=tls))
    try:
        response: IO[bytes] = urllib.request.build_opener(*handlers).open(request, timeout=60)
    except urllib.error.HTTPError as error:
        words = f"{url} answered {error.code} {error.reason}"
        with contextlib.suppress(ValueError, KeyError, TypeError):
            words = json.load(error)["detail"]
        if error.code >= 500 or error.code == 429:
            raise ConnectionError(words) from None
        raise (NoSuchModel if error.code == 404 and route.startswith("models/") else ModelError)(words) from None
    except urllib.error.URLError as error:
        raise ConnectionError(f"{url} cannot be reached: {error.reason}") from error
    return response


def _server() -> tuple[str, str, bool]:
    if job.is_managed():
        url, token = os.environ.get("POLYAXON_JOB_API_URL"), os.environ.get("POLYAXON_JOB_TOKEN")
        if not (url and token):
            raise ModelError("This job has no route to the server.")
        return url, token, False
    from .destination import find

    try:
        return find().server()
    except LookupError as error:
        raise ModelError(f"No model can be fetched: {error}.") from None
