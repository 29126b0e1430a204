"""Asynchronous successive halving (Li et al., 2020): a trial is promoted once it is among its rung's best so far."""

from collections.abc import Sequence
from fractions import Fraction

from polyaxon.search.rungs import powers, promotion, ranked
from polyaxon.search.sampling import Sampler
from polyaxon.search.trials import Proposal, Trial
from polyaxon.spec.search import Asha


def propose(search: Asha, trials: Sequence[Trial], sampler: Sampler, budget: int) -> Proposal | None:
    amounts = resources(search)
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
            for trial in ranked(rungs[index], search.metric)[:share]:
                if trial.number not in promoted:
                    return promotion(search, trial, amounts[index + 1])
        if (point := sampler.draw()) is not None:
            return Proposal(point | {search.resource.name: amounts[0]})

    # The budget or the space is running out: what is left takes the leader to max_iter.
    leaders = [trial for trial in leaders if trial.proposal.rung == highest]
    if highest == top or any(trial.is_pending for trial in leaders):
        return None
    return promotion(search, ranked(leaders, search.metric)[0], amounts[highest + 1])


def resources(search: Asha) -> list[int | float]:
    """One a rung: min_iter times each power of eta, with max_iter in place of the last."""
    factors = powers(search.eta, Fraction(search.max_iter, search.min_iter))
    exact = [*(search.min_iter * factor for factor in factors[:-1] or factors), Fraction(search.max_iter)]
    return list(dict.fromkeys(map(search.resource.amount, exact)))
