"""What Hyperband and ASHA share. Arithmetic is exact: in floats, log(243) / log(3) is below 5."""

from collections.abc import Iterable
from fractions import Fraction

from polyaxon.search.trials import Proposal, Trial
from polyaxon.spec.search import Halving, Metric


def powers(eta: float, limit: Fraction | int) -> list[Fraction]:
    """1, eta, eta squared and so on, as far as the limit."""
    found, factor = [Fraction(1)], Fraction(str(eta))
    while (power := found[-1] * factor) <= limit:
        found.append(power)
    return found


def ranked(trials: Iterable[Trial], metric: Metric) -> list[Trial]:
    """Those that can be promoted, the best first; of equals, the earlier."""
    promotable = (trial for trial in trials if trial.loss(metric) is not None)
    return sorted(promotable, key=lambda trial: (trial.loss(metric), trial.number))


def promotion(search: Halving, trial: Trial, resource: float) -> Proposal:
    before = trial.proposal
    return Proposal(before.point | {search.resource.name: resource}, before.bracket, before.rung + 1, trial.number)
