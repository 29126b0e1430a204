"""Compares two code snapshots, reading each as a stream."""

import difflib
import gzip
import hashlib
import io
import posixpath
import time
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import IO, cast

from polyaxon.agent.files.archive import members
from polyaxon.agent.files.folder import BLOCK
from polyaxon.server.core.errors import Conflict
from polyaxon.server.experiments.models import Snapshot

MAX_FILES = 200
"""How many of the files that differ are listed."""
MAX_FILE_BYTES = 500_000
MAX_LINES = 10_000
"""The most lines of a file that are compared, and of all patches together. difflib's time can grow as their square."""
SECONDS = 5
TOO_MUCH = "too much differs to show it all"


@dataclass(frozen=True)
class FileDiff:
    path: str
    change: str
    """`added`, `removed` or `changed`."""
    patch: str = ""
    """The hunks of a unified diff."""
    note: str = ""
    """Why there is no patch."""


@dataclass(frozen=True)
class CodeDiff:
    count: int = 0
    """How many files differ."""
    files: tuple[FileDiff, ...] = ()


@lru_cache(16)
def compare(before: Snapshot, after: Snapshot) -> CodeDiff:
    if before.digest == after.digest:
        return CodeDiff()
    old, new = _digests(before), _digests(after)
    differing = [path for path in old.keys() | new.keys() if old.get(path) != new.get(path)]
    # An edit says more than a folder of new data, so it is not the one to be left out.
    paths = sorted(differing, key=lambda path: (path not in old or path not in new, path))[:MAX_FILES]
    old_starts, new_starts = _starts(before, set(paths)), _starts(after, set(paths))
    files, room, deadline = [], MAX_LINES, time.monotonic() + SECONDS
    for path in paths:
        change = "added" if path not in old else "removed" if path not in new else "changed"
        contents = old_starts.get(path, b""), new_starts.get(path, b"")
        patch, note = _patch(*contents) if room > 0 and time.monotonic() < deadline else ("", TOO_MUCH)
        if change == "changed" and old[path][0] == new[path][0]:
            note = "only its mode differs"
        room -= patch.count("\n")
        files.append(FileDiff(path.encode(errors="replace").decode(), change, patch, note))
    return CodeDiff(len(differing), tuple(files))


def _patch(before: bytes, after: bytes) -> tuple[str, str]:
    """Returns the hunks, or why there are none."""
    if b"\0" in before or b"\0" in after:
        return "", "it is not text"
    old, new = ([line.decode(errors="replace") for line in content.splitlines()] for content in (before, after))
    if max(len(before), len(after)) > MAX_FILE_BYTES or max(len(old), len(new)) > MAX_LINES:
        return "", f"it has over {MAX_FILE_BYTES // 1000} kB or {MAX_LINES:,} lines"
    if old == new:
        return "", "only its line endings or its encoding differ" if old else "it is empty"
    return "".join(f"{line}\n" for line in list(difflib.unified_diff(old, new, lineterm=""))[2:]), ""


def _digests(snapshot: Snapshot) -> dict[str, tuple[bytes, int]]:
    found = {}
    for path, mode, content in _files(snapshot):
        digest = hashlib.sha256()
        while block := content.read(BLOCK):
            digest.update(block)
        found[path] = digest.digest(), mode & 0o100
    return found


def _starts(snapshot: Snapshot, paths: Collection[str]) -> dict[str, bytes]:
    return {path: content.read(MAX_FILE_BYTES + 1) for path, _, content in _files(snapshot) if path in paths}


def _files(snapshot: Snapshot) -> Iterator[tuple[str, int, IO[bytes]]]:
    """Yields each file's path, mode and content. A link's content is where it leads."""
    try:
        with snapshot.open() as packed, gzip.open(packed) as stream:
            for member, content in members(cast(IO[bytes], stream)):
                link = io.BytesIO(f"a link to {member.linkname}".encode(errors="replace"))
                if not member.isdir():
                    yield posixpath.normpath(member.name), member.mode, link if member.issym() else content
    except FileNotFoundError:
        raise Conflict(f"The code snapshot {snapshot.digest[:12]} is missing from the server's storage.") from None
