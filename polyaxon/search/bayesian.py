"""Bayesian optimisation: fits a Gaussian process in bounded time, and ranks points by an acquisition function."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import ndtr
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, ConstantKernel, Matern, WhiteKernel

from polyaxon.search.dimensions import Discrete
from polyaxon.search.sampling import Sampler
from polyaxon.search.trials import History, Point
from polyaxon.spec.search import GaussianProcess, UtilityFunction

Array = NDArray[np.floating[Any]]

DEFAULT_UTILITY = UtilityFunction(kappa=2.576)
MIN_WARMUP, MAX_WARMUP = 1000, 10_000
"""The bounds on how many random points are rated. The file's default of 5 would hardly be a search."""
MAX_LOCAL_SEARCHES = 50
STEP_SIZES = (0.2, 0.1, 0.05, 0.02, 0.01, 0.003)
STEPS = 20
"""How many random steps a local search tries from each point, at each step size."""
MAX_CELLS = 10_000
"""The most values of an ordered axis that is modelled as discrete. One with more is as good as continuous."""
MAX_CATEGORIES = 16
"""How many values of an unordered axis the model tells apart: those of the best trials."""
INACTIVE = 0.5
"""The coordinate that a point has on the axes of an option that it did not choose."""
MAX_FOR_TUNING = 64
"""The most trials on which the kernel's parameters are tuned. The model is then fitted to all."""
MAX_RESTARTS = 10
MAX_EVALUATIONS = 25
NOISE = 1e-4
PRIOR_DEVIATION = 1.5
"""The prior's deviation of a log length scale from the file's. A few trials alone would overfit the scale."""


