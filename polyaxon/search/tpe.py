"""The tree-structured Parzen estimator, by Optuna, in a study that is rebuilt for each proposal."""

from collections.abc import Iterator
from typing import Any

import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution

from polyaxon.search.dimensions import Choice
from polyaxon.search.sampling import Sampler
from polyaxon.search.trials import History, Point

MAX_ASKS = 4
"""How many points Optuna is asked for. In a discrete space it may suggest one that was tried."""

optuna.logging.set_verbosity(optuna.logging.ERROR)


def candidates(history: History, sampler: Sampler, *, multivariate: bool) -> Iterator[Point]:
    axes = sampler.dimensions
    unordered = {name: axis for name, axis in axes.items() if isinstance(axis, Choice) and not axis.is_ordered}
    distributions: dict[str, BaseDistribution] = {
        name: CategoricalDistribution(range(unordered[name].size)) if name in unordered else FloatDistribution(0, 1)
        for name in axes
    }
    estimator = optuna.samplers.TPESampler(
        n_startup_trials=0, multivariate=multivariate, constant_liar=True, seed=sampler.random.getrandbits(32)
    )
    study = optuna.create_study(study_name="sweep", sampler=estimator)

    def add(point: Point, **result: Any) -> None:
        flat = sampler.flattened(point)
        params = {n: unordered[n].position(flat[n]) if n in unordered else axes[n].unit(flat[n]) for n in flat}
        own = {name: distributions[name] for name in flat}
        study.add_trial(optuna.trial.create_trial(params=params, distributions=own, **result))

    for point, loss in zip(history.points, history.losses, strict=True):
        add(point, value=loss)
    for point in history.pending:
        add(point, state=optuna.trial.TrialState.RUNNING)
    for _ in range(MAX_ASKS):
        asked = study.ask(distributions).params
        flat = {n: unordered[n].at(asked[n]) if n in unordered else axes[n].value(asked[n]) for n in axes}
        yield sampler.nested(flat)
