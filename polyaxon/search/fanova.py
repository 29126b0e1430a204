"""Shares the variance of a sweep's results among its params, by Optuna's functional ANOVA."""

from collections.abc import Hashable, Sequence
from functools import lru_cache
from typing import Any, NamedTuple, cast

import numpy as np
import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution
from optuna.importance import FanovaImportanceEvaluator, get_param_importances
from scipy.stats import rankdata
from sklearn.ensemble import RandomForestRegressor

from polyaxon.search.trials import suppress_warnings

TREES = 24
DEPTH = 5
"""Deeper trees fit the noise, which then seems to come from the params that have the most values."""
MAX_CATEGORIES = 16
"""How many values of an unordered param are told apart: the most common."""

optuna.logging.set_verbosity(optuna.logging.ERROR)


class Analysis(NamedTuple):
    shares: tuple[float, ...]
    """For each param, its share. They add up to 1."""
    explained: float
    """How well the params predict trials that a forest has not seen, as R squared. Near 0, the shares are chance."""


@lru_cache(maxsize=32)
def analyse(columns: tuple[tuple[Hashable, ...], ...], losses: tuple[float, ...]) -> Analysis:
    """`columns` has each param's values. Only ranks count, so neither a log scale nor a diverged trial distorts it."""
    names, ranks = [f"p{number}" for number in range(len(columns))], rankdata(losses) / len(losses)
    encoded = list(map(_encoded, columns))
    distributions = {name: distribution for name, (distribution, _) in zip(names, encoded, strict=True)}
    rows = list(zip(*(values for _, values in encoded), strict=True))
    with suppress_warnings():
        study = optuna.create_study(study_name="importance")
        study.add_trials(
            optuna.trial.create_trial(
                params=dict(zip(names, row, strict=True)), distributions=distributions, value=rank
            )
            for row, rank in zip(rows, ranks.tolist(), strict=True)
        )
        evaluator = FanovaImportanceEvaluator(n_trees=TREES, max_depth=DEPTH, seed=0)
        shares = get_param_importances(study, evaluator=evaluator)
        forest = RandomForestRegressor(2 * TREES, max_depth=DEPTH, min_samples_leaf=2, oob_score=True, random_state=0)
        explained = forest.fit(np.array(rows), ranks).oob_score_
    return Analysis(tuple(float(shares[name]) for name in names), max(float(explained), 0))


def _encoded(values: Sequence[Hashable]) -> tuple[BaseDistribution, list[Any]]:
    """Gives numbers their place among the trials, from 0 to 1, and anything else a category."""
    if all(type(value) in (int, float) for value in values):
        return FloatDistribution(0, 1), ((rankdata(cast(Any, values)) - 0.5) / len(values)).tolist()
    common = sorted(dict.fromkeys(values), key=values.count, reverse=True)[:MAX_CATEGORIES]
    codes = [common.index(value) if value in common else len(common) for value in values]
    return CategoricalDistribution(range(max(codes) + 1)), codes
