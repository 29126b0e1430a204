"""The files through which the reconciler asks the monitor to put something in the bucket, and is answered."""

from dataclasses import dataclass
from pathlib import Path

from polyaxon.backends.local.workspace import Workspace
from polyaxon.storage.files import write_atomically

OUTPUTS, LOG = "outputs", "log"


def awaited(workspace: Workspace, job: str) -> str | None:
    """A sentence, if what the ended job wrote is not in the bucket yet."""
    for order in (SavingOrder(workspace, OUTPUTS), SavingOrder(workspace, LOG)):
        if order.is_open_for(job):
            return f"{job} has ended; saving its {order.what}{order.trouble}"
    return None


@dataclass(frozen=True)
class SavingOrder:
    workspace: Workspace
    what: str

    def place(self, details: str = "") -> None:
        write_atomically(self._file, details)

    @property
    def exists(self) -> bool:
        return self._file.exists()

    @property
    def details(self) -> str:
        return self._file.read_text()

    @property
    def trouble(self) -> str:
        path = self._file.with_suffix(".trouble")
        return path.read_text() if path.exists() else ""

    def note_trouble(self, error: Exception | None) -> bool:
        """Says whether that is news."""
        words = f"; the last try failed: {error}" if error else ""
        if is_news := words != self.trouble:
            write_atomically(self._file.with_suffix(".trouble"), words)
        return is_news

    def is_open_for(self, job: str) -> bool:
        return self.exists and not self._receipt(job).exists()

    def sign_off(self, job: str) -> None:
        self._receipt(job).touch()

    @property
    def _file(self) -> Path:
        return self.workspace.path / f"save-{self.what}"

    def _receipt(self, job: str) -> Path:
        return self.workspace.job(job).path / f"saved-{self.what}"
