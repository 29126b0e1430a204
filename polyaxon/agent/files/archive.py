"""Writes and reads tar streams in constant memory.

Anyone may have made a stream that we read, and `tarfile` alone would load a header of any size into memory.
"""

from __future__ import annotations

import io
import tarfile
from collections.abc import Iterable, Iterator
from typing import IO, Any

from .folder import BLOCK, Entry, leads_out, parts_of
from .store import Store, read

REMOVED = "POLYAXON.removed"
"""The PAX header of a member that stands for a removal. With a time, it removes all at its path that is no newer."""
MAX_PATH_BYTES = 4096
"""The longest path that Linux opens."""
MAX_HEADER_BYTES = 16 * 1024
"""The limit on all headers of one member together. It allows for a path and a link's target."""


class Changed(Exception):
    pass


class OverLimit(tarfile.TarError):
    pass


def pack(store: Store, paths: Iterable[str], removed: Iterable[Entry] = (), followed: str = "") -> Iterator[bytes]:
    """Yields a tar stream of the files and removals. It skips missing files, too long paths, and links that lead out.

    The link `followed` is packed as its target.
    """
    for path in paths:
        try:
            entry, content = store.open(path) if path == followed else read(store, path)
        except FileNotFoundError:
            continue
        with content:
            if not entry.leads_out and not is_too_long(path):
                yield header_of(entry)
                yield from blocks(content, entry.size, path)
                yield bytes(-entry.size % tarfile.BLOCKSIZE)
    for entry in removed:
        yield header_of(entry, {REMOVED: "1"})
    yield bytes(2 * tarfile.BLOCKSIZE)


def blocks(content: IO[bytes], size: int, path: str) -> Iterator[bytes]:
    while size > 0:
        block = content.read(min(size, BLOCK))
        if not block:
            raise Changed(f"{path} shrank while it was read")
        size -= len(block)
        yield block


def unpack(stream: IO[bytes]) -> Iterator[tuple[Entry, IO[bytes] | None]]:
    """Yields each member with its content, or with None if it stands for a removal. Raises TarError or BadPath."""
    for member, content in members(stream):
        parts_of(member.name)
        entry = Entry(member.name, member.size, member.mtime, member.mode & 0o777)
        if REMOVED in member.pax_headers:
            yield entry, None
        elif member.isreg():
            yield entry, content
        elif member.issym() and not leads_out(member.name, member.linkname):
            yield entry._replace(size=0, link=member.linkname), io.BytesIO()
        elif not member.isdir():
            raise tarfile.TarError(f"{member.name!r} is neither a file nor a link that stays inside")


def header_of(entry: Entry, pax_headers: dict[str, str] | None = None) -> bytes:
    member = tarfile.TarInfo(entry.path)
    member.size, member.mtime, member.mode = entry.size, entry.modified, entry.mode
    member.pax_headers = pax_headers or {}
    if entry.link is not None:
        member.type, member.linkname = tarfile.SYMTYPE, entry.link
    return member.tobuf(tarfile.PAX_FORMAT)


def members(stream: IO[bytes]) -> Iterator[tuple[tarfile.TarInfo, IO[bytes]]]:
    """Yields each member with its content, in constant memory. Raises TarError."""
    with tarfile.open(fileobj=stream, mode="r|", bufsize=BLOCK // 16, tarinfo=BoundedInfo) as archive:
        for member in iter(archive.next, None):
            content = (archive.extractfile(member) if member.isreg() else None) or io.BytesIO()
            yield member, content
            while content.read(BLOCK):  # tarfile would skip to the declared end, however far past the real one
                pass
            archive.members.clear()  # type: ignore[attr-defined]  # it would keep them all


def is_too_long(path: str) -> bool:
    return len(path.encode(errors="surrogateescape")) > MAX_PATH_BYTES


def too_long(path: str) -> str:
    """Returns the part of an error message that names an overlong path by its start."""
    return f"the path that starts with {path[:60]!a} is over the limit of {MAX_PATH_BYTES:,} bytes"


class BoundedInfo(tarfile.TarInfo):
    """A member that is refused before an oversized header is read. `_proc_member` is tarfile's hook for subclasses."""

    def _proc_member(self, archive: tarfile.TarFile) -> tarfile.TarInfo:
        is_header = self.type in (b"L", b"K", b"x", b"X", b"g")  # GNU's long names, and PAX
        if is_header and self.offset - archive.offset + tarfile.BLOCKSIZE + self.size > MAX_HEADER_BYTES:
            raise OverLimit(f"a member's headers are over the limit of {MAX_HEADER_BYTES // 1024} KiB")
        if self.type == tarfile.GNUTYPE_SPARSE:
            self._proc_gnusparse_10()
        if self.size < 0:
            raise tarfile.ReadError("a member's header is damaged")
        try:
            member: tarfile.TarInfo = super()._proc_member(archive)  # type: ignore[misc]
        except ValueError as error:
            raise tarfile.ReadError("a member's header is damaged") from error
        _check(member)
        return member

    def _proc_gnusparse_10(self, *_: Any) -> None:
        """Refuses a sparse file, whose map has no stated size."""
        raise tarfile.ReadError("a member is a sparse file")


def _check(member: tarfile.TarInfo) -> None:
    for path in (member.name, member.linkname):
        if is_too_long(path):
            raise OverLimit(too_long(path))
    if sum(len(key) + len(value) for key, value in member.pax_headers.items()) > MAX_HEADER_BYTES:  # global ones add up
        raise OverLimit(f"a member's headers are over the limit of {MAX_HEADER_BYTES // 1024} KiB")
    if member.issparse():
        raise tarfile.ReadError("a member is a sparse file")
    if member.size < 0 or (member.size and member.type not in tarfile.SUPPORTED_TYPES):
        raise tarfile.ReadError("a member's header is damaged")
