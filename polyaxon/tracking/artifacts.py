"""Copies files into the outputs folder."""

from __future__ import annotations

import os
import shutil
from collections.abc import Iterator
from itertools import takewhile
from pathlib import Path

PARTIAL = ".polyaxon-partial-"
"""The prefix of a copy in progress. Such a file is not saved, so the server never gets half a copy."""


def copy(source: Path, outputs: Path, name: str) -> None:
    """Copies a file or a folder to `name` in the outputs, merging folders. Raises OSError or ValueError."""
    outputs, source = outputs.resolve(), source.resolve()
    target = Path(os.path.normpath(outputs / name))
    if outputs not in (target, *target.parents):
        raise ValueError(f"{name!r} is not a path inside the outputs")
    if not source.is_dir():
        return _copy_file(source, target)
    # Listed first, and without the outputs themselves, which may lie inside the source.
    files = list(files_in(source))
    for path in files:
        if outputs not in path.parents or outputs in (source, *source.parents):
            _copy_file(path, target / path.relative_to(source))
    return None


def files_in(source: Path) -> Iterator[Path]:
    """Yields the files below a folder. Unlike `rglob`, it uses no recursion and raises for an unreadable folder."""
    folders = [source]
    while folders:
        for path in folders.pop().iterdir():
            if path.is_file():
                yield path
            elif path.is_dir() and not path.is_symlink():
                folders.append(path)


def _copy_file(source: Path, target: Path) -> None:
    if source == target:
        return
    for folder in reversed(list(takewhile(lambda folder: not folder.is_dir(), target.parents))):
        folder.mkdir(exist_ok=True)  # `parents=True` recurses
    partial = target.with_name(PARTIAL + os.urandom(8).hex())
    try:
        shutil.copyfile(source, partial)
        shutil.copymode(source, partial)
        partial.replace(target)
    finally:
        if partial.exists():
            partial.unlink()
