"""Chooses a sweep's next trial, as a pure function of its settings, its seed and its trials so far."""

from collections.abc import Sequence

from polyaxon.search import halving, seeds, space
from polyaxon.search.sampling import Sampler, distinct_points, quantile_grid
from polyaxon.search.trials import History, Point, Proposal, Trial, suppress_warnings
from polyaxon.spec.search import NO_LIMIT, Search


def propose(sweep: Search, trials: Sequence[Trial], *, seed: int, max_trials: int | None = None) -> Proposal | None:
    """Returns the next trial, or None if there is none now. If none is pending either, the search is over."""
    if len(trials) >= (limit := budget(sweep, max_trials)):
        return None
    if sweep.seed_axes:
        return _with_seeds(sweep, trials, seed, limit)
    if sweep.mapping:
        return Proposal(dict(sweep.mapping[len(trials)]))
    if _is_a_plain_grid(sweep):
        return Proposal(space.grid_point(sweep.axes, len(trials)))
    sampler = Sampler(sweep.axes, trials, seed)
    if sweep.hyperband:
        return halving.propose_hyperband(sweep.hyperband, trials, sampler)
    if sweep.asha:
        return halving.propose_asha(sweep.asha, trials, sampler, limit)
    if sweep.algorithm == "grid_search":
        point = sampler.first_new(quantile_grid(sweep.axes, len(trials)))
    else:
        point = _suggestion(sweep, trials, sampler, seed) or sampler.draw()
    return None if point is None else Proposal(point)


def budget(sweep: Search, max_trials: int | None = None) -> int:
    """Returns the most trials that the sweep makes, promotions included. It leaves no setting short of seeds."""
    most, size = _smallest(max_trials or requested_trials(sweep), _possible_trials(sweep)), seeds.count(sweep)
    return NO_LIMIT if not most or most == NO_LIMIT else most // size * size or most


def count_trials(sweep: Search) -> int | None:
    """Returns the count for `check`: the budget, or the configurations that Hyperband starts. None is no limit."""
    if sweep.hyperband:
        points = distinct_points(seeds.without_seeds(sweep).axes)
        started = seeds.count(sweep) * sum(rungs[0].trials for rungs in halving.brackets(sweep.hyperband, points))
        return _smallest(started, sweep.max_trials)
    return _smallest(requested_trials(sweep), _possible_trials(sweep)) and budget(sweep)


def requested_trials(sweep: Search) -> int | None:
    """Returns the number of trials that the file asks for, if it gives one."""
    search = sweep.grid_search or sweep.random_search or sweep.tpe or sweep.asha or sweep.cmaes or sweep.sobol
    count = search.n_experiments if search else None
    if sweep.bo:
        count = sweep.bo.n_initial_trials + sweep.bo.n_iterations
    count = _smallest(count, sweep.max_trials)
    return count if count and count < NO_LIMIT else None


def _with_seeds(sweep: Search, trials: Sequence[Trial], seed: int, limit: int) -> Proposal | None:
    """Returns the last setting's next seed, or else the first of a setting that the search chooses by the means."""
    if len(trials) % (size := seeds.count(sweep)):
        return seeds.next_trial(sweep, trials[-1])
    settings = seeds.as_trials(sweep, trials)
    setting = propose(seeds.without_seeds(sweep), settings, seed=seed, max_trials=max(limit // size, 1))
    return setting and seeds.first_trial(sweep, setting)


def _is_a_plain_grid(sweep: Search) -> bool:
    return sweep.algorithm == "grid_search" and space.space_size(sweep.axes) is not None


def _possible_trials(sweep: Search) -> int | None:
    """Returns how many trials the space allows, whatever is asked for, or None if there is no end to them."""
    if sweep.mapping:
        return len(sweep.mapping)
    if sweep.seed_axes:
        settings = _possible_trials(seeds.without_seeds(sweep))
        return settings and settings * seeds.count(sweep)
    if _is_a_plain_grid(sweep):
        return space.space_size(sweep.axes)
    points = distinct_points(sweep.axes)
    if sweep.hyperband:
        return sum(rung.trials for rungs in halving.brackets(sweep.hyperband, points) for rung in rungs)
    return points * len(halving.asha_resources(sweep.asha)) if points and sweep.asha else points


def _suggestion(sweep: Search, trials: Sequence[Trial], sampler: Sampler, seed: int) -> Point | None:
    """Returns the algorithm's point, or None if a random one must do. The libraries' slow imports are lazy."""
    if not (sweep.sobol or sweep.cmaes):
        return _from_a_model(sweep, trials, sampler)
    with suppress_warnings():
        from polyaxon.search import cma, sobol

        if sweep.cmaes:
            return sampler.first_new(cma.candidates(sweep.cmaes, sweep.concurrency, trials, sampler))
        return sampler.first_new([sobol.point(len(trials), seed, sampler)])


def _from_a_model(sweep: Search, trials: Sequence[Trial], sampler: Sampler) -> Point | None:
    """Returns the point that bo or tpe suggests, or None with too little to learn from."""
    search = sweep.bo or sweep.tpe
    if not search or len(trials) < search.n_initial_trials or not (history := History.of(trials, search.metric)):
        return None
    with suppress_warnings():
        if sweep.bo:
            from polyaxon.search import bayesian

            return sampler.first_new(bayesian.candidates(sweep.bo.utility_function, history, sampler))
        from polyaxon.search import tpe

        return sampler.first_new(
            tpe.candidates(history, sampler, multivariate=bool(sweep.tpe and sweep.tpe.multivariate))
        )


def _smallest(*bounds: int | None) -> int | None:
    return min((bound for bound in bounds if bound is not None), default=None)
