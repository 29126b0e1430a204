"""CMA-ES, by Optuna. Its state is not stored: each proposal replays the ended trials, a generation at a time."""

import math
from collections.abc import Iterator, Sequence
from functools import lru_cache
from random import Random
from typing import Any, NamedTuple

import optuna
from optuna.distributions import BaseDistribution, FloatDistribution

from polyaxon.search.dimensions import Dimension, Discrete
from polyaxon.search.sampling import Sampler
from polyaxon.search.trials import Outcome, Point, Trial
from polyaxon.spec.search import CmaEs, Metric

MAX_ASKS = 16
"""How many points Optuna is asked for. In a discrete space it may suggest one that was tried."""
MAX_GENERATIONS = 200
"""After so many the search starts again, which bounds the replay."""
CONVERGED = 1e-9
"""The search also starts again once a generation lies within this share of every axis."""
EXPLORATION = 0.2
"""How often a category is drawn afresh, rather than taken from a good trial."""

Units = tuple[float, ...]
State = tuple[tuple[str, Any], ...]
"""The attributes in which Optuna hands its optimiser from trial to trial."""

optuna.logging.set_verbosity(optuna.logging.ERROR)


class Strategy(NamedTuple):
    axes: int
    sigma: float | None
    popsize: int


def candidates(search: CmaEs, concurrency: int, trials: Sequence[Trial], sampler: Sampler) -> Iterator[Point]:
    ordered = {name: axis for name, axis in sampler.dimensions.items() if _is_ordered(axis)}
    # A trial that starts before its elders end is drawn from an older generation, which must stay the exception.
    usual = max(4 + int(3 * math.log(len(ordered) or 1)), min(2 * concurrency, 1000))
    strategy = Strategy(len(ordered), search.sigma, search.popsize or usual)
    generations = _generations(trials, strategy.popsize, search.metric)
    good = [sampler.flattened(t.proposal.point) for one in generations[-2:] for t in one[: strategy.popsize // 2]]
    ranked = [tuple(_units(trial, ordered, sampler) for trial in generation) for generation in generations]
    asked = _ask(strategy, ranked, sampler.random) if ordered else iter([()] * MAX_ASKS)
    for units in asked:
        flat = {name: axis.value(unit) for (name, axis), unit in zip(ordered.items(), units, strict=True)}
        for name, axis in sampler.dimensions.items():
            if name not in ordered:
                flat[name] = _category(axis, [point[name] for point in good if name in point], sampler.random)
        yield sampler.nested(flat)


def _is_ordered(axis: Dimension) -> bool:
    return not isinstance(axis, Discrete) or (axis.is_ordered and axis.size > 1)


def _generations(trials: Sequence[Trial], size: int, metric: Metric) -> list[list[Trial]]:
    """Returns the whole generations since the last fixed restart, each with its best trial first."""

    def rank(trial: Trial) -> tuple[int, float]:
        if trial.outcome is Outcome.FAILED or trial.value is None or not math.isfinite(trial.value):
            return 2, 0
        return int(trial.outcome is Outcome.PRUNED), metric.sign * trial.value

    ended = [trial for trial in trials if not trial.is_pending]
    count = len(ended) // size
    return [sorted(ended[i * size : (i + 1) * size], key=rank) for i in range(count - count % MAX_GENERATIONS, count)]


def _units(trial: Trial, axes: dict[str, Dimension], sampler: Sampler) -> Units:
    """Returns where a trial lies. A discrete value is anywhere in its interval, or the search would freeze on it."""
    flat, random, units = sampler.flattened(trial.proposal.point), Random(trial.number), []
    for name, axis in axes.items():
        if name not in flat:
            units.append(random.random())
        elif isinstance(axis, Discrete):
            position = axis.position(flat[name])
            units.append(random.uniform(axis.edge(position), axis.edge(position + 1)))
        else:
            units.append(axis.unit(flat[name]))
    return tuple(min(max(unit, 0.0), 1.0) for unit in units)


def _category(axis: Dimension, good: list[Any], random: Random) -> Any:
    return random.choice(good) if good and random.random() > EXPLORATION else axis.value(random.random())


def _ask(strategy: Strategy, generations: list[tuple[Units, ...]], random: Random) -> Iterator[Units]:
    state = _next_state(strategy, (), ())
    for generation in generations:
        has_converged = all(max(column) - min(column) < CONVERGED for column in zip(*generation, strict=True))
        state = _next_state(strategy, (), ()) if has_converged else _next_state(strategy, state, generation)
    study, space = _study(strategy, random.getrandbits(32), state, [(0.5,) * strategy.axes]), _space(strategy)
    for _ in range(MAX_ASKS):
        params = study.ask(space).params
        yield tuple(params[name] for name in space)


@lru_cache(maxsize=2 * MAX_GENERATIONS)
def _next_state(strategy: Strategy, state: State, generation: tuple[Units, ...]) -> State:
    """Returns the state after a generation, or with none the first. Optuna learns when it is next asked."""
    study = _study(strategy, 0, state, generation or [(0.5,) * strategy.axes])
    study.ask(_space(strategy))
    return tuple(study.get_trials(deepcopy=False)[-1].system_attrs.items())


def _study(strategy: Strategy, seed: int, state: State, ranked: Sequence[Units]) -> optuna.Study:
    """Returns a study in that state. It needs one trial to know the space, and learns only from a whole generation."""
    sampler = optuna.samplers.CmaEsSampler(sigma0=strategy.sigma, popsize=strategy.popsize, seed=seed)
    study, space = optuna.create_study(study_name="sweep", sampler=sampler), _space(strategy)
    for rank, units in enumerate(ranked):
        params = dict(zip(space, units, strict=True))
        study.add_trial(
            optuna.trial.create_trial(params=params, distributions=space, value=rank, system_attrs=dict(state))
        )
    return study


def _space(strategy: Strategy) -> dict[str, BaseDistribution]:
    return {f"{index:04}": FloatDistribution(0, 1) for index in range(strategy.axes)}
