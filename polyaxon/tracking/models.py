"""Registers a run's models, and fetches those of its project."""

from __future__ import annotations

import contextlib
import json
import os
import re
import shutil
import sys
import threading
import time
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import IO, Any

from . import artifacts, calls, job, model_folder, records, references
from .model_folder import BLOCK
from .notices import warn_ignored, warn_once

STAGING = ".polyaxon-models"
"""The folder of the outputs through which a model's files reach the server. It removes them once it has the version."""
RETRY_FOR = 120
WAIT_FOR_OWN = 3600
"""Seconds for which this process waits until the server has a model that it logs."""
RANK_VARIABLES = (("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"), ("PMI_RANK", "PMI_SIZE"), ("RANK", "WORLD_SIZE"))

_last_logged: dict[str, str] = {}
"""The key of the last call for each model."""
_staged: dict[str, str] = {}
"""The model of each call whose copy may still be in the outputs, by its key."""


class ModelError(Exception):
    """A model could not be fetched."""


class NoSuchModel(ModelError):
    """The model, the version or the alias does not exist."""


def log_model(
    path: str | os.PathLike[str],
    name: str | None = None,
    aliases: str | Iterable[str] = (),
    tags: Mapping[str, Any] | None = None,
    description: str = "",
    **options: Any,
) -> None:
    """Registers a file or a folder, as it is now, as the next version of the project's model `name`.

    With no name, or with any option of Polyaxon 2's, such as `framework`, it copies it into the outputs as that does.
    It is then registered too, if it has a name and no step.
    """
    warn_ignored("log_model", options, "framework", "summary", "step", "rel_path", "timestamp", "versioned")
    if name is None or options:
        framework, step = options.get("framework"), options.get("step")
        outputs = calls.tracked_outputs()
        is_kept = outputs and outputs.resolve() in Path(path).resolve().parents and step is None
        kept = path if is_kept else calls.copy_to_outputs(path, None, step, options.get("rel_path"))
        if kept:
            references.log_model_ref(kept, name, framework, options.get("summary"), skip_hash_calculation=True)
        if (aliases or tags or description) and (not name or step is not None):
            warn_once("log_model registers only with a name and no step, so aliases, tags and description are left out")
        if not (kept and name) or step is not None:
            return
        name, tags = re.sub("[/:]", "-", name), {**({"framework": framework} if framework else {}), **(tags or {})}
    _register(path, name, aliases, tags, description)


def _register(
    path: str | os.PathLike[str],
    name: str,
    aliases: str | Iterable[str],
    tags: Mapping[str, Any] | None,
    description: str,
) -> None:
    outputs = calls._session.outputs()
    if not outputs:
        return
    key, name, (rank, ranks) = os.urandom(16).hex(), records.as_text(name), own_rank()
    request: dict[str, Any] = {"key": key, "name": name, "files": 0, "bytes": 0, "rank": rank, "ranks": ranks}
    _last_logged[name] = key
    try:
        request.update(
            aliases=[aliases] if isinstance(aliases, str) else [records.as_text(alias) for alias in aliases or ()],
            tags={records.as_text(tag): records.as_text(value) for tag, value in dict(tags or {}).items()},
            description=records.as_text(description or ""),
        )
        found = _files_of(Path(path), outputs)
        request.update(files=len(found), bytes=sum(file.stat().st_size for file, _ in found))
        calls._session.write(records.line(model=request))  # at once, so that the server waits for this rank's files
        size = sum(_deliver(file, outputs, f"{STAGING}/{key}/{inside}") for file, inside in found)
        if size != request["bytes"]:
            calls._session.write(records.line(model={**request, "bytes": size}))
    except (OSError, ValueError, TypeError, ModelError) as error:
        shutil.rmtree(outputs / STAGING / key, ignore_errors=True)
        if rank and isinstance(error, FileNotFoundError):  # rank 0 is still writing the folder that they share
            request["files"] = 0
        why = f"{error}".rstrip(".")
        warn_once(f"the model {name} {f'has no files from rank {rank}' if rank else 'was not registered'}: {why}")
        calls._session.write(records.line(model={**request, "error": f"{why[:1].upper()}{why[1:]}."}))
    if job.is_managed() and not _is_sent():
        if _staged:
            threading.Thread(target=_free_disk, args=(outputs, dict(_staged)), daemon=True).start()
        _staged[key] = name


