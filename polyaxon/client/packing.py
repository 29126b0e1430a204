"""Packs a code folder. The same content always gives the same archive, so it need not be sent twice."""

import gzip
import hashlib
import os
import stat
import tarfile
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from io import BufferedRandom
from pathlib import Path

from polyaxon.agent.files.credentials import holds_private_key, is_credential
from polyaxon.agent.snapshot import MAX_DEPTH, MAX_FILES, too_large
from polyaxon.client.ignore_files import POLYAXON_IGNORE, IgnoreFile, is_ignored
from polyaxon.client.progress import ByteCounter, Progress, no_progress
from polyaxon.spec.omissions import Omission

NEVER_PACKED = (".git", "__pycache__")
ENVIRONMENT_MARKERS = ("pyvenv.cfg", "conda-meta")
TIMESTAMP = 946684800  # the year 2000: zip files, which wheels are, cannot hold 1970


class PackingError(ValueError):
    """The code folder cannot be packed. The message says why, and what to do."""


@dataclass
class Packer:
    root: Path
    limit: int
    leave_out: Collection[Path] = ()
    progress: Progress = no_progress
    left_out: dict[str, Omission] = field(default_factory=dict)
    """Why `pack` left out each path that it did. A folder's path ends in `/`."""

    def pack(self, archive: BufferedRandom) -> str:
        """Writes the folder into the archive as a .tar.gz, and returns its SHA-256."""
        try:
            sizes = self._checked_sizes()
            counter = ByteCounter(self.progress, sum(sizes.values()))
            with (
                gzip.GzipFile("", "wb", compresslevel=3, fileobj=archive, mtime=0) as packed,
                tarfile.open(fileobj=packed, mode="w") as members,
            ):
                for name in sizes:
                    self._add(members, self.root / name, counter)
        except OSError as error:
            raise PackingError(
                f"The code cannot be packed: {error}. Mend that, or name it in .polyaxonignore."
            ) from error
        archive.seek(0)
        digest = hashlib.file_digest(archive, "sha256").hexdigest()
        archive.seek(0)
        return digest

    def _checked_sizes(self) -> dict[str, int]:
        ignore_file = POLYAXON_IGNORE if (self.root / POLYAXON_IGNORE).is_file() else ".gitignore"
        advice = "Leave files out with .polyaxonignore, or name another folder with --code."
        sizes = {}
        for path in self._walk(self.root, ignore_file, []):
            relative = path.relative_to(self.root)
            sizes[relative.as_posix()] = 0 if path.is_symlink() or path.is_dir() else path.stat().st_size
            if len(relative.parts) > MAX_DEPTH:
                raise PackingError(f"{str(path)[:200]} is over the limit of {MAX_DEPTH} folders deep. {advice}")
            if len(sizes) > MAX_FILES:
                raise PackingError(f"{self.root} holds more than {MAX_FILES:,} files. {advice}")
        if excess := too_large(sizes, self.limit):
            raise PackingError(f"{self.root} {excess} {advice}")
        return sizes

    def _walk(self, folder: Path, ignore_file: str, rules: list[IgnoreFile]) -> Iterator[Path]:
        if (file := folder / ignore_file).is_file():
            try:
                rules = [IgnoreFile.parse(file.relative_to(self.root).as_posix(), file.read_bytes()), *rules]
            except ValueError as error:
                raise PackingError(f"{file}: {error}") from error
        for path in sorted(folder.iterdir()):
            if path.name in NEVER_PACKED or path in self.leave_out:
                continue
            is_folder = path.is_dir() and not path.is_symlink()
            name = path.relative_to(self.root).as_posix() + "/" * is_folder
            if why := self._omission_reason(path, name, rules):
                self.left_out[name] = why
            elif is_folder:
                yield path
                yield from self._walk(path, ignore_file, rules)
            elif path.is_symlink() or path.is_file():
                yield path

    def _omission_reason(self, path: Path, name: str, rules: list[IgnoreFile]) -> Omission | None:
        is_folder, is_listed = name.endswith("/"), any(file.includes_by_name(name) for file in rules)
        if is_folder and any(os.path.exists(path / mark) for mark in ENVIRONMENT_MARKERS):  # noqa: PTH110 - it may be unreadable
            return Omission.ENVIRONMENT
        if not is_folder:
            is_secret = is_credential(name) and not is_listed
        else:  # a line may ask for one file of it
            is_secret = is_credential(f"{name}-") and not any(
                file.includes_by_name(found.relative_to(self.root).as_posix() + "/" * found.is_dir())
                for file in rules
                if file.includes
                for found in (path, *path.rglob("*"))
            )
        if is_secret:
            return Omission.CREDENTIALS
        if is_ignored(name, rules):
            return Omission.IGNORED
        if path.is_symlink():
            return None if Path(os.path.realpath(path)).is_relative_to(self.root) else Omission.LINK
        return Omission.CREDENTIALS if not is_listed and path.is_file() and holds_private_key(path) else None

    def _add(self, members: tarfile.TarFile, path: Path, counter: ByteCounter) -> None:
        member, facts = tarfile.TarInfo(path.relative_to(self.root).as_posix()), path.lstat()
        member.mtime, member.mode = TIMESTAMP, facts.st_mode & 0o777 if stat.S_ISREG(facts.st_mode) else 0o755
        if path.is_symlink():
            member.type, member.linkname = tarfile.SYMTYPE, os.path.relpath(os.path.realpath(path), path.parent)
            members.addfile(member)
        elif path.is_dir():
            member.type = tarfile.DIRTYPE
            members.addfile(member)
        else:
            member.size = facts.st_size
            with path.open("rb") as content:
                members.addfile(member, counter.reading(content))