def candidates(utility: UtilityFunction | None, history: History, sampler: Sampler) -> Iterator[Point]:
    """Returns points to try, the most promising first."""
    utility = utility or DEFAULT_UTILITY
    random = np.random.default_rng(sampler.random.getrandbits(64))
    encoder = _Encoder(sampler, history)
    losses, spread = _standardised(history.losses)
    tried, pending = (encoder.features(encoder.units(points)) for points in (history.points, history.pending))
    predict = _fit_gaussian_process(utility.gaussian_process, tried, losses, pending, random)

    def rate(units: Array) -> Array:
        return acquisition(utility, *predict(encoder.features(units)), losses.min(), spread)

    units = random.random((min(max(utility.n_warmup, MIN_WARMUP), MAX_WARMUP), len(sampler.dimensions)))
    rates = np.concatenate([rate(part) for part in np.array_split(units, len(units) // MIN_WARMUP)])
    if local_searches := min(utility.n_iter, MAX_LOCAL_SEARCHES):
        incumbent = encoder.units([history.points[losses.argmin()]])
        peaks = np.vstack([units[np.argsort(-rates, kind="stable")[:local_searches]], incumbent])
        for step_size in STEP_SIZES:  # Not by gradient, which a discrete axis does not have.
            steps = np.clip(peaks[:, None] + random.normal(0, step_size, (len(peaks), STEPS, peaks.shape[1])), 0, 1)
            steps[:, 0] = peaks
            best = rate(steps.reshape(-1, peaks.shape[1])).reshape(len(peaks), STEPS).argmax(axis=1)
            peaks = steps[np.arange(len(peaks)), best]
        units, rates = np.vstack([peaks, units]), np.concatenate([rate(peaks), rates])
    return (sampler.point_at(units[index].tolist()) for index in np.argsort(-rates, kind="stable"))


def acquisition(utility: UtilityFunction, mean: Array, deviation: Array, best: float, spread: float) -> Array:
    """Rates predictions: higher is more promising. Losses are standardised, and `spread` brings eps to their scale."""
    if utility.acquisition_function == "ucb":
        return (utility.kappa or 0) * deviation - mean
    deviation = np.maximum(deviation, 1e-9)
    z = (best - (utility.eps or 0) / spread - mean) / deviation
    if utility.acquisition_function == "poi":
        return z  # It ranks as the probability does, and never rounds to 0.
    improvement = deviation * (z * ndtr(z) + np.exp(-(z**2) / 2) / np.sqrt(2 * np.pi))
    return np.where(improvement > 1e-100, improvement, -np.abs(z))


class _Encoder:
    """Encodes points for the model. A discrete value gets the middle of its interval, and a category its own column."""

    def __init__(self, sampler: Sampler, history: History) -> None:
        self._sampler, self._dimensions = sampler, sampler.dimensions
        self._edges: dict[str, Array] = {}
        self._categories: dict[str, list[int]] = {}
        best_first = [history.points[index] for index in np.argsort(history.losses, kind="stable")] + history.pending
        best_first = list(map(sampler.flattened, best_first))
        for name, axis in self._dimensions.items():
            if isinstance(axis, Discrete) and (axis.size <= MAX_CELLS or not axis.is_ordered):
                self._edges[name] = np.array([axis.edge(position) for position in range(axis.size + 1)])
                if not axis.is_ordered:
                    positions = dict.fromkeys(axis.position(point[name]) for point in best_first if name in point)
                    self._categories[name] = list(positions)[:MAX_CATEGORIES]

    def units(self, points: list[Point]) -> Array:
        rows = [
            [axis.unit(flat[name]) if name in flat else INACTIVE for name, axis in self._dimensions.items()]
            for flat in map(self._sampler.flattened, points)
        ]
        return np.array(rows).reshape(len(points), len(self._dimensions))

    def features(self, units: Array) -> Array:
        columns = dict(zip(self._dimensions, units.T, strict=True))
        exists: dict[str, NDArray[np.bool_]] = {}
        for name, (parent, option) in self._sampler.conditions.items():
            choice = cast(Discrete, self._dimensions[parent])
            exists[name] = exists.get(parent, True) & (
                self._positions(parent, columns[parent]) == choice.position(option)
            )
            columns[name] = np.where(exists[name], columns[name], INACTIVE)
        return np.column_stack([self._columns(*pair) for pair in columns.items()])

    def _positions(self, name: str, units: Array) -> NDArray[np.intp]:
        return np.searchsorted(self._edges[name][1:-1], units, side="right")

    def _columns(self, name: str, units: Array) -> Array:
        if (edges := self._edges.get(name)) is None:
            return units
        positions = self._positions(name, units)
        if name in self._categories:
            return np.asarray(positions[:, None] == self._categories[name], float)
        return (edges[positions] + edges[positions + 1]) / 2


def _fit_gaussian_process(
    settings: GaussianProcess, tried: Array, losses: Array, pending: Array, random: np.random.Generator
) -> Callable[[Array], tuple[Array, Array]]:
    """Returns a function that predicts the mean and the deviation of the loss at given points."""
    kernel = ConstantKernel(1, (1e-2, 1e3)) * _kernel(settings, tried.shape[1]) + WhiteKernel(NOISE, (1e-6, 1))
    some = random.permutation(len(tried))[:MAX_FOR_TUNING]
    tuned = GaussianProcessRegressor(
        kernel,
        optimizer=partial(_maximise_posterior, kernel.theta),
        n_restarts_optimizer=min(settings.n_restarts_optimizer, MAX_RESTARTS),
        random_state=int(random.integers(2**32)),
    ).fit(tried[some], losses[some])
    # Noise is left out of what it predicts, or a point that was tried would still seem worth exploring.
    model = GaussianProcessRegressor(tuned.kernel_.k1, alpha=tuned.kernel_.k2.noise_level, optimizer=None)
    model.fit(tried, losses)
    if len(pending):  # They are taken to disappoint, which sends the next trial elsewhere.
        mean, deviation = model.predict(pending, return_std=True)
        guesses = np.maximum(mean + deviation, losses.min())
        model.fit(np.vstack([tried, pending]), np.concatenate([losses, guesses]))
    return partial(model.predict, return_std=True)


def _standardised(losses: list[float]) -> tuple[Array, float]:
    """Returns the standardised losses and their spread. Outliers are clipped, or all the others would look alike."""
    values = np.clip(losses, -1e150, 1e150)
    best, middle = values.min(), np.quantile(values, 0.5, method="lower")
    if middle > best:
        values = np.minimum(values, middle + 10 * (middle - best))
    spread = float(values.std()) or 1.0
    return (values - values.mean()) / spread, spread


def _kernel(settings: GaussianProcess, columns: int) -> Any:
    is_rbf = settings.kernel == "rbf" or settings.nu > 20  # Matérn tends to RBF, and overflows on the way.
    has_gradient = is_rbf or settings.nu in (0.5, 1.5, 2.5)
    scale = min(max(settings.length_scale, 1e-3), 1e3)
    scales = np.full(columns, scale) if columns <= (32 if has_gradient else 3) else scale
    bounds = (min(scale, 1e-2), max(scale, 1e2))
    return RBF(scales, bounds) if is_rbf else Matern(scales, bounds, nu=settings.nu)


def _maximise_posterior(
    expected: Array, objective: Callable[[Array], tuple[float, Array]], start: Array, bounds: Array
) -> tuple[Array, float]:
    """Returns the most probable log amplitude, log length scales and log noise, with the objective's value there."""

    def with_prior(parameters: Array) -> tuple[float, Array]:
        value, gradient = objective(parameters)
        distance = (parameters - expected) / PRIOR_DEVIATION
        distance[[0, -1]] = 0
        return value + float(distance @ distance) / 2, gradient + distance / PRIOR_DEVIATION

    found = minimize(with_prior, start, jac=True, bounds=bounds, options={"maxfun": MAX_EVALUATIONS})
    return found.x, found.fun
