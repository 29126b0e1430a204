"""Selects and packs the part of a code snapshot that a build is given."""

import gzip
import hashlib
import json
import posixpath
import tarfile
from bisect import bisect_left
from collections.abc import Sequence
from fnmatch import fnmatchcase
from io import BufferedReader
from itertools import takewhile
from pathlib import PurePosixPath
from posixpath import normpath
from typing import IO, cast

from polyaxon.storage.links import follow

MAX_TEXT_BYTES = 1024 * 1024
OUTSIDE = "/"
MTIME = 946684800
"""The modification time of every packed file, in the year 2000: wheels cannot hold a date before 1980."""


def has_wildcards(pattern: str) -> bool:
    return any(character in pattern for character in "*?[")


def covers(pattern: str, path: str) -> bool:
    """Returns whether the pattern matches the path or a folder above it. Only `**` crosses a `/`."""
    parts = path.split("/")
    reached = {0}
    for piece in pattern.replace("[^", "[!").split("/"):
        if piece.startswith("**"):
            reached = set(range(min(reached), len(parts) + 1))
        if piece != "**":
            reached = {n + 1 for n in reached if n < len(parts) and fnmatchcase(parts[n], piece)}
        if not reached:
            return False
    return True


class DockerIgnore:
    """The paths that a .dockerignore leaves out. Unlike in .gitignore, every pattern starts at the root."""

    def __init__(self, text: str = "", root: str = ".") -> None:
        lines = [line.strip() for line in text.splitlines() if line.strip() and not line.startswith("#")]
        self._prefix = "" if root == "." else f"{root}/"
        self._rules: Sequence[tuple[str, bool]] = [
            (normpath(line.removeprefix("!").strip()).lstrip("/"), not line.startswith("!")) for line in reversed(lines)
        ]

    def __contains__(self, path: str) -> bool:
        if not path.startswith(self._prefix):
            return False
        below = path.removeprefix(self._prefix)
        return next((ignores for pattern, ignores in self._rules if covers(pattern, below)), False)


class Selection:
    """A growing set of a code archive's files. Paths are relative to the code's root, which is `.`."""

    def __init__(self, code: tarfile.TarFile) -> None:
        self._code = code
        self._members = {posixpath.normpath(member.name): member for member in code}
        self._links = {path: member.linkname for path, member in self._members.items() if member.issym()}
        self._folders = {".", *(path for path, member in self._members.items() if member.isdir())}
        for path in self._members:
            while (path := posixpath.dirname(path)) and path not in self._folders:
                self._folders.add(path)
        self._paths = sorted({*self._members, *self._folders} - {"."})
        self._taken: set[str] = set()

    @property
    def taken(self) -> list[str]:
        return sorted(self._taken)

    def has_everything(self, ignored: DockerIgnore) -> bool:
        files = self._members.keys() - self._folders
        return bool(files & self._taken) and all(path in ignored for path in files - self._taken)

    def is_folder(self, path: str) -> bool:
        return self._resolve(path)[0] in self._folders

    def is_file(self, path: str) -> bool:
        member = self._members.get(self._resolve(path)[0])
        return member is not None and member.isfile()

    def text(self, path: str) -> str | None:
        """Returns a file's content, or None if that is too long or is no text."""
        content = self._open(self._resolve(path)[0]).read(MAX_TEXT_BYTES + 1)
        return None if b"\0" in content or content[MAX_TEXT_BYTES:] else content.decode("utf-8-sig", errors="replace")

    def matching(self, pattern: str) -> list[str]:
        if self.is_file(pattern) or self.is_folder(pattern):
            return [pattern]
        if not has_wildcards(pattern) or pattern.startswith("/"):
            return []
        folder = "/".join(takewhile(lambda part: not has_wildcards(part), pattern.split("/")))
        return [path for path in self._below(folder or ".") if covers(pattern, path)]

    def take(self, path: str) -> None:
        """Selects a path, and the links that lead to it. A folder comes without its content."""
        target, steps = self._resolve(path)
        if target in self._members or target in self._folders:
            steps.append(target)
        for found in steps:
            self._taken.update({found, *map(str, PurePosixPath(found).parents)} - {"."})

    def take_all(self, path: str, ignored: DockerIgnore) -> None:
        """Selects a file, or a folder with all that is in it or linked from it, except what is ignored."""
        waiting, opened = [path], set()
        while waiting:
            if (path := waiting.pop()) not in ignored:
                self.take(path)
            target = self._resolve(path)[0]
            if target in self._folders and target not in opened:
                opened.add(target)
                waiting += self._below(target)

    def digest(self) -> str:
        """Returns a hash of all that `pack` writes: the selected files' names, modes and contents."""
        headers = map(self._header, self.taken)
        listing = [(info.name, info.type.decode(), info.mode, self._content_or_target(info)) for info in headers]
        return hashlib.sha256(json.dumps(listing).encode()).hexdigest()

    def pack(self, target: IO[bytes]) -> None:
        with (
            gzip.GzipFile("", "wb", compresslevel=1, fileobj=target, mtime=0) as packed,
            tarfile.open(fileobj=packed, mode="w|") as archive,
        ):
            for info in map(self._header, self.taken):
                archive.addfile(info, self._open(info.name) if info.isfile() else None)

    def _below(self, folder: str) -> list[str]:
        if folder == ".":
            return self._paths
        return self._paths[bisect_left(self._paths, f"{folder}/") : bisect_left(self._paths, f"{folder}0")]

    def _resolve(self, path: str) -> tuple[str, list[str]]:
        """Returns the path that is reached by following links, and the links on the way."""
        target, links = follow(path, self._links.get)
        return target or OUTSIDE, links

    def _header(self, path: str) -> tarfile.TarInfo:
        info = tarfile.TarInfo(path)
        info.type, info.mode, info.mtime = tarfile.DIRTYPE, 0o755, MTIME
        if (member := self._members.get(path)) and member.issym():
            info.type, info.linkname = tarfile.SYMTYPE, member.linkname
        elif member and member.isfile():
            info.type, info.mode, info.size = tarfile.REGTYPE, member.mode & 0o777, member.size
        return info

    def _content_or_target(self, info: tarfile.TarInfo) -> str:
        return hashlib.file_digest(self._open(info.name), "sha256").hexdigest() if info.isfile() else info.linkname

    def _open(self, path: str) -> BufferedReader:
        return cast(BufferedReader, self._code.extractfile(self._members[path]))
