"""Makes the snapshot of a code folder that goes with a submission."""

import contextlib
import os
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO, NamedTuple
from urllib.parse import quote

from polyaxon.client.packing import Packer, PackingError
from polyaxon.client.progress import Progress, no_progress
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
def snapshot_of(folder: Path, revision: str | None, limit: int, progress: Progress = no_progress) -> Iterator[Snapshot]:
    """Packs the folder, as it is or at a git revision, into a temporary archive. Raises PackingError."""
    with tempfile.TemporaryFile() as archive, checkout(folder.resolve(), revision) as code:
        packer = Packer(code.folder, limit, leave_out=[Home.from_environment().path.resolve()], progress=progress)
        digest, size = packer.pack(archive), os.fstat(archive.fileno()).st_size
        yield Snapshot(archive, digest, size, code.commit, code.dirty, condensed(packer.left_out), folder.resolve())


class Checkout(NamedTuple):
    folder: Path
    commit: str | None = None
    dirty: bool | None = None


@contextlib.contextmanager
def checkout(folder: Path, revision: str | None) -> Iterator[Checkout]:
    """Yields the folder as it is, or a temporary copy of it as it was at the revision."""
    commit = _git(folder, "rev-parse", "--verify", "--end-of-options", f"{revision or 'HEAD'}^{{commit}}")
    if not revision:
        yield Checkout(folder, commit, bool(_git(folder, "status", "--porcelain", ".")) if commit else None)
        return
    with tempfile.TemporaryDirectory() as scratch:
        archive, copy = Path(scratch, "code.tar"), Path(scratch, "code")
        if not commit or _git(folder, "-c", "tar.umask=022", "archive", f"--output={archive}", commit) is None:
            raise PackingError(f"The file asks for the code at {revision!r}, which git does not know in {folder}.")
        copy.mkdir()
        subprocess.run(["tar", "-xf", archive, "-C", copy], check=True)
        yield Checkout(copy.resolve(), commit, dirty=False)


def _git(folder: Path, *arguments: str) -> str | None:
    """Returns a git command's output, or None if git is missing or fails."""
    try:
        command = ["git", "--no-optional-locks", "-C", str(folder), *arguments]
        return subprocess.run(command, capture_output=True, check=True).stdout.decode(errors="replace").strip()
    except (OSError, subprocess.CalledProcessError):
        return None
