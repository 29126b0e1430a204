"""A backup's format: a .tar.gz, written and read as a stream. Gzip's checksum covers all of it.

polyaxon-backup.json    the Manifest
polyaxon.sqlite3        the database
secret-key, token       those of the home folder, if it has them
storage/...             code, logs, outputs and models, as the storage lays them out
"""

import gzip
import io
import os
import re
import tarfile
import time
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import IO, cast

from pydantic import BaseModel, ValidationError

from polyaxon import __version__
from polyaxon.agent.files.archive import header_of, members
from polyaxon.agent.files.folder import BLOCK, BadPath, Entry, parts_of
from polyaxon.home import DATABASE
from polyaxon.server.core.errors import Refused

FORMAT = 1
MANIFEST = "polyaxon-backup.json"
SECRETS = ("secret-key", "token")
STORAGE = "storage/"
STORED_FILE = re.compile(r"storage/(code|logs|outputs|models)/[^/]+/.+", re.DOTALL)
LATEST_TIME = 2**34

Member = tuple[Entry, IO[bytes]]


class Versioned(BaseModel):
    """The fields of a manifest that every later format must keep."""

    format: int = FORMAT
    version: str = __version__


class Manifest(Versioned):
    made_at: datetime
    bucket: str | None = None
    """Where the code, logs and outputs are, if not in the archive."""


class Writer:
    def __init__(self, stream: gzip.GzipFile) -> None:
        self._stream = stream

    def add(self, entry: Entry, content: IO[bytes]) -> None:
        """Adds a file of `entry.size` bytes. One that has shrunk is padded with zeros, as its header has gone out."""
        self._stream.write(header_of(entry))
        for start in range(0, entry.size, BLOCK):
            size = min(BLOCK, entry.size - start)
            self._stream.write(content.read(size).ljust(size, b"\0"))
        self._stream.write(bytes(-entry.size % tarfile.BLOCKSIZE))

    def add_private(self, name: str, path: Path) -> None:
        with path.open("rb") as content:
            self.add(Entry(name, os.fstat(content.fileno()).st_size, time.time(), 0o600), content)


class Reader:
    def __init__(self, stream: gzip.GzipFile, name: str) -> None:
        self._stream, self._name = stream, name
        self._members = self._read()
        self.manifest = self._manifest()

    def database(self) -> Member:
        """Returns the database's member. Call it before `others`."""
        member = next(self._members, None)
        if not member or member[0].path != DATABASE:
            raise Refused(f"{self._name} is damaged: it holds no database.")
        return member

    def others(self) -> Iterator[Member]:
        """Yields the secrets and the stored files. The archive's checksum is verified only after the last."""
        for entry, content in self._members:
            if entry.path not in SECRETS and not STORED_FILE.fullmatch(entry.path):
                raise self._unsafe(entry.path)
            yield entry, content
        while self._stream.read(BLOCK):  # up to the checksum
            pass

    def _manifest(self) -> Manifest:
        try:
            entry, content = next(self._members)
            found = Versioned.model_validate_json(text := content.read(BLOCK) if entry.path == MANIFEST else b"")
            if found.format <= FORMAT:
                return Manifest.model_validate_json(text)
        except (gzip.BadGzipFile, tarfile.TarError, ValidationError, StopIteration, Refused):
            raise Refused(f"{self._name} is not a backup that `polyaxon server backup` has made.") from None
        newer = f"{self._name} was made by a newer version of Polyaxon, {found.version}, in format {found.format}"
        raise Refused(f"{newer}; this one reads up to format {FORMAT}. Install the newer version.")

    def _read(self) -> Iterator[Member]:
        for member, content in members(cast(IO[bytes], self._stream)):
            try:
                parts_of(member.name)
            except BadPath:
                raise self._unsafe(member.name) from None
            modified = member.mtime if 0 <= member.mtime < LATEST_TIME else 0
            entry = Entry(member.name, member.size, modified, member.mode & 0o777)
            if member.isreg():
                yield entry, content
            elif member.issym() and member.linkname and member.name.startswith(f"{STORAGE}outputs/"):
                # Jobs make these. Wherever one points, nothing is written or served through it.
                yield entry._replace(size=0, link=member.linkname), content
            else:
                raise self._unsafe(member.name)

    def _unsafe(self, name: str) -> Refused:
        return Refused(f"{self._name} is damaged or unsafe: no backup has a member such as its {name!r}.")


@contextmanager
def writing(file: IO[bytes], manifest: Manifest) -> Iterator[Writer]:
    # The lowest level: checkpoints are most of the bytes, and hardly shrink at any.
    with gzip.GzipFile("", "wb", compresslevel=1, fileobj=file) as stream:
        writer, text = Writer(stream), manifest.model_dump_json(indent=2).encode()
        writer.add(Entry(MANIFEST, len(text), time.time(), 0o600), io.BytesIO(text))
        yield writer
        stream.write(bytes(2 * tarfile.BLOCKSIZE))


@contextmanager
def reading(file: IO[bytes], name: str) -> Iterator[Reader]:
    try:
        with gzip.GzipFile("", "rb", fileobj=file) as stream:
            yield Reader(stream, name)
    except EOFError:
        raise Refused(f"{name} is cut short; copy it again, or take another backup.") from None
    except (gzip.BadGzipFile, zlib.error, tarfile.TarError) as error:
        raise Refused(f"{name} is damaged ({error}); copy it again, or take another backup.") from None


@dataclass
class BackupSummary:
    """What a backup or a restore has done. `--json` prints it as it is."""

    experiments: int = 0
    files: int = 0
    bytes: int = 0
    """The total size of the files."""
    unfinished: list[int] = field(default_factory=list)
    """The experiments that had not ended at the backup, and are stopped in a restored store."""
    set_aside: str | None = None
    warnings: list[str] = field(default_factory=list)
