"""Makes the axes of a search from what a file says. Each function raises ValueError, with a remedy, for bad numbers.

A grid takes `choice` without probabilities, and `series`. Every other algorithm takes them all. With `q`, a value is
rounded to the nearest multiple of it, and is an int if `q` is one.
"""

import math
from collections.abc import Sequence
from fractions import Fraction
from typing import Any

from polyaxon.spec.search import Axis

Bounds = tuple[float, float]
MAX_NUMBER = 1e300
MAX_EXPONENT = 700
MAX_SHAPE = 1e6
MAX_STEPS = 2**63


def choice(name: str, values: Sequence[Any], probabilities: Sequence[float] = ()) -> Axis:
    """Returns an axis of listed values, which may be lists and maps. A constant is a choice of one."""
    if not values:
        raise ValueError("there is no value to choose; list at least one")
    if not probabilities:
        return Axis(name=name, kind="values", values=list(values))
    if len(probabilities) != len(values):
        raise ValueError(f"there are {len(values)} values but {len(probabilities)} probabilities; give one for each")
    if not all(0 <= one <= 1 for one in probabilities) or abs((total := sum(probabilities)) - 1) > 1e-3:
        raise ValueError("a probability is negative, or they do not add up to 1; make them add up to 1")
    return Axis(name=name, kind="pvalues", values=list(values), probabilities=[one / total for one in probabilities])


def series(name: str, low: float, high: float, step: float = 1, *, inclusive: bool = True) -> Axis:
    """Returns low, low + step and so on, up to `high`, or short of it. They are ints if `low` and `step` are."""
    _check_bounds(low, high)
    _check_positive(step=step)
    start, stop, exact_step = (Fraction(str(number)) for number in (low, high, step))
    steps = (stop - start) / exact_step
    if not (count := math.floor(steps) + 1 if inclusive else math.ceil(steps)):
        raise ValueError(f"both bounds are {low}, and the upper one is left out; raise it")
    if count > MAX_STEPS:
        raise ValueError("this has too many values; use a larger step")
    if type(low) is int and type(step) is int:
        return Axis(name=name, kind="range", numbers={"start": low, "stop": low + count * step, "step": step})
    end = float(start + (count - Fraction(1, 2)) * exact_step)  # between two values, where no rounding matters
    if end <= low:
        return choice(name, [float(low)])
    return Axis(name=name, kind="range", numbers={"start": float(low), "stop": end, "step": float(step)})


def uniform(name: str, low: float, high: float, q: float | None = None, *, clip: bool = False) -> Axis:
    """Returns a uniform axis. With `clip`, a value that is rounded past a bound becomes that bound."""
    _check_bounds(low, high)
    return _distribution(name, "uniform", {"low": low, "high": high}, q, (low, high) if clip else None)


def log_uniform(name: str, low: float, high: float, q: float | None = None, *, clip: bool = False) -> Axis:
    """Returns a log-uniform axis whose bounds are plain values. `clip` is as in `uniform`; `q=1` gives ints.

    An inverse log-uniform distribution between the same values is this very distribution.
    """
    _check_bounds(low, high)
    if low <= 0:
        raise ValueError(f"the lower bound is {low}; these bounds are values, not logarithms, so must be above 0")
    numbers = {"low": math.log(low), "high": math.log(high)}
    return _distribution(name, "loguniform", numbers, q, (low, high) if clip or q is None else None)


def log_uniform_by_exponents(name: str, low: float, high: float, q: float | None = None) -> Axis:
    """Returns a log-uniform axis whose bounds are natural logarithms. For the inverse, pass `-high` and `-low`."""
    _check_bounds(low, high)
    _check_exponents(low, high)
    return _distribution(name, "loguniform", {"low": low, "high": high}, q, None)


def normal(
    name: str, mean: float, sigma: float, q: float | None = None, *, log: bool = False, clip: Bounds | None = None
) -> Axis:
    """Returns a normal axis. With `log`, `mean` and `sigma` are those of its logarithm; `clip` is always values."""
    _check_bounds(*(clip or (mean, mean)))
    _check_positive(sigma=sigma)
    if log:
        _check_exponents(mean)
    return _distribution(name, "lognormal" if log else "normal", {"loc": mean, "scale": sigma}, q, clip)


def normal_between(name: str, low: float, high: float, q: float | None = None, *, log: bool = False) -> Axis:
    """Returns a normal axis that is centred between two values and stays within them. Its sigma is a sixth of that."""
    span = (log_uniform if log else uniform)(name, low, high).numbers
    if span["low"] == span["high"]:
        return choice(name, [low])
    return normal(
        name, (span["low"] + span["high"]) / 2, (span["high"] - span["low"]) / 6, q, log=log, clip=(low, high)
    )


def beta(name: str, a: float, b: float, q: float | None = None) -> Axis:
    """Returns an axis of the beta distribution, between 0 and 1."""
    if not all(1 / MAX_SHAPE <= shape <= MAX_SHAPE for shape in (a, b)):
        raise ValueError(f"a is {a} and b is {b}; write numbers between {1 / MAX_SHAPE:g} and {MAX_SHAPE:g}")
    return _distribution(name, "beta", {"a": a, "b": b}, q, None)


def _distribution(name: str, kind: str, numbers: dict[str, float], q: float | None, clip: Bounds | None) -> Axis:
    if q is None:
        return Axis(name=name, kind=kind, numbers=numbers, clip=clip)
    _check_positive(q=q)
    if clip and type(q) is int:
        clip = math.ceil(clip[0]), math.floor(clip[1])
        if clip[0] > clip[1]:
            raise ValueError("there is no whole number between the bounds; widen them")
    return Axis(name=name, kind=f"q{kind}", numbers=numbers | {"q": q}, rounds_to_nearest=True, clip=clip)


def _check_bounds(low: float, high: float) -> None:
    if not (abs(low) <= MAX_NUMBER and abs(high) <= MAX_NUMBER):
        raise ValueError("a number here is too large, or is not finite; write a smaller one")
    if low > high:
        raise ValueError(f"the lower bound ({low}) is above the upper one ({high}); put the smaller first")


def _check_positive(**numbers: float) -> None:
    for name, value in numbers.items():
        if not 0 < value <= MAX_NUMBER:
            raise ValueError(f"{name} is {value}; write a finite number above 0")


def _check_exponents(*exponents: float) -> None:
    if not all(abs(exponent) <= MAX_EXPONENT for exponent in exponents):
        raise ValueError("its values do not fit in a number; note that these are natural logarithms, not values")
