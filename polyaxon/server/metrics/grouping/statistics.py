"""The mean and the spread of values in groups."""

from typing import NamedTuple

import numpy as np

from polyaxon.server.metrics.grouping.reading import Floats, Ints


class Statistics(NamedTuple):
    """Each array has a place for each group. A figure that has too few values is NaN."""

    n: Ints
    mean: Floats
    std: Floats
    """The sample standard deviation, with n - 1 below the line."""
    min: Floats
    max: Floats

    @classmethod
    def of(cls, values: Floats, labels: Ints, groups: int) -> "Statistics":
        """`labels` has each value's group. Values that are not finite are left out."""
        is_finite = np.isfinite(values)
        values, labels = values[is_finite], labels[is_finite]
        n, low, high = np.bincount(labels, minlength=groups), np.full(groups, np.nan), np.full(groups, np.nan)
        np.fmin.at(low, labels, values)
        np.fmax.at(high, labels, values)
        # The square of a diverged loss would overflow. Scaling by a power of two changes no digit.
        exponents = np.frexp(np.fmax(np.abs(low), np.abs(high)))[1]
        values = np.ldexp(values, -exponents[labels])
        with np.errstate(all="ignore"):
            mean = np.bincount(labels, values, groups) / n
            std = np.sqrt(np.bincount(labels, (values - mean[labels]) ** 2, groups) / (n - 1))
            mean, std = np.ldexp(mean, exponents).clip(low, high), np.ldexp(std, exponents)
        std = np.where(low == high, 0, np.minimum(std, np.finfo(float).max))
        return cls(n, mean, np.where(n > 1, std, np.nan), low, high)
