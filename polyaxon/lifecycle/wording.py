"""Pieces of the sentences that explain a status."""

from collections.abc import Sequence

from polyaxon.spec.scalars import rounded

MAX_NAMES = 3


def duration(seconds: float) -> str:
    for unit, size in (("d", 86400), ("h", 3600), ("min", 60)):
        if seconds >= size and seconds % size == 0:
            return f"{seconds // size:.0f} {unit}"
    return f"{rounded(seconds)} s"


def listing(names: Sequence[str]) -> str:
    if len(names) > MAX_NAMES:
        names = [*names[: MAX_NAMES - 1], f"{len(names) - MAX_NAMES + 1} more"]
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def on_node(node: str | None) -> str:
    return f" on {node}" if node else ""
