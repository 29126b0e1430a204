"""Reads one parameter's distribution as an axis."""

from collections.abc import Callable
from functools import partial
from typing import Any

from polyaxon.formats.core.limits import MAX_AXIS_SIZE
from polyaxon.formats.core.report import Cursor, did_you_mean, one_of
from polyaxon.formats.wandb.keys import warn_of_others
from polyaxon.search import space
from polyaxon.spec import axes
from polyaxon.spec.scalars import Bare, number, shown, typed
from polyaxon.spec.search import Axis


def _inverse(name: str, low: float, high: float) -> Axis:
    axes.log_uniform_by_exponents(name, low, high)  # so that a message has the bounds as they are written
    return axes.log_uniform_by_exponents(name, -high, -low)


def _whole(name: str, low: float, high: float) -> Axis:
    if low % 1 or high % 1:
        raise ValueError("int_uniform needs whole numbers for min and max; round them, or write uniform")
    return axes.series(name, int(low), int(high))


_BOUNDS = ("min", "max")
_ROUNDABLE: dict[str, tuple[Callable[..., Axis], tuple[str, ...]]] = {
    "uniform": (axes.uniform, _BOUNDS),
    "log_uniform": (axes.log_uniform_by_exponents, _BOUNDS),
    "log_uniform_values": (axes.log_uniform, _BOUNDS),
    "normal": (axes.normal, ("mu", "sigma")),
    "log_normal": (partial(axes.normal, log=True), ("mu", "sigma")),
    "beta": (axes.beta, ("a", "b")),
}
NUMERIC = {
    "int_uniform": (_whole, _BOUNDS),
    **_ROUNDABLE,
    **{f"q_{name}": (make, (*keys, "q")) for name, (make, keys) in _ROUNDABLE.items()},
    "inv_log_uniform": (_inverse, _BOUNDS),
    "inv_log_uniform_values": (axes.log_uniform, _BOUNDS),
}
"""For each distribution, the function that makes its axis, and the keys that give that its arguments."""
LISTED = {
    "constant": ("value",),
    "categorical": ("values", "probabilities"),
    "categorical_w_probabilities": ("values", "probabilities"),
}
DEFAULTS = {"mu": 0, "sigma": 1, "a": 1, "b": 1, "q": 1}
_MAX_EXACT = 2**53
_IN_A_GRID = ("int_uniform", "q_uniform")


def read_axis(name: str, at: Cursor, *, is_grid: bool) -> Axis | None:
    """Returns the parameter's axis, which for a constant has one value. Reports its mistakes, and then returns None."""
    try:
        kind = _distribution(at)
        axis = _listed(name, kind, at, is_grid) if kind in LISTED else _numeric(name, kind, at, is_grid)
        if (space.axis_size(axis) or 0) > MAX_AXIS_SIZE:
            raise ValueError(f"this has over {MAX_AXIS_SIZE:,} values; narrow it, or write uniform")
    except ValueError as error:
        at.error(str(error))
        return None
    return axis


def as_sent(written: Any) -> Any:
    """Types a value. W&B's server sends `3e6` as an integer, so scripts give it to `int` and to `range`."""
    if isinstance(written, dict):
        return {key: as_sent(item) for key, item in written.items()}
    if isinstance(written, list):
        return list(map(as_sent, written))
    value = typed(written)
    has_exponent = isinstance(written, Bare) and isinstance(value, float) and "e" in written.lower()
    return int(value) if has_exponent and value.is_integer() and abs(value) <= _MAX_EXACT else value


def _distribution(at: Cursor) -> str:
    if not isinstance(at.node.value, dict):
        key = "values" if isinstance(at.node.value, list) else "value"
        raise ValueError(f"{shown(at.node.value)} is no distribution; put it under `{key}:`")
    forms = [key for key in ("value", "values", "min") if (at / key).is_written]
    if forms[1:]:
        raise ValueError(f"{' and '.join(forms)} exclude each other; keep one of them, or fix its value with -P")
    if (at / "distribution").is_written:
        written, known = str((at / "distribution").node.plain()), [*LISTED, *NUMERIC]
        if written not in known:
            advice = did_you_mean(written, known) or f"write {one_of(known)}"
            raise ValueError(f"there is no distribution {shown(written)}; {advice}")
        if written in NUMERIC and forms in (["value"], ["values"]):
            raise ValueError(f"{written} does not take {forms[0]}; remove `distribution` to try what is listed")
        return written
    if (at / "values").is_written:
        return "categorical"
    if (at / "min").is_written or (at / "max").is_written:
        return "int_uniform" if all(type(_number(at, key)) is int for key in _BOUNDS) else "uniform"
    if "value" not in at.node.entries:
        raise ValueError("this does not say what to try; give it value, values, min and max, or a distribution")
    return "constant"


def _listed(name: str, kind: str, at: Cursor, is_grid: bool) -> Axis:
    warn_of_others(at, ("distribution", *LISTED[kind]))
    if kind == "constant":
        if "value" not in at.node.entries:
            raise ValueError("a constant needs its value; add `value:`")
        return axes.choice(name, [as_sent((at / "value").node.plain())])
    values, weights = as_sent((at / "values").node.plain()), (at / "probabilities").node.plain()
    if not isinstance(values, list):
        raise ValueError("values must be a list; write one such as `values: [16, 32]`, or a constant as `value:`")
    if weights is None:
        return axes.choice(name, values)
    if not isinstance(weights, list):
        raise ValueError("probabilities must be a list; write one such as [0.7, 0.3]")
    if is_grid:
        raise ValueError("a grid tries every value, so it takes no probabilities; remove them, or use random or bayes")
    return axes.choice(name, values, list(map(number, weights)))


def _numeric(name: str, kind: str, at: Cursor, is_grid: bool) -> Axis:
    make, keys = NUMERIC[kind]
    warn_of_others(at, ("distribution", *keys), {"q": "only a distribution whose name starts with q_ is rounded"})
    numbers = {key: _number(at, key) for key in keys}
    if "q" in numbers and numbers["q"] % 1 == 0:  # W&B's server sends 32.0 as 32
        numbers["q"] = int(numbers["q"])
    axis = make(name, *numbers.values())
    if kind.endswith("log_uniform") and 0 < numbers["min"] < numbers["max"] <= 1:
        at.warning(f"the bounds of {kind} are natural logarithms; to search between these values, write {kind}_values")
    if kind in ("q_uniform", "q_log_uniform_values") and not is_grid and _rounds_to_zero(numbers):
        at.warning(f"q is {numbers['q']}, so every value is rounded to 0; lower q, or write {kind.removeprefix('q_')}")
    if is_grid and kind not in _IN_A_GRID:
        raise ValueError(f"a grid cannot draw from {kind}; list the values, or use random or bayes")
    if is_grid and kind == "q_uniform":
        low = int(numbers["min"]) if numbers["min"] % 1 == 0 else numbers["min"]
        return axes.series(name, low, numbers["max"], numbers["q"], inclusive=False)
    return axis


def _rounds_to_zero(numbers: dict[str, int | float]) -> bool:
    return all(abs(numbers[bound]) <= numbers["q"] / 2 for bound in _BOUNDS)


def _number(at: Cursor, key: str) -> int | float:
    if (at / key).is_written:
        try:
            return number((at / key).node.plain())
        except ValueError as error:
            raise ValueError(f"{key}: {error}") from None
    if key not in DEFAULTS:
        raise ValueError(f"{key} is missing; give both min and max")
    return DEFAULTS[key]
