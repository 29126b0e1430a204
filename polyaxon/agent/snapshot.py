"""A code snapshot's limits, and its unpacking. The server has checked that no member leaves the folder."""

from __future__ import annotations

import heapq
import tarfile
from collections.abc import Mapping
from pathlib import Path
from typing import IO

from .files.archive import BoundedInfo, OverLimit

MAX_FILES = 200_000
MAX_DEPTH = 100
MAX_NAME_BYTES = 32 * 10**6
"""The limit on all paths and link targets together, since whoever unpacks a snapshot holds them in memory."""


def too_large(sizes: Mapping[str, int], limit: int) -> str | None:
    total = sum(sizes.values())
    if total <= limit:
        return None
    largest = ", ".join(
        f"{name} ({megabytes(sizes[name])})" for name in heapq.nlargest(5, sizes, key=sizes.__getitem__)
    )
    return f"holds {megabytes(total)}; the limit is {megabytes(limit)}. The largest files are {largest}."


def megabytes(size: int) -> str:
    return f"{size / 10**6:,.1f}".replace(".0", "") + " MB" if size >= 10**5 else f"{-(-size // 1000)} kB"


def unpack(archive: IO[bytes], folder: Path) -> None:
    with tarfile.open(fileobj=archive, mode="r|gz", tarinfo=BoundedInfo) as members:
        if hasattr(tarfile, "data_filter"):
            members.extraction_filter = _confined
        try:
            members.extractall(folder)
        except RecursionError:  # it was stored before the depth had a limit
            raise OverLimit(f"a path in the snapshot is over the limit of {MAX_DEPTH} folders deep") from None


def _confined(member: tarfile.TarInfo, folder: str) -> tarfile.TarInfo:
    """Applies tarfile's data filter, but keeps each file's mode."""
    checked = tarfile.data_filter(member, folder)
    return checked.replace(mode=member.mode & 0o777) if member.isfile() else checked
