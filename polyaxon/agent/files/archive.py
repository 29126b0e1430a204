"""Many files as one tar stream, in constant memory."""

from __future__ import annotations

import io
import tarfile
from collections.abc import Iterable, Iterator
from typing import IO

from .folder import BLOCK, Entry, leads_out, parts_of
from .store import Store, read
from .tar_limits import is_too_long, members

REMOVED = "POLYAXON.removed"
"""A PAX header, on a member that stands for a removal. One with a time takes all at its path that is no newer."""


class Changed(Exception):
    pass


def pack(store: Store, paths: Iterable[str], removed: Iterable[Entry] = (), followed: str = "") -> Iterator[bytes]:
    """Passes over files that have gone, paths that are too long, and links that lead out.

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
    """Each member with its content, or with None if it was removed. Raises TarError, or BadPath."""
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
