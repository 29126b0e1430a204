"""The helper's side of what it and `launch.sh` tell each other, through a folder that both containers mount."""

from __future__ import annotations

import os
import stat
import threading
import time
from collections.abc import Iterator
from pathlib import Path

from .files.tree import Node, walk


class Launcher:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.has_begun, self.has_ended = threading.Event(), threading.Event()

    def give_to_user(self, folders: list[Path]) -> None:
        """The main container may run as another user, and scripts write beside themselves."""
        while not (self.folder / "user").exists():
            time.sleep(0.02)
        user = (self.folder / "user").stat()
        if user.st_uid == os.getuid():
            return
        for node in _contents(folders):
            try:
                os.chown(node.name, user.st_uid, user.st_gid, dir_fd=node.parent)
            except PermissionError:
                _open_to_all(node)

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


class SidecarLauncher(Launcher):
    """Without `launch.sh`, the helper is a sidecar: kubelet starts the command once it is ready, and stops it after."""

    def give_to_user(self, folders: list[Path]) -> None:
        for node in _contents(folders):
            _open_to_all(node)

    def release(self) -> None:
        os.mkfifo(self.folder / "ready")
        self.has_begun.set()

    def on_stop(self) -> None:
        self.has_ended.set()


def _contents(folders: list[Path]) -> Iterator[Node]:
    nodes = (node for folder in folders if folder.is_dir() for node in walk(folder))
    return (node for node in nodes if not stat.S_ISLNK(os.lstat(node.name, dir_fd=node.parent).st_mode))


def _open_to_all(node: Node) -> None:
    mode = os.lstat(node.name, dir_fd=node.parent).st_mode
    os.chmod(node.name, mode | (0o777 if node.is_folder else 0o666), dir_fd=node.parent)
