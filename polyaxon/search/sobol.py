"""A scrambled Sobol sequence, by Optuna. A trial's point depends only on the seed and its number."""

from typing import Any

import optuna
from optuna.distributions import BaseDistribution, FloatDistribution

from polyaxon.search.sampling import Sampler
from polyaxon.search.trials import Point

optuna.logging.set_verbosity(optuna.logging.ERROR)


def point(number: int, seed: int, sampler: Sampler) -> Point:
    space: dict[str, BaseDistribution] = dict.fromkeys(sampler.dimensions, FloatDistribution(0, 1))
    sequence = _From(number, seed)
    study = optuna.create_study(study_name="sweep", sampler=sequence)
    units = sequence.sample_relative(study, optuna.trial.create_trial(value=0), space)
    return sampler.point_at(units[name] for name in space)


class _From(optuna.samplers.QMCSampler):
    """The sequence at one place. Optuna counts places in its study, and would have to be asked for all before it."""

    def __init__(self, number: int, seed: int) -> None:
        super().__init__(scramble=True, seed=seed)
        self._number = number

    def _find_sample_id(self, *_: Any, **__: Any) -> int:
        return self._number
