"""Writes a call's media into the outputs. A file's path says all about it, so it needs no other record."""

from __future__ import annotations

import contextlib
import os
import re
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from . import job
from .artifacts import PARTIAL

FOLDER = "logged-media"
FILE_NAME = re.compile(
    r"(?P<step>-?[0-9]{1,19})\+(?P<time>[0-9]{1,14})\+(?P<run>[0-9]{1,18})\.(?P<attempt>[0-9]{1,9})"
    r"\+(?P<replica>[^+/]*)\+[^+/.]+\.\w+"
)
CAPTION = ".caption"
"""The suffix of the file that holds another's caption."""
MAX_NAME_BYTES = 250
MAX_FILES_A_CALL = 108

_next_steps: dict[Path, int] = {}


class File(NamedTuple):
    extension: str
    content: bytes


def is_path(given: Any) -> bool:
    return isinstance(given, (str, os.PathLike))


def read(path: Any, extensions: Sequence[str]) -> File:
    extension = Path(path).suffix.lower()
    if extension not in extensions:
        raise ValueError(f"{str(path)[:100]!r} is not a file that ends in {', '.join(extensions)}")
    return File(extension, Path(path).read_bytes())


def folder_of(outputs: Path, kind: str, name: str) -> Path:
    quoted = re.sub(r"[%/\\]|^\.", lambda found: f"%{ord(found.group()):02X}", name)
    if not (name.isprintable() and 0 < len(quoted.encode()) <= MAX_NAME_BYTES):
        raise ValueError(f"its name must be 1 to {MAX_NAME_BYTES} bytes of printable text, where a slash counts as 3")
    return outputs / FOLDER / kind / quoted


def write(folder: Path, step: int | None, files: Sequence[File], captions: Sequence[str]) -> None:
    """Writes the files under names that no other call, replica or attempt can have."""
    replica = _replica()
    if step is None:
        step = _next_steps[folder] if folder in _next_steps else _after_the_saved(folder, replica)
    _next_steps[folder] = step + 1
    run, attempt = (os.environ.get(f"POLYAXON_{name}", "") for name in ("EXPERIMENT_ID", "ATTEMPT"))
    start = f"{run}.{attempt}" if job.is_managed() and run.isdecimal() and attempt.isdecimal() else "0.0"
    now = time.time_ns()
    stem = f"{step}+{now // 10**6}+{start}+{replica}+{now % 10**6:06}{os.urandom(4).hex()}"
    _make(folder)
    for index, file in enumerate(files):
        path = folder / f"{stem}{index:03}{file.extension}"
        if index < len(captions) and captions[index]:  # first, so that the file is never seen without it
            _put(path.with_name(path.name + CAPTION), captions[index].encode(errors="replace"))
        _put(path, file.content)


def _replica() -> str:
    task, rank = job.get_task_info(), os.environ.get("LOCAL_RANK", "0")
    name = f"{task['type']}-{task['index']}" if task else "master-0"
    return re.sub(r"[^\w.-]", "-", name if rank in ("", "0", "-1") else f"{name}.{rank}")


def _after_the_saved(folder: Path, replica: str) -> int:
    """Returns the step after this replica's latest, which an earlier attempt or a resumed run may have logged."""
    names = filter(None, (FILE_NAME.fullmatch(path.name) for path in folder.glob("*")))
    saved = [(int(name["time"]), int(name["step"])) for name in names if name["replica"] == replica]
    return max(saved)[1] + 1 if saved else 0


def _make(folder: Path) -> None:
    """Makes the folders with the mode of the outputs, which replicas of different users may share."""
    for path in (folder.parent.parent, folder.parent, folder):
        if not path.is_dir():
            path.mkdir(exist_ok=True)
            with contextlib.suppress(OSError):
                path.chmod(path.parent.stat().st_mode & 0o7777)


def _put(path: Path, content: bytes) -> None:
    partial = path.with_name(PARTIAL + os.urandom(8).hex())
    try:
        partial.write_bytes(content)
        partial.replace(path)
    finally:
        with contextlib.suppress(FileNotFoundError):
            partial.unlink()
