"""Stops trials that lag behind their peers. The median, average and truncation policies are here."""

import math
import statistics
from collections.abc import Collection, Mapping, Sequence
from fractions import Fraction
from itertools import accumulate

from polyaxon.search import thresholds
from polyaxon.spec.scalars import rounded
from polyaxon.spec.search import EarlyStopping, Metric, StoppingPolicy

MIN_PEERS = 3


def to_prune(
    rule: EarlyStopping,
    curves: Mapping[int, Sequence[float]],
    running: Collection[int],
    stopped: Collection[int] = (),
    succeeded: Collection[int] = (),
) -> dict[int, str]:
    """Returns the running trials that the rule's policy stops now, each with a sentence that says why.

    `stopped` are the trials that it stopped before, which count towards its share.
    """
    if not (policy := rule.policy):
        return {}
    metric = Metric(name=rule.metric, optimization=rule.optimization)
    losses = {
        trial: [metric.sign * value if math.isfinite(value) else math.inf for value in curve]
        for trial, curve in curves.items()
        if curve
    }
    judged = (losses.keys() & running) - set(stopped)
    if policy.kind == "early_mean":
        found = dict(thresholds.behind_the_early_mean(policy, metric, losses, judged, succeeded))
    elif policy.kind == "hyperband":
        found = dict(thresholds.outside_their_band(policy, metric, losses, judged))
    else:
        found = _among_the_worst(policy, metric, losses, judged, stopped)
    return {trial: f"stopped early: {why}" for trial, why in found.items()}


def _among_the_worst(
    policy: StoppingPolicy, metric: Metric, losses: thresholds.Curves, judged: set[int], stopped: Collection[int]
) -> dict[int, str]:
    bests = {trial: list(accumulate(curve, min)) for trial, curve in losses.items()}
    interval = policy.evaluation_interval
    judged = judged - _leader(bests) - _leader(losses)
    due = {trial: len(losses[trial]) // interval * interval for trial in judged}
    found = {}
    for reports in sorted({count for count in due.values() if count >= max(policy.min_reports, 1)}):
        peers = {trial: best[reports - 1] for trial, best in bests.items() if len(best) >= reports}
        for trial in _worst_trials(policy, peers):
            if due.get(trial) == reports and (why := _stop_reason(policy, metric, peers, trial, reports)):
                found[trial] = why
    room = math.floor(_max_share(policy) * len(losses)) - len(losses.keys() & stopped)
    return dict(list(found.items())[: max(room, 0)])


def _max_share(policy: StoppingPolicy) -> Fraction:
    return Fraction(str(policy.percent)) / 100 if policy.kind == "truncation" else Fraction(1, 2)


def _leader(losses: Mapping[int, Sequence[float]]) -> set[int]:
    """Returns the best trial by the end of its curve, which may be past the point at which it is judged."""
    return set(sorted(losses, key=lambda trial: (losses[trial][-1], trial))[:1])


def _worst_trials(policy: StoppingPolicy, peers: Mapping[int, float]) -> list[int]:
    """Returns the policy's share of trials, worst first. Ended ones keep their places, so one stop causes no other."""
    order = sorted(peers, key=lambda trial: (peers[trial], trial), reverse=True)
    if len(order) <= MIN_PEERS or peers[order[-1]] == math.inf:
        return []
    count = math.floor(_max_share(policy) * len(order))
    return [trial for trial in order[:count] if peers[trial] > peers[order[count]] or peers[trial] == math.inf]


def _stop_reason(
    policy: StoppingPolicy, metric: Metric, peers: Mapping[int, float], trial: int, reports: int
) -> str | None:
    """Returns why the trial is stopped, or None if it is no worse than the policy's threshold."""
    others = [loss for other, loss in peers.items() if other != trial and loss < math.inf]
    after = f"after {reports} report{'s' * (reports > 1)}"
    if peers[trial] == math.inf:
        return f"it has no finite {metric.name} {after}, unlike {len(others)} of the {len(peers) - 1} others"
    own = f"its best {metric.name} {after}, {rounded(metric.sign * peers[trial])},"
    if policy.kind == "truncation":
        return f"{own} is in the worst {policy.percent:g}% of {len(peers)} trials"
    if len(others) < MIN_PEERS:
        return None
    bar = statistics.median(others) if policy.kind == "median" else statistics.mean(others)
    if peers[trial] <= bar:
        return None
    return f"{own} is worse than the {policy.kind} of {len(others)} others, {rounded(metric.sign * bar)}"
