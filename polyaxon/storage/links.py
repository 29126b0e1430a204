"""Follows symbolic links as a file system would, where there is none to do it."""

from collections.abc import Callable
from typing import NamedTuple

MAX_LINKS = 40


class ResolvedPath(NamedTuple):
    target: str | None
    """The path without links, where `.` is the root. None if it leads out of the root, or in a circle."""
    links: list[str]


def follow(path: str, link_at: Callable[[str], str | None]) -> ResolvedPath:
    """Resolves the links in a path. `link_at` returns the target of the link at a path, or None if there is none."""
    done: list[str] = []
    links: list[str] = []
    if path.startswith("/"):
        return ResolvedPath(None, links)
    ahead = path.split("/")
    while ahead:
        part = ahead.pop(0)
        if part == "..":
            if not done:
                return ResolvedPath(None, links)
            done.pop()
        elif part not in ("", "."):
            if (link := link_at(step := "/".join([*done, part]))) is None:
                done.append(part)
                continue
            links.append(step)
            if link.startswith("/") or len(links) > MAX_LINKS:
                return ResolvedPath(None, links)
            ahead[:0] = link.split("/")
    return ResolvedPath("/".join(done) or ".", links)
