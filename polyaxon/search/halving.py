"""Successive halving, as Hyperband (Li et al., 2018) and ASHA (Li et al., 2020) do it.

Trials run with a small resource, and the best of each rung are promoted to the next, which has eta times as much.
Arithmetic is exact: in floats, log(243) / log(3) is below 5.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from fractions import Fraction
from functools import lru_cache
from typing import NamedTuple

from polyaxon.search.sampling import Sampler
from polyaxon.search.trials import Proposal, Trial
from polyaxon.spec.search import Asha, Halving, Hyperband, Metric


class Rung(NamedTuple):
    trials: int
    resource: int | float


def propose_hyperband(search: Hyperband, trials: Sequence[Trial], sampler: Sampler) -> Proposal | None:
    """Returns the next trial of the first bracket that has one, so that a bracket that waits leaves no slot empty."""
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
            waiting = [trial for trial in _ranked(below, search.metric) if trial.number not in promoted]
            if waiting and len(above) < rung.trials:
                return _promotion(search, waiting[0], rung.resource)
    return None


@lru_cache(maxsize=16)
def brackets(search: Hyperband, points: int | None = None) -> tuple[tuple[Rung, ...], ...]:
    """Returns each bracket's rungs. Too few `points` go to the first brackets, whose best still reach max_iter."""
    eta_to = _powers(search.eta, search.max_iter)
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


def propose_asha(search: Asha, trials: Sequence[Trial], sampler: Sampler, budget: int) -> Proposal | None:
    """Returns the promotion of a trial that is among its rung's best so far, or else a new point."""
    amounts = asha_resources(search)
    rungs: list[list[Trial]] = [[] for _ in amounts]
    for trial in trials:
        rungs[trial.proposal.rung].append(trial)
    promoted = {trial.proposal.parent for trial in trials}
    leaders = [t for t in trials if t.number not in promoted and (t.is_pending or t.loss(search.metric) is not None)]
    top = len(rungs) - 1
    highest = max((trial.proposal.rung for trial in leaders), default=top)

    if budget - len(trials) > min(top - highest, budget // 2):
        for index in reversed(range(top)):
            share = sum(not trial.is_pending for trial in rungs[index]) // Fraction(str(search.eta))
            for trial in _ranked(rungs[index], search.metric)[:share]:
                if trial.number not in promoted:
                    return _promotion(search, trial, amounts[index + 1])
        if (point := sampler.draw()) is not None:
            return Proposal(point | {search.resource.name: amounts[0]})

    # The budget or the space is running out: what is left takes the leader to max_iter.
    leaders = [trial for trial in leaders if trial.proposal.rung == highest]
    if highest == top or any(trial.is_pending for trial in leaders):
        return None
    return _promotion(search, _ranked(leaders, search.metric)[0], amounts[highest + 1])


def asha_resources(search: Asha) -> list[int | float]:
    """Returns each rung's resource: min_iter times each power of eta, with max_iter in place of the last."""
    factors = _powers(search.eta, Fraction(search.max_iter, search.min_iter))
    exact = [*(search.min_iter * factor for factor in factors[:-1] or factors), Fraction(search.max_iter)]
    return list(dict.fromkeys(map(search.resource.amount, exact)))


def _powers(eta: float, limit: Fraction | int) -> list[Fraction]:
    """Returns 1, eta, eta squared and so on, up to the limit."""
    found, factor = [Fraction(1)], Fraction(str(eta))
    while (power := found[-1] * factor) <= limit:
        found.append(power)
    return found


def _ranked(trials: Iterable[Trial], metric: Metric) -> list[Trial]:
    """Returns the trials that can be promoted, the best first, and the earlier of two equals first."""
    promotable = (trial for trial in trials if trial.loss(metric) is not None)
    return sorted(promotable, key=lambda trial: (trial.loss(metric), trial.number))


def _promotion(search: Halving, trial: Trial, resource: float) -> Proposal:
    before = trial.proposal
    return Proposal(before.point | {search.resource.name: resource}, before.bracket, before.rung + 1, trial.number)
