"""Reads and writes a folder that a job may have filled with anything. No path and no link leads out of it."""

from __future__ import annotations

import contextlib
import os
import stat
from collections.abc import Iterator
from pathlib import Path
from typing import IO, NamedTuple

from .disk_full import writing_to
from .tree import Node, remove_empty_folders, remove_tree, walk

PARTIAL = ".polyaxon-partial-"
IN_A_POD = "/outputs"
BLOCK = 1 << 20
SYNC_EVERY = 32 * BLOCK
"""Bytes between two fsyncs, since unwritten pages count against a container's memory limit."""


class Entry(NamedTuple):
    """A file or a symbolic link. Folders exist only through what they hold."""

    path: str
    size: int = 0
    modified: float = 0
    mode: int = 0o644
    link: str | None = None

    @property
    def leads_out(self) -> bool:
        return self.link is not None and leads_out(self.path, self.link)


class BadPath(FileNotFoundError):
    pass


def parts_of(path: str) -> list[str]:
    parts = path.split("/")
    if "\0" in path or {"", ".", ".."}.intersection(parts):
        raise BadPath(f"{path!r} is not a path inside the folder")
    return parts


def leads_out(path: str, link: str) -> bool:
    """Whether a link may point outside the folder. A `..` after a name counts, since that name may be a link too."""
    steps = [step for step in link.split("/") if step not in ("", ".")]
    ups = steps.count("..")
    return not link or link.startswith("/") or ".." in steps[ups:] or ups > path.count("/")


class Folder:
    def __init__(self, base: Path, prefix: str = "") -> None:
        """Opens `prefix` below the trusted `base`. No step below `base` follows a link, so a swap wins no race."""
        self._base, self._prefix = base, parts_of(prefix) if prefix else []

    @property
    def path(self) -> Path:
        return self._base.joinpath(*self._prefix)

    def below(self, prefix: str) -> Folder:
        return Folder(self._base, "/".join([*self._prefix, prefix]))

    def entries(self, after: str = "") -> Iterator[Entry]:
        def enter(node: Node) -> bool:
            return f"{node.path}/" >= after[: len(node.path) + 1] and self._is_listed(node)

        with contextlib.suppress(FileNotFoundError), self._opened([]) as folder:
            for node in walk(folder, enter):
                is_wanted = not node.is_folder and node.path > after and not node.name.startswith(PARTIAL)
                found = is_wanted and self._is_listed(node) and _entry(node.parent, node.name, node.path)
                if found:
                    yield self._portable(found)

    def entry(self, path: str) -> Entry:
        *parents, name = parts_of(path)
        with self._opened(parents) as folder:
            found = _entry(folder, name, path)
        if not found:
            raise FileNotFoundError(path)
        return self._portable(found)

    def open(self, path: str, start: int = 0) -> tuple[Entry, IO[bytes]]:
        try:
            descriptor = self._descriptor(path)
        except FileNotFoundError:
            descriptor = self._descriptor(self._without_links(path))
        facts = os.fstat(descriptor)
        if not stat.S_ISREG(facts.st_mode):
            os.close(descriptor)
            raise FileNotFoundError(path)
        os.lseek(descriptor, min(start, facts.st_size), os.SEEK_SET)  # a file system refuses a huge one
        return Entry(path, facts.st_size, facts.st_mtime, facts.st_mode & 0o777), os.fdopen(descriptor, "rb")

    def put(self, entry: Entry, content: IO[bytes]) -> None:
        *parents, name = parts_of(entry.path)
        partial = PARTIAL + os.urandom(8).hex()
        with writing_to(self._base), self._opened(parents, make=True) as folder:
            try:
                if entry.link is None:
                    with _new_file(folder, partial) as file:
                        _write(file, entry, content)
                else:
                    os.symlink(entry.link, partial, dir_fd=folder)
                os.rename(partial, name, src_dir_fd=folder, dst_dir_fd=folder)
            finally:
                with contextlib.suppress(FileNotFoundError):
                    os.unlink(partial, dir_fd=folder)

    def move(self, path: str, target: Folder) -> None:
        """Renames a file or a link to the same path in another folder. Raises OSError with EXDEV across disks."""
        *parents, name = parts_of(path)
        self.entry(path)  # which is no folder
        with self._opened(parents) as here, writing_to(target._base), target._opened(parents, make=True) as there:
            os.rename(name, name, src_dir_fd=here, dst_dir_fd=there)
        with contextlib.suppress(OSError), self._opened([]) as folder:
            remove_empty_folders(folder, parents)

    def remove(self, path: str) -> None:
        parts = parts_of(path)
        with contextlib.suppress(FileNotFoundError, IsADirectoryError), self._opened(parts[:-1]) as folder:
            os.unlink(parts[-1], dir_fd=folder)
        with contextlib.suppress(OSError), self._opened([]) as folder:
            remove_empty_folders(folder, parts[:-1])

    def clear(self) -> None:
        """Removes the folder. A file or a link in its place stays."""
        with contextlib.suppress(FileNotFoundError), self._opened([]):
            self.delete()

    def delete(self) -> None:
        """Removes the folder, or whatever a job has put in its place. A trusted `base` that is a link stays."""
        if self._prefix:
            above = Folder(self._base, "/".join(self._prefix[:-1]))
            with contextlib.suppress(FileNotFoundError), above._opened([]) as parent:
                remove_tree(self._prefix[-1], parent)
        elif not self._base.is_symlink():
            remove_tree(self._base)

    def _is_listed(self, node: Node) -> bool:
        return True

    def _descriptor(self, path: str) -> int:
        *parents, name = parts_of(path)
        with self._opened(parents) as folder:
            return _open(folder, name, os.O_NONBLOCK)  # a FIFO would block

    def _without_links(self, path: str) -> str:
        root = Path(os.path.realpath(self._base)).joinpath(*self._prefix)
        target = root.joinpath(*parts_of(path))
        with contextlib.suppress(OSError):  # if it is a link, it may be spelt as a pod sees the folder
            target = target.parent / str(self._portable(Entry(path, link=os.readlink(target))).link)
        try:
            return os.path.relpath(os.path.realpath(target), root)
        except RecursionError:  # a chain of a thousand links
            raise FileNotFoundError(path) from None

    def _portable(self, entry: Entry, aliases: tuple[str, ...] = (IN_A_POD,)) -> Entry:
        """Makes an absolute link into the folder or its `aliases` relative, so that it also holds in a copy."""
        if entry.link and entry.link.startswith("/"):
            for root in (str(self.path), os.path.realpath(self.path), *aliases):
                if f"{os.path.normpath(entry.link)}/".startswith(f"{root}/"):
                    return entry._replace(link=os.path.relpath(entry.link, Path(root, entry.path).parent))
        return entry

    @contextlib.contextmanager
    def _opened(self, parts: list[str], *, make: bool = False) -> Iterator[int]:
        if make:
            self._base.mkdir(parents=True, exist_ok=True)
        folder = os.open(self._base, os.O_RDONLY | os.O_DIRECTORY)
        try:
            for part in [*self._prefix, *parts]:
                if make:
                    _make_folder(folder, part)
                parent, folder = folder, _open(folder, part, os.O_DIRECTORY)
                os.close(parent)
            yield folder
        finally:
            os.close(folder)


