"""The files through which the reconciler asks the monitor to put something in the bucket, and is answered."""

from dataclasses import dataclass
from pathlib import Path

from polyaxon.backends.local.workspace import Workspace
from polyaxon.storage.files import write_atomically

OUTPUTS, LOG = "outputs", "log"


def pending_upload(workspace: Workspace, job: str) -> str | None:
    """A sentence, if what the ended job wrote is not in the bucket yet."""
    for request in (UploadRequest(workspace, OUTPUTS), UploadRequest(workspace, LOG)):
        if request.is_pending_for(job):
            return f"{job} has ended; saving its {request.what}{request.last_error}"
    return None


@dataclass(frozen=True)
class UploadRequest:
    workspace: Workspace
    what: str

    def create(self, details: str = "") -> None:
        write_atomically(self._file, details)

    @property
    def exists(self) -> bool:
        return self._file.exists()

    @property
    def details(self) -> str:
        return self._file.read_text()

    @property
    def last_error(self) -> str:
        path = self._file.with_suffix(".trouble")
        return path.read_text() if path.exists() else ""

    def record_error(self, error: Exception | None) -> bool:
        """Says whether that is news."""
        words = f"; the last try failed: {error}" if error else ""
        if is_news := words != self.last_error:
            write_atomically(self._file.with_suffix(".trouble"), words)
        return is_news

    def is_pending_for(self, job: str) -> bool:
        return self.exists and not self._done_marker(job).exists()

    def mark_done(self, job: str) -> None:
        self._done_marker(job).touch()

    @property
    def _file(self) -> Path:
        return self.workspace.path / f"save-{self.what}"

    def _done_marker(self, job: str) -> Path:
        return self.workspace.job(job).path / f"saved-{self.what}"
