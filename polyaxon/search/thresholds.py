"""The early_mean and hyperband policies, which stop any trial that is worse than a threshold set by the others.

Curves are losses here: lower is better, and a value that is not finite is infinity.
"""

import math
from collections.abc import Collection, Iterator, Mapping, Sequence

from polyaxon.search.seeds import mean
from polyaxon.spec.scalars import rounded
from polyaxon.spec.search import Metric, StoppingPolicy

MAX_BANDS = 100
Curves = Mapping[int, Sequence[float]]


def behind_the_early_mean(
    policy: StoppingPolicy, metric: Metric, losses: Curves, judged: Collection[int], succeeded: Collection[int]
) -> Iterator[tuple[int, str]]:
    """Yields each trial whose best is worse than what the succeeded ones averaged at first, with the reason."""
    reports = max(policy.min_reports, 1)
    averages = [mean(losses[trial][:reports]) for trial in succeeded if trial in losses]
    if len(averages := list(filter(math.isfinite, averages))) < policy.min_trials:
        return
    bar = mean(averages)
    for trial in judged:
        if len(curve := losses[trial]) >= reports and min(curve) > bar:
            others = f"{len(averages)} succeeded trial{'s' * (len(averages) > 1)} over the first {_reports(reports)}"
            own = _own(metric, min(curve), f"best {metric.name} after {_reports(len(curve))}")
            yield trial, f"{own} is worse than the mean of {others}, {rounded(metric.sign * bar)}"


def outside_their_band(
    policy: StoppingPolicy, metric: Metric, losses: Curves, judged: Collection[int]
) -> Iterator[tuple[int, str]]:
    """Yields each trial that is not among the best 1/eta at the last band that it has passed, with the reason."""
    found = bands(policy, max(map(len, losses.values()), default=0))
    for trial in judged:
        curve = losses[trial]
        if not (band := max((band for band in found if band < len(curve)), default=0)):
            continue
        peers = sorted(other[band] for other in losses.values() if band < len(other))
        bar = peers[min(int(len(peers) / policy.eta), len(peers) - 1)]
        if (loss := curve[band] if policy.strict else min(curve)) > bar:
            own = _own(metric, loss, metric.name if policy.strict else f"best {metric.name}")
            best = f"the best 1/{policy.eta:g} of {len(peers)} trials at report {band + 1}"
            yield trial, f"{own} is outside {best}, which takes {rounded(metric.sign * bar)}"


def bands(policy: StoppingPolicy, below: int) -> list[int]:
    """Returns the bands below a number, in order. Each is the index, from 0, of the report that is compared."""
    found, band = [], float(policy.max_iter or policy.min_iter or 1)
    for _ in range(min(policy.s or 1, MAX_BANDS) if policy.max_iter else MAX_BANDS):
        found.append(band / policy.eta if policy.max_iter else band)
        band = band / policy.eta if policy.max_iter else band * policy.eta
    return sorted({int(band) for band in found if 1 <= band < below})


def _own(metric: Metric, loss: float, what: str) -> str:
    return f"its {what}, {rounded(metric.sign * loss) if loss < math.inf else 'which is not finite'},"


def _reports(count: int) -> str:
    return f"{count} report{'s' * (count > 1)}"