def make_parents(root: Path, path: str, owner: os.stat_result) -> None:
    """Makes the folders above `path`. A file or a link in the way is replaced, so nothing is written outside `root`."""
    for part in ["", *path.split("/")[:-1]]:
        root = root / part
        if root.is_symlink() or root.is_file():
            root.unlink()
        with contextlib.suppress(FileExistsError):
            root.mkdir()
            copy_owner(root, owner)
        if not os.access(root, os.W_OK):  # the job has made its results read-only
            root.chmod(root.stat().st_mode | stat.S_IWUSR)


def copy_owner(path: Path, owner: os.stat_result) -> None:
    """Gives a file the owner of another. The helper may be root, and what it saves should belong to the job's user."""
    if owner.st_uid != os.getuid():
        with contextlib.suppress(PermissionError):
            os.chown(path, owner.st_uid, owner.st_gid, follow_symlinks=False)


def _open(folder: int, name: str, flags: int) -> int:
    try:
        return os.open(name, os.O_RDONLY | os.O_NOFOLLOW | flags, dir_fd=folder)
    except PermissionError:
        raise
    except OSError as error:  # a link, a file in place of a folder, or a name that is too long
        raise FileNotFoundError(name) from error


def _make_folder(parent: int, name: str) -> None:
    with contextlib.suppress(FileNotFoundError):
        if stat.S_ISDIR(os.lstat(name, dir_fd=parent).st_mode):
            return
        os.unlink(name, dir_fd=parent)
    with contextlib.suppress(FileExistsError):
        os.mkdir(name, dir_fd=parent)


def _entry(folder: int, name: str, path: str) -> Entry | None:
    with contextlib.suppress(OSError):
        facts = os.lstat(name, dir_fd=folder)
        if stat.S_ISLNK(facts.st_mode):
            return Entry(path, 0, facts.st_mtime, link=os.readlink(name, dir_fd=folder))
        if stat.S_ISREG(facts.st_mode):
            return Entry(path, facts.st_size, facts.st_mtime, facts.st_mode & 0o777)
    return None


@contextlib.contextmanager
def _new_file(folder: int, name: str) -> Iterator[IO[bytes]]:
    """Opens a new file that, where the file system allows, gets its name only once it is whole."""
    try:
        descriptor, is_named = os.open(".", os.O_WRONLY | os.O_TMPFILE, 0o600, dir_fd=folder), False
    except (AttributeError, OSError):
        descriptor, is_named = os.open(name, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600, dir_fd=folder), True
    with os.fdopen(descriptor, "wb") as file:
        yield file
        if not is_named:
            os.link(f"/proc/self/fd/{descriptor}", name, dst_dir_fd=folder)


def _write(file: IO[bytes], entry: Entry, content: IO[bytes]) -> None:
    descriptor, synced = file.fileno(), 0
    for block in iter(lambda: content.read(BLOCK), b""):
        file.write(block)
        if file.tell() - synced >= SYNC_EVERY:
            os.fsync(descriptor)
            synced = file.tell()
    file.flush()
    os.fchmod(descriptor, entry.mode & 0o777 | 0o400)
    if entry.modified:
        os.utime(descriptor, (entry.modified, entry.modified))
    if file.tell():
        os.fsync(descriptor)
