"""Wildcards, as a shell, COPY and .dockerignore have them."""

from collections.abc import Sequence
from fnmatch import fnmatchcase
from posixpath import normpath


def has_wildcards(pattern: str) -> bool:
    return any(character in pattern for character in "*?[")


def covers(pattern: str, path: str) -> bool:
    """Whether it matches the path or a folder above it. Only `**` crosses a `/`."""
    parts = path.split("/")
    reached = {0}
    for piece in pattern.replace("[^", "[!").split("/"):
        if piece.startswith("**"):
            reached = set(range(min(reached), len(parts) + 1))
        if piece != "**":
            reached = {n + 1 for n in reached if n < len(parts) and fnmatchcase(parts[n], piece)}
        if not reached:
            return False
    return True


class Ignored:
    """The paths that a .dockerignore leaves out. Unlike in .gitignore, every pattern starts at the root."""

    def __init__(self, text: str = "", root: str = ".") -> None:
        lines = [line.strip() for line in text.splitlines() if line.strip() and not line.startswith("#")]
        self._prefix = "" if root == "." else f"{root}/"
        self._rules: Sequence[tuple[str, bool]] = [
            (normpath(line.removeprefix("!").strip()).lstrip("/"), not line.startswith("!")) for line in reversed(lines)
        ]

    def __contains__(self, path: str) -> bool:
        if not path.startswith(self._prefix):
            return False
        below = path.removeprefix(self._prefix)
        return next((ignores for pattern, ignores in self._rules if covers(pattern, below)), False)
