"""Runs a search as the server does, with a function in place of each trial."""

import json
from dataclasses import replace

from polyaxon.search.algorithms import propose
from polyaxon.search.trials import Outcome, Trial
from polyaxon.spec.search import Axis, Search

LOSS = {"name": "loss", "optimization": "minimize"}
HALVING = {"max_iter": 9, "eta": 3, "resource": {"name": "epochs", "type": "int"}, "metric": LOSS}


def axis(kind, name="x", **numbers):
    return Axis(name=name, kind=kind, numbers=numbers)


def choice(values, probabilities=(), name="x"):
    return Axis(name=name, kind="pvalues" if probabilities else "values", values=values, probabilities=probabilities)


UNIT = axis("uniform", low=0, high=1)


def sweep_of(algorithm, axes=(UNIT,), trials=10, **settings):
    usual = {
        "hyperband": HALVING,
        "asha": HALVING | {"n_experiments": trials},
        "bo": {"n_initial_trials": 3, "n_iterations": trials - 3, "metric": LOSS},
        "tpe": {"n_initial_trials": 3, "n_experiments": trials, "metric": LOSS},
        "cmaes": {"n_experiments": trials, "metric": LOSS},
    }
    return Search(axes=axes, **{algorithm: usual.get(algorithm, {"n_experiments": trials}) | settings})


def play(sweep, result=lambda point: point["x"], *, concurrency=1, seed=1, max_trials=None, trials=()):
    """`result` gives a value, or an outcome with one. The oldest trial ends first."""
    trials, pending = list(trials), []
    while True:
        while len(pending) < concurrency and (proposal := propose(sweep, trials, seed=seed, max_trials=max_trials)):
            stored = json.loads(json.dumps(proposal.point, sort_keys=True, allow_nan=False))
            pending.append(len(trials))
            trials.append(Trial(len(trials), replace(proposal, point=stored)))
        if not pending:
            return trials
        trial = trials[pending.pop(0)]
        found = result(trial.proposal.point)
        outcome, value = found if isinstance(found, tuple) else (Outcome.COMPLETED, found)
        trials[trial.number] = replace(trial, outcome=outcome, value=value)


def tried(trials, name="x"):
    return [trial.proposal.point[name] for trial in trials]