def download_model(reference: str, folder: str | os.PathLike[str] | None = None, project: str | None = None) -> str:
    """Downloads `NAME@ALIAS`, `NAME/VERSION` or the latest version of `NAME`, and returns the folder with its files.

    Without `folder` that is a new temporary one. In `folder` it replaces what an earlier call has put there, and no
    other file. A job reads its own project. Raises ModelError.
    """
    import tempfile  # slow to load, and seldom needed
    from urllib.parse import urlencode

    name, version = split_reference(reference)
    query = {"name": name, "version": version or "latest", "project": project, "after": _last_logged.get(name)}
    found = _find(f"models/resolve/?{urlencode({key: value for key, value in query.items() if value})}")
    if found["location"]:
        raise ModelError(f"The files of {reference} are not on the server, but at {found['location']}.")
    target = Path(tempfile.mkdtemp(prefix="polyaxon-model-") if folder is None else folder).absolute()
    fetched: dict[str, Path] = {}
    try:
        target.mkdir(parents=True, exist_ok=True)
        for file in found["files"]:  # all of them first, so that a failure leaves the version before whole
            if not model_folder.is_inside(file["path"]):
                raise ModelError(f"{file['path']!r} is not a path inside a model.")
            if file["path"] != model_folder.LIST:
                fetched[file["path"]] = model_folder.new_partial(target)
                route = f"model-versions/{found['id']}/file/?{urlencode({'path': file['path']})}"
                _retrying(_fetch, route, fetched[file["path"]], file)
        if folder is not None:
            model_folder.make_way(target, fetched)
        for path, partial in fetched.items():
            (target / path).parent.mkdir(parents=True, exist_ok=True)
            partial.replace(target / path)
    except OSError as error:
        raise ModelError(f"{reference} cannot be put into {target}: {error}.") from error
    finally:
        for partial in fetched.values():
            with contextlib.suppress(FileNotFoundError):
                partial.unlink()
    return str(target)


def split_reference(reference: str) -> tuple[str, str]:
    """Splits a reference into a model's name and a version's number or `@ALIAS`, which is empty without either."""
    reference = re.sub("^models:/+", "", reference)
    name, sign, version = reference.rpartition("/" if "/" in reference else "@")
    if not name:
        return reference, ""
    return name, f"@{version}" if sign == "@" or not version else version


def own_rank() -> tuple[int, int]:
    """Returns this process's rank among those that run the script together, and their number."""
    if not job.is_managed():  # each is a run of its own
        return 0, 1
    with contextlib.suppress(Exception):  # it has no PyTorch, or no process group
        return sys.modules["torch.distributed"].get_rank(), sys.modules["torch.distributed"].get_world_size()
    for rank, ranks in RANK_VARIABLES:
        with contextlib.suppress(KeyError, ValueError):
            return int(os.environ[rank]), int(os.environ[ranks])
    replicas = [(role, index) for role, hosts in job.get_cluster_def().items() for index in range(len(hosts))]
    own = (job.get_task_info().get("type"), job.get_task_info().get("index"))
    is_rank = own in replicas and "ray" not in sys.modules  # Ray's tasks each have a model of their own
    return (replicas.index(own), len(replicas)) if is_rank else (0, 1)  # type: ignore[arg-type]


def _is_sent() -> bool:
    """Says whether the outputs are on a pod's volume, from which the server may be unable to read a model."""
    return "POLYAXON_SEND_MODELS" in os.environ


def _deliver(file: Path, outputs: Path, path: str) -> int:
    """Copies or sends a file, so that the script may overwrite it at once. Returns its size."""
    if _is_sent():
        return int(_retrying(_send, file, path, seconds=WAIT_FOR_OWN))
    artifacts.copy(file, outputs, path)
    return (outputs / path).stat().st_size


