"""What a misspelled word was meant to be."""

import difflib
import heapq
from collections.abc import Iterable
from itertools import islice


def nearest(word: str, known: Iterable[str]) -> str | None:
    typo = word[:40].lower()
    spellings = {candidate[:40].lower(): candidate for candidate in islice(known, 500)}
    # difflib is slow, so it only sees those with nearly the same letters.
    shortlist = heapq.nsmallest(10, spellings, key=lambda spelling: len(set(spelling) ^ set(typo)))
    close = difflib.get_close_matches(typo, shortlist, n=1, cutoff=0.7)
    return spellings[close[0]] if close else None
