"""Hyperband (Li et al., 2018): brackets of successive halving, from the most configurations to the fewest."""

import math
from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from polyaxon.search.rungs import powers, promotion, ranked
from polyaxon.search.sampling import Sampler
from polyaxon.search.trials import Proposal, Trial
from polyaxon.spec.search import Hyperband


class Rung(NamedTuple):
    trials: int
    resource: int | float


def propose(search: Hyperband, trials: Sequence[Trial], sampler: Sampler) -> Proposal | None:
    """From the first bracket that has something to do, so that one that waits for a rung leaves no slot empty."""
    made: defaultdict[tuple[int, int], list[Trial]] = defaultdict(list)
    for trial in trials:
        made[trial.proposal.bracket, trial.proposal.rung].append(trial)
    for rungs in brackets(search, sampler.size):
        bracket = len(rungs) - 1
        if len(made[bracket, 0]) < rungs[0].trials and (point := sampler.draw()) is not None:
            return Proposal(point | {search.resource.name: rungs[0].resource}, bracket)
        for index, rung in enumerate(rungs[1:]):
            below, above = made[bracket, index], made[bracket, index + 1]
            if not below or any(trial.is_pending for trial in below):
                break
            promoted = {trial.proposal.parent for trial in above}
            waiting = [trial for trial in ranked(below, search.metric) if trial.number not in promoted]
            if waiting and len(above) < rung.trials:
                return promotion(search, waiting[0], rung.resource)
    return None


@lru_cache(maxsize=16)
def brackets(search: Hyperband, points: int | None = None) -> tuple[tuple[Rung, ...], ...]:
    """If the space has too few points, the first brackets get them, and still take their best to max_iter."""
    eta_to = powers(search.eta, search.max_iter)
    resources = [search.resource.amount(search.max_iter / power) for power in eta_to]
    found = []
    for s in reversed(range(len(eta_to))):
        n = math.ceil(len(eta_to) * eta_to[s] / (s + 1))
        if points is not None:
            n = min(n, points)
            points -= n
        if n:
            found.append(tuple(Rung(max(n // eta_to[i], 1), resources[s - i]) for i in range(s + 1)))
    return tuple(found)
