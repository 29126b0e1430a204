"""Helps to word messages for users: durations, lists of names, and the nearest match to a typo."""

import difflib
import heapq
from collections.abc import Iterable, Sequence
from itertools import islice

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


def nearest(word: str, known: Iterable[str]) -> str | None:
    typo = word[:40].lower()
    spellings = {candidate[:40].lower(): candidate for candidate in islice(known, 500)}
    # difflib is slow, so it only sees those with nearly the same letters.
    shortlist = heapq.nsmallest(10, spellings, key=lambda spelling: len(set(spelling) ^ set(typo)))
    close = difflib.get_close_matches(typo, shortlist, n=1, cutoff=0.7)
    return spellings[close[0]] if close else None
