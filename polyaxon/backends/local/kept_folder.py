"""Keeps what an attempt's jobs wrote in their working folder, by moving it to their outputs once they have ended."""

import contextlib
import fcntl
import json
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from polyaxon.backends.local.workspace import Workspace
from polyaxon.home import write_atomically
from polyaxon.injob.kept_files import KeptFiles
from polyaxon.injob.saving import Saver
from polyaxon.injob.working_folder import WorkingFolder, fingerprints


@dataclass(frozen=True)
class KeptFolder:
    """All that it needs to know is in the workspace, so any process can finish what a killed one began."""

    workspace: Workspace

    def begin(self, outputs: Path, logs: Path, exclude: list[str]) -> None:
        """Brings back what earlier attempts left, and notes what is code. It does so once."""
        with self._locked():
            if not (self._settings.exists() or self._closed.exists()):
                restored = KeptFiles(outputs).restore(self.workspace.code)
                write_atomically(self._code, json.dumps(fingerprints(self.workspace.code, restored)))
                settings = {"outputs": str(outputs), "logs": str(logs), "exclude": exclude}
                write_atomically(self._settings, json.dumps(settings))

    @property
    def outputs(self) -> Path | None:
        """Where the files are to go; None before they are restored and after they are moved."""
        try:
            return Path(json.loads(self._settings.read_text())["outputs"])
        except (FileNotFoundError, ValueError):  # a power cut may have emptied it
            return None

    def warnings(self) -> list[str]:
        with contextlib.suppress(FileNotFoundError):  # another worker is removing the workspace
            return self._folder.warnings() if self._is_wanted else []
        return []

    def save(self, *, final: bool = True, is_over: bool = True) -> None:
        """While jobs may still run, files are copied: a program can tell that a file has a second name."""
        if self.outputs:
            with self._locked():
                if self._is_wanted:
                    self._kept.save(self._saver, final=final, may_link=is_over)

    def close(self) -> None:
        """From now on the outputs may be another attempt's, and the working folder may be removed."""
        if self.outputs:
            with self._locked(), contextlib.suppress(FileNotFoundError):
                self._settings.rename(self._closed)

    @property
    def _is_wanted(self) -> bool:
        """A job that was stopped by force can outlive the deletion of its outputs and logs."""
        if not (self.outputs and self.workspace.code.is_dir()):
            return False
        return self.outputs.exists() or Path(json.loads(self._settings.read_text())["logs"]).exists()

    @cached_property
    def _folder(self) -> WorkingFolder:
        exclude = json.loads(self._settings.read_text())["exclude"]
        return WorkingFolder(self.workspace.code, exclude, json.loads(self._code.read_text() or "{}"))

    @cached_property
    def _kept(self) -> KeptFiles:
        assert self.outputs
        return KeptFiles(self.outputs)

    @cached_property
    def _saver(self) -> Saver:
        return self._kept.saver(self._folder, self._kept.entries())

    @contextlib.contextmanager
    def _locked(self) -> Iterator[None]:
        with contextlib.ExitStack() as stack:
            with contextlib.suppress(FileNotFoundError):  # another worker has removed the workspace
                fcntl.flock(stack.enter_context((self.workspace.path / "keep.lock").open("a")), fcntl.LOCK_EX)
            yield

    @property
    def _settings(self) -> Path:
        return self.workspace.path / "keep.json"

    @property
    def _closed(self) -> Path:
        return self.workspace.path / "kept.json"

    @property
    def _code(self) -> Path:
        return self.workspace.path / "code.json"
