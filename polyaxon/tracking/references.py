"""The functions that record which data and files a run used or made. Each adds a row to its table `references`."""

from __future__ import annotations

import contextlib
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from . import artifacts, calls, media, records
from .model_folder import BLOCK
from .notices import warn_once

TABLE = "references"


def log_data_ref(
    name: str,
    hash: str | None = None,
    path: Any = None,
    content: Any = None,
    summary: Any = None,
    is_input: bool = True,
    skip_hash_calculation: bool = False,
) -> None:
    """Records a data set. Its hash, or else its path, also becomes the param `data_ref.NAME`, to filter runs by."""
    hash = hash or (None if skip_hash_calculation else _hash_of(content, path))
    _add("data", name, path, hash, summary, is_input)
    if is_input and (hash or path):
        calls.log_params({f"data_ref.{name}": hash or path})


def log_artifact_ref(
    path: Any,
    kind: Any,
    name: str | None = None,
    hash: str | None = None,
    content: Any = None,
    summary: Any = None,
    is_input: bool = False,
    rel_path: Any = None,
    skip_hash_calculation: bool = False,
) -> None:
    """Records a file or a folder where it is. It is kept only if it lies in the outputs or in the working folder."""
    hash = hash or (None if skip_hash_calculation else _hash_of(content, path))
    _add(getattr(kind, "value", kind), name or Path(records.as_text(path)).stem, path, hash, summary, is_input)


def log_model_ref(
    path: Any,
    name: str | None = None,
    framework: str | None = None,
    summary: Any = None,
    is_input: bool = False,
    rel_path: Any = None,
    skip_hash_calculation: bool = False,
) -> None:
    details = {**(summary if isinstance(summary, dict) else {}), "framework": framework} if framework else summary
    log_artifact_ref(path, "model", name, None, None, details, is_input, rel_path, skip_hash_calculation)


def log_file_ref(path: Any, name: str | None = None, *args: Any, **options: Any) -> None:
    log_artifact_ref(path, "file", name, *args, **options)


def log_dir_ref(
    path: Any, name: str | None = None, hash: str | None = None, summary: Any = None, **options: Any
) -> None:
    log_artifact_ref(path, "dir", name, hash, summary=summary, **options)


def log_tensorboard_ref(path: Any, name: str = "tensorboard", is_input: bool = False, rel_path: Any = None) -> None:
    _add("tensorboard", name, path, None, None, is_input)


def log_code_ref(code_ref: Any = None, is_input: bool = True) -> None:
    """Logs the param `code_ref`: the commit of the given dict, or else that of the current folder."""
    import subprocess  # slow to load, and seldom needed

    commit = code_ref.get("commit") if isinstance(code_ref, dict) else code_ref
    with contextlib.suppress(OSError, subprocess.SubprocessError):  # no git, or no repository
        command = ["git", "rev-parse", "HEAD"]
        commit = commit or subprocess.check_output(command, stderr=subprocess.DEVNULL, timeout=5).decode().strip()
        calls.log_params(code_ref=commit)


def log_env(rel_path: Any = None, content: Any = None) -> None:
    """Logs `content` as the text `env`. The packages and the machine are recorded without it."""
    if content:
        media.log_text("env", content)


def _add(kind: Any, name: Any, path: Any, digest: str | None, summary: Any, is_input: bool) -> None:
    outputs, place = calls.tracked_outputs(), None if path is None else records.as_text(path)
    if outputs and place and place.startswith(f"{outputs}/"):  # that folder has another path once the job has gone
        place = place[len(f"{outputs}/") :]
    row = {"name": name, "kind": kind, "use": "input" if is_input else "output", "path": place, "hash": digest}
    media.log_table(TABLE, [{**row, "summary": json.dumps(records.plain(summary)) if summary else None}], 0)


def _hash_of(content: Any, path: Any) -> str | None:
    import hashlib  # slow to load, and seldom needed

    digest = hashlib.sha256()
    try:
        if content is None and not (path and Path(path).exists()):  # such as a bucket's address
            return None
        for piece in _file_pieces(Path(path)) if content is None else _pieces(content):
            digest.update(piece)
    except Exception as error:  # each library has its own
        warn_once(f"a reference has no hash: {records.as_text(error)[:200]}")
        return None
    return digest.hexdigest()[:16]


def _file_pieces(path: Path) -> Iterator[bytes]:
    """Yields a file's content. Of a folder, which may hold terabytes, it yields the files' names and sizes."""
    if path.is_dir():
        for file in sorted(artifacts.files_in(path)):
            yield ascii((file.relative_to(path).as_posix(), file.stat().st_size)).encode()
    elif path.is_file():
        with path.open("rb") as stream:
            yield from iter(lambda: stream.read(BLOCK), b"")


def _pieces(content: Any) -> Iterator[bytes]:
    """Yields the whole of a value as bytes. A `repr` would leave the middle of an array out."""
    if isinstance(content, (bytes, bytearray)):
        yield bytes(content)
    elif hasattr(content, "to_csv"):
        yield content.to_csv().encode(errors="replace")
    elif hasattr(content, "tocsr"):  # SciPy's sparse matrices
        matrix = content.tocsr()
        yield from (part.tobytes() for part in (matrix.data, matrix.indices, matrix.indptr))
    elif hasattr(content, "tobytes") and str(getattr(content, "dtype", "")) != "object":
        yield ascii(getattr(content, "shape", "")).encode()
        yield content.tobytes()
    elif isinstance(content, (list, tuple)) and any(getattr(item, "shape", ()) for item in content):
        for item in content:
            yield from _pieces(item)
    else:
        text = json.dumps(records.plain(content), sort_keys=True)
        if text.startswith('"<') and " at 0x" in text:
            raise TypeError(f"the content of this {type(content).__name__} cannot be read; give `hash`")
        yield text.encode()
