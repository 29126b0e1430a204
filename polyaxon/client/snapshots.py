"""Makes the snapshot of a code folder that goes with a submission."""

import contextlib
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO, NamedTuple
from urllib.parse import quote

from polyaxon.client.git import checkout
from polyaxon.client.packing import Packer
from polyaxon.client.transfers import Progress, silent
from polyaxon.client.transport import Json
from polyaxon.home import Home
from polyaxon.spec.omissions import Omission, condensed


class Snapshot(NamedTuple):
    archive: IO[bytes]
    digest: str
    size: int
    commit: str | None
    dirty: bool | None
    left_out: dict[str, Omission]
    folder: Path

    @property
    def options(self) -> Json:
        """The submission's fields about the code."""
        options = {"code": self.digest, "commit": self.commit, "dirty": self.dirty, "left_out": self.left_out}
        # The path may not be UTF-8, and so goes with such bytes percent-encoded.
        return options | {"code_folder": quote(os.fsencode(self.folder))}


@contextlib.contextmanager
def snapshot_of(folder: Path, revision: str | None, limit: int, progress: Progress = silent) -> Iterator[Snapshot]:
    """Raises CannotPack."""
    with tempfile.TemporaryFile() as archive, checkout(folder.resolve(), revision) as code:
        packer = Packer(code.folder, limit, leave_out=[Home.from_environment().path.resolve()], progress=progress)
        digest, size = packer.pack(archive), os.fstat(archive.fileno()).st_size
        yield Snapshot(archive, digest, size, code.commit, code.dirty, condensed(packer.left_out), folder.resolve())
