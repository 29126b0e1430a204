"""A Gaussian process, by scikit-learn, whose fitting takes a bounded time."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, ConstantKernel, Matern, WhiteKernel

from polyaxon.spec.search import GaussianProcess

Array = NDArray[np.floating[Any]]

MAX_FOR_TUNING = 64
"""So many trials choose the kernel's parameters; all of them then inform the model."""
MAX_RESTARTS = 10
MAX_EVALUATIONS = 25
NOISE = 1e-4
PRIOR_DEVIATION = 1.5
"""How far the logarithm of a length scale is expected to be from the file's. A few trials alone would overfit it."""


def fit(
    settings: GaussianProcess, tried: Array, losses: Array, pending: Array, random: np.random.Generator
) -> Callable[[Array], tuple[Array, Array]]:
    """Gives a function from points to the mean and the deviation of their loss."""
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
    """The parameters are logarithms: of the amplitude, each length scale, and the noise."""

    def with_prior(parameters: Array) -> tuple[float, Array]:
        value, gradient = objective(parameters)
        distance = (parameters - expected) / PRIOR_DEVIATION
        distance[[0, -1]] = 0
        return value + float(distance @ distance) / 2, gradient + distance / PRIOR_DEVIATION

    found = minimize(with_prior, start, jac=True, bounds=bounds, options={"maxfun": MAX_EVALUATIONS})
    return found.x, found.fun
