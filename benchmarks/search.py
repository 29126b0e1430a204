"""How close each search comes to the minimum of the Branin function: python benchmarks/search.py"""

import argparse
import math
import statistics
from dataclasses import replace
from typing import Any

from polyaxon.search.algorithms import propose
from polyaxon.search.trials import Outcome, Trial
from polyaxon.spec.search import Axis, Search

MINIMUM = 5 / (4 * math.pi)
AXES = [
    Axis(name="x", kind="uniform", numbers={"low": -5, "high": 10}),
    Axis(name="y", kind="uniform", numbers={"low": 0, "high": 15}),
]
INITIAL_TRIALS = 10


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--trials", type=int, default=50)
    parser.add_argument("--concurrency", type=int, default=1)
    parser.add_argument("--acquisition", choices=["ucb", "ei", "poi"], default="ucb")
    args = parser.parse_args()
    print("| Search | Median regret | Mean | Worst | Seeds on which it beats random |\n|---|---|---|---|---|")
    baseline: list[float] = []
    for name, sweep in searches(args.trials, args.acquisition).items():
        regrets = [regret(sweep, seed, args.concurrency) for seed in range(1, args.seeds + 1)]
        baseline = baseline or regrets
        wins = sum(own < other for own, other in zip(regrets, baseline, strict=True))
        figures = " | ".join(f"{summary(regrets):.2g}" for summary in (statistics.median, statistics.mean, max))
        print(f"| `{name}` | {figures} | {'' if regrets is baseline else f'{wins} of {args.seeds}'} |", flush=True)


def searches(trials: int, acquisition: str = "ucb") -> dict[str, Search]:
    learning = {"metric": {"name": "loss", "optimization": "minimize"}, "n_initial_trials": INITIAL_TRIALS}
    utility = {"acquisition_function": acquisition, "kappa": 2.576, "eps": 0.01}
    sections: dict[str, Any] = {
        "random_search": {"n_experiments": trials},
        "tpe": {"n_experiments": trials, **learning},
        "bo": {"n_iterations": trials - INITIAL_TRIALS, "utility_function": utility, **learning},
    }
    return {name: Search(axes=AXES, **{name: section}) for name, section in sections.items()}


def regret(sweep: Search, seed: int, concurrency: int = 1) -> float:
    """The best value found, less the minimum. Once the slots are full, the oldest trial ends."""
    trials: list[Trial] = []
    while proposal := propose(sweep, trials, seed=seed):
        trials.append(Trial(len(trials), proposal))
        if len(trials) >= concurrency:
            oldest = trials[-concurrency]
            trials[-concurrency] = replace(oldest, outcome=Outcome.COMPLETED, value=branin(**oldest.proposal.point))
    return min(branin(**trial.proposal.point) for trial in trials) - MINIMUM


def branin(x: float, y: float) -> float:
    valley = y - 5.1 * x**2 / (4 * math.pi**2) + 5 * x / math.pi - 6
    return valley**2 + 10 * (1 - 1 / (8 * math.pi)) * math.cos(x) + 10


if __name__ == "__main__":
    main()
