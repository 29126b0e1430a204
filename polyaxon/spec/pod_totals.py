"""Sums a pod's containers as Kubernetes' scheduler does."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from functools import reduce
from operator import or_
from typing import NamedTuple

SECTIONS = ("initContainers", "containers")
"""In the order in which they start."""


class Share(NamedTuple):
    """One container's."""

    section: str
    restart_policy: object
    amounts: Mapping[str, int]


def peak(shares: Iterable[Share]) -> Counter[str]:
    return reduce(or_, totals(shares), Counter())


def totals(shares: Iterable[Share]) -> Iterator[Counter[str]]:
    """What is taken as each starts. An init container runs with only the sidecars before it, which then stay."""
    staying: Counter[str] = Counter()
    for share in shares:
        yield (together := staying + Counter(share.amounts))
        if share.section == "containers" or share.restart_policy == "Always":
            staying = together
