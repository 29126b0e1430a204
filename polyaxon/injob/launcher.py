"""The helper's side of what it and `launch.sh` tell each other, through a folder that both containers mount."""

from __future__ import annotations

import os
import threading
import time
from pathlib import Path


class Launcher:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.has_begun, self.has_ended = threading.Event(), threading.Event()

    def hand_over(self, folders: list[Path]) -> None:
        """The main container may run as another user, and scripts write beside themselves."""
        while not (self.folder / "user").exists():
            time.sleep(0.02)
        user = (self.folder / "user").stat()
        if user.st_uid == os.getuid():
            return
        for path in _contents(folders):
            try:
                os.chown(path, user.st_uid, user.st_gid)
            except PermissionError:
                _open_to_all(path)

    def refuse(self) -> None:
        (self.folder / "failed").touch()

    def release(self) -> None:
        """Lets the command start."""
        almost = self.folder / "almost"
        os.mkfifo(almost)
        almost.chmod(0o666)
        # Opened before the launcher can see it, and for writing too, so that its greeting cannot be missed.
        greeting, line = os.open(almost, os.O_RDWR), os.open(almost, os.O_RDONLY)
        almost.rename(self.folder / "ready")
        threading.Thread(target=self._listen, args=(greeting, line), daemon=True).start()

    def on_stop(self) -> None:
        """The command has got the same signal, and says itself when it has ended."""

    def _listen(self, greeting: int, line: int) -> None:
        os.read(greeting, 1)
        self.has_begun.set()
        os.close(greeting)
        while os.read(line, 1024):
            pass
        self.has_ended.set()


class Kubelet(Launcher):
    """Without `launch.sh`, the helper is a sidecar: kubelet starts the command once it is ready, and stops it after."""

    def hand_over(self, folders: list[Path]) -> None:
        for path in _contents(folders):
            _open_to_all(path)

    def release(self) -> None:
        os.mkfifo(self.folder / "ready")
        self.has_begun.set()

    def on_stop(self) -> None:
        self.has_ended.set()


def _contents(folders: list[Path]) -> list[Path]:
    return [path for folder in folders for path in folder.rglob("*") if not path.is_symlink()]


def _open_to_all(path: Path) -> None:
    path.chmod(path.stat().st_mode | (0o777 if path.is_dir() else 0o666))