def _send(file: Path, path: str) -> int:
    import tarfile

    def archive() -> Iterator[bytes]:
        yield member.tobuf(tarfile.PAX_FORMAT)
        for start in range(0, member.size, BLOCK):
            block = content.read(min(BLOCK, member.size - start))
            if len(block) < min(BLOCK, member.size - start):
                raise ValueError(f"{file} shrank while it was read")
            yield block
        yield bytes(-member.size % tarfile.BLOCKSIZE + 2 * tarfile.BLOCKSIZE)

    with file.open("rb") as content:
        member, facts, replica = tarfile.TarInfo(path), os.fstat(content.fileno()), job.get_task_info()
        member.size, member.mode = facts.st_size, facts.st_mode & 0o777
        route = f"experiments/{os.environ['POLYAXON_EXPERIMENT_ID']}/outputs/?job={replica['type']}-{replica['index']}"
        _request(route, archive(), timeout=WAIT_FOR_OWN).close()
    return member.size


def _free_disk(outputs: Path, staged: dict[str, str]) -> None:
    """Removes the copies that have become versions. The server removes only its own, and not those in a pod."""
    from urllib.parse import urlencode

    for key, name in staged.items():
        try:
            if (outputs / STAGING / key).exists():
                with _request(f"models/resolve/?{urlencode({'name': name, 'after': key})}") as answer:
                    if not answer.read():
                        continue
                shutil.rmtree(outputs / STAGING / key, ignore_errors=True)
        except ModelError:  # the copy is all that there is of it
            pass
        except Exception:  # the next call asks again
            return
        _staged.pop(key, None)


def _files_of(source: Path, outputs: Path) -> list[tuple[Path, str]]:
    """Lists a model's files with their paths in it. Links are followed, since a cache's snapshot is made of them."""
    if not source.exists():
        raise ValueError(f"there is no {source}")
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
            elif path.is_file() and not path.name.startswith((artifacts.PARTIAL, model_folder.LIST)):
                found.append((path, path.relative_to(source).as_posix()))
    if not found:
        raise ValueError(f"the folder {source} has no files")
    return found


def _find(route: str) -> dict[str, Any]:
    """Asks for a version. The answer is empty while one that this process has logged is still on its way."""

    def ask() -> dict[str, Any]:
        with _request(route) as answer:
            return dict(json.loads(answer.read() or "{}"))

    give_up_at = time.monotonic() + WAIT_FOR_OWN
    while time.monotonic() < give_up_at:
        found: dict[str, Any] = _retrying(ask)
        if found:
            return found
        time.sleep(0.5)
    raise ModelError("The version that this script has logged has not reached the server.")


def _fetch(route: str, target: Path, file: dict[str, Any]) -> None:
    with _request(route) as content, target.open("wb") as copy:
        shutil.copyfileobj(content, copy, BLOCK)
    if target.stat().st_size != file["size"]:
        raise ConnectionError("the download broke off")
    target.chmod(0o755 if file["executable"] else 0o644)


def _retrying(call: Any, *arguments: Any, seconds: float = RETRY_FOR) -> Any:
    import socket
    from http.client import HTTPException

    give_up_at = time.monotonic() + seconds
    while True:
        try:
            return call(*arguments)
        except (ConnectionError, socket.timeout, HTTPException) as error:  # not TimeoutError in 3.7
            if time.monotonic() > give_up_at:
                raise ModelError(f"The server did not answer: {error}.") from error
            time.sleep(2)


def _request(route: str, archive: Iterable[bytes] | None = None, timeout: float = 60) -> IO[bytes]:
    """Requests a route. It cannot use `agent.server`, which a local job's copy of this package lacks."""
    import urllib.error
    import urllib.request

    url, token, uses_proxy = _server()
    request = urllib.request.Request(
        f"{url}/api/v1/{route}", archive, {"Content-Type": "application/x-tar"} if archive else {}
    )
    request.add_unredirected_header("Authorization", f"Bearer {token}")
    handlers: list[Any] = [urllib.request.ProxyHandler(None if uses_proxy else {})]
    if request.type == "https":
        import ssl

        tls = ssl.create_default_context()
        tls.verify_flags &= ~ssl.VERIFY_X509_STRICT  # Python 3.13's default refuses many private authorities
        handlers.append(urllib.request.HTTPSHandler(context=tls))
    try:
        response: IO[bytes] = urllib.request.build_opener(*handlers).open(request, timeout=timeout)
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
