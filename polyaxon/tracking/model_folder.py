"""Puts a downloaded version into a folder in place of the one before, and leaves the user's own files alone.

A file counts as downloaded only if its digest is listed. Each step can be repeated, since ranks may share the folder.
"""

from __future__ import annotations

import contextlib
import json
import os
from collections.abc import Iterable, Mapping
from pathlib import Path

from .artifacts import PARTIAL

LIST = ".polyaxon-downloaded"
BLOCK = 1 << 20
ABSENT = (FileNotFoundError, NotADirectoryError, IsADirectoryError)


def is_inside(path: str) -> bool:
    return not {"", ".", ".."}.intersection(path.split("/"))


def new_partial(folder: Path) -> Path:
    return folder / (PARTIAL + os.urandom(8).hex())


def make_way(folder: Path, fetched: Mapping[str, Path]) -> None:
    """Lists the new files and removes the older ones. Raises FileExistsError first if a user's is in the way."""
    new = {(path, _digest(partial)) for path, partial in fetched.items()}
    known = _listed(folder) | new
    present = {(path, _digest(folder / path)) for path in {path for path, _ in known}}
    present = {(path, digest) for path, digest in present if digest}
    needed = {above for path in fetched for above in Path(path).parents} | {Path()}
    in_the_way = {path for path, _ in present - known} | _clashes(folder, fetched, needed).difference(dict(known))
    if in_the_way:
        raise FileExistsError(
            f"its file {min(in_the_way)} is not one that was downloaded. Move it, or use another folder"
        )
    partial = new_partial(folder)
    partial.write_text(json.dumps(sorted(present | new)))
    partial.replace(folder / LIST)
    for path in {path for path, _ in known}.difference(fetched):
        with contextlib.suppress(*ABSENT):
            (folder / path).unlink()
        for above in Path(path).parents:
            if above not in needed:
                with contextlib.suppress(OSError):  # it holds more
                    (folder / above).rmdir()
    for path in fetched:  # another rank may have emptied a folder there, and not yet removed it
        for empty, _, _ in os.walk(folder / path, topdown=False):
            with contextlib.suppress(*ABSENT):
                Path(empty).rmdir()


def _clashes(folder: Path, files: Iterable[str], folders: Iterable[Path]) -> set[str]:
    """Returns the files that stand where a folder must be, and those in a folder that stands where a file must be."""
    inside = [Path(above, name) for path in files for above, _, names in os.walk(folder / path) for name in names]
    instead = [folder / path for path in folders if (folder / path).is_file()]
    return {file.relative_to(folder).as_posix() for file in (*inside, *instead)}


def _listed(folder: Path) -> set[tuple[str, str]]:
    try:
        return {(path, digest) for path, digest in json.loads((folder / LIST).read_text()) if is_inside(path)}
    except (FileNotFoundError, ValueError):
        return set()


def _digest(file: Path) -> str:
    """Returns a file's digest, which is empty if there is no such file."""
    import hashlib  # slow to load

    digest = hashlib.sha256()
    try:
        with file.open("rb") as content:
            for block in iter(lambda: content.read(BLOCK), b""):
                digest.update(block)
    except ABSENT:
        return ""
    return digest.hexdigest()
