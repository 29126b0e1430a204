"""Walks and removes folders of any depth, never through a link.

`os.walk`, `rglob` and `shutil.rmtree` recurse, and fail on a folder that is about 1,000 deep.
"""

from __future__ import annotations

import contextlib
import errno
import os
import stat
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

AS_FOLDER = os.O_RDONLY | os.O_DIRECTORY
NO_FOLDER = (errno.ENOENT, errno.ENOTDIR, errno.ELOOP, errno.ENAMETOOLONG, errno.ESTALE)


class Node(NamedTuple):
    """A file, link or folder in a tree. Reach it as `name` with `dir_fd=parent`, since its path may be too long."""

    parent: int
    """The descriptor of its folder, which is open until the walk goes on."""
    name: str
    path: str
    """Its path from the top of the walk."""
    is_folder: bool


def walk(top: Path | int, enter: Callable[[Node], bool] = lambda node: True) -> Iterator[Node]:
    """Yields all below a folder or its descriptor in order of path, except that a folder follows its content.

    A folder that `enter` declines is left out whole, as is one that vanishes meanwhile.
    """
    with contextlib.closing(_Cursor(top)) as cursor:
        ahead = [_names(cursor.folder)]
        while ahead:
            if not ahead[-1]:
                ahead.pop()
                if ahead:
                    left = cursor.up()
                    del ahead[cursor.depth + 1 :]
                    yield cursor.node(left, is_folder=True)
                continue
            name = ahead[-1].pop()
            node = cursor.node(name.rstrip("/"), is_folder=name.endswith("/"))
            if not node.is_folder:
                yield node
            elif enter(node) and cursor.down(node.name):
                ahead.append(_names(cursor.folder))


def remove_tree(path: Path | str, parent: int | None = None) -> None:
    """Removes a folder with its content, or a file or a link. What is missing or may not be removed is passed over."""
    with contextlib.suppress(OSError):
        if not stat.S_ISDIR(os.lstat(path, dir_fd=parent).st_mode):
            os.unlink(path, dir_fd=parent)
            return
        _unlock(path, parent)
        top = os.open(path, AS_FOLDER | os.O_NOFOLLOW, dir_fd=parent)
        try:
            for node in walk(top, lambda node: _unlock(node.name, node.parent)):
                with contextlib.suppress(OSError):
                    (os.rmdir if node.is_folder else os.unlink)(node.name, dir_fd=node.parent)
        finally:
            os.close(top)
        os.rmdir(path, dir_fd=parent)


def remove_empty_folders(top: int, parts: list[str]) -> None:
    """Removes the folder at `parts` and then those above it, as long as they are empty."""
    with contextlib.suppress(OSError), contextlib.closing(_Cursor(top)) as cursor:
        all(map(cursor.down, parts))
        while cursor.depth:
            name = cursor.up()
            os.rmdir(name, dir_fd=cursor.folder)


class _Cursor:
    """A place in a tree. It holds two descriptors at any depth, since a process may have only 1,024."""

    def __init__(self, top: Path | int) -> None:
        self._top = os.open(".", AS_FOLDER, dir_fd=top) if isinstance(top, int) else os.open(top, AS_FOLDER)
        self.folder, self._prefix = os.dup(self._top), ""
        self._way: list[tuple[str, os.stat_result]] = []
        """The name of each step down, and the folder that it was taken from."""

    @property
    def depth(self) -> int:
        return len(self._way)

    def node(self, name: str, *, is_folder: bool) -> Node:
        return Node(self.folder, name, self._prefix + name, is_folder)

    def down(self, name: str) -> bool:
        try:
            child = os.open(name, AS_FOLDER | os.O_NOFOLLOW, dir_fd=self.folder)
        except OSError as error:
            if error.errno in NO_FOLDER:
                return False
            raise
        self._way.append((name, os.fstat(self.folder)))
        self._move(child, f"{self._prefix}{name}/")
        return True

    def up(self) -> str:
        """Goes up one folder, and returns the name of the one it left. If those above have gone, it goes further."""
        name, expected = self._way.pop()
        with contextlib.suppress(OSError):
            self._move(os.open("..", AS_FOLDER, dir_fd=self.folder), self._prefix[: -len(name) - 1])
            if os.path.samestat(os.fstat(self.folder), expected):
                return name
        # The folder was moved meanwhile, so `..` may lie outside the tree.
        steps, self._way = [step for step, _ in self._way], []
        self._move(os.dup(self._top), "")
        return next((step for step in steps if not self.down(step)), name)

    def close(self) -> None:
        os.close(self.folder)
        os.close(self._top)

    def _move(self, folder: int, prefix: str) -> None:
        os.close(self.folder)
        self.folder, self._prefix = folder, prefix


def _names(folder: int) -> list[str]:
    """Lists a folder from last to first. A folder's name ends in a slash, which sorts it as its paths sort."""
    with contextlib.suppress(FileNotFoundError), os.scandir(folder) as children:
        return sorted((child.name + "/" * child.is_dir(follow_symlinks=False) for child in children), reverse=True)
    return []


def _unlock(folder: Path | str, parent: int | None) -> bool:
    """Makes a folder writable, since some tools leave theirs read-only. Says whether it can be entered."""
    with contextlib.suppress(OSError, NotImplementedError, ValueError):  # the last two: it has become a link
        if not os.access(folder, os.R_OK | os.W_OK | os.X_OK, dir_fd=parent):
            os.chmod(folder, 0o700, dir_fd=parent, follow_symlinks=False)
    return os.access(folder, os.R_OK | os.X_OK, dir_fd=parent)
