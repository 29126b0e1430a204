"""Reads a tar stream that anyone may have made. `tarfile` alone would load a header of any size into memory."""

from __future__ import annotations

import io
import tarfile
from collections.abc import Iterator
from typing import IO, Any

from .folder import BLOCK

MAX_PATH_BYTES = 4096
"""Linux opens no longer path."""
MAX_HEADER_BYTES = 16 * 1024
"""All headers of one member together, which leaves room for a path and a link's target."""


class OverLimit(tarfile.TarError):
    pass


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
    """A clause that names a path over the limit by its start."""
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
        """A sparse file's map has no stated size."""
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
