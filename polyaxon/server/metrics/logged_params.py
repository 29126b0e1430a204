"""Compares the params that a script logs with those that it was given. Where they differ, the script's is what ran."""

import ast
import json
import math
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from polyaxon.server.metrics.logged_data import storable
from polyaxon.spec import nested
from polyaxon.spec.search import OPTION

MAX_DECODED_LENGTH = 10_000
MIN_TRUNCATED_LENGTH = 250
"""The shortest text that may be a truncated param: Lightning's logger cuts here, and MLflow's client at 6,000."""
WORDS = {"true": True, "false": False, "none": None, "null": None}


@dataclass(frozen=True)
class RunParams:
    """These three columns of an experiment say which params it ran with."""

    params: dict[str, Any]
    param_conflicts: dict[str, dict[str, Any]]
    confirmed_params: list[str]

    def after(self, logged: Mapping[str, Any], given: Mapping[str, Any]) -> "RunParams":
        """Returns the columns with the logged params applied. A value that agrees keeps its given spelling and type."""
        params, conflicts, confirmed = dict(self.params), dict(self.param_conflicts), set(self.confirmed_params)
        for name, value in logged.items():
            keys = nested.keys_of(given, name)
            if keys and isinstance(nested.value_at(given, keys), dict) and isinstance(_decoded(value), dict):
                earlier = nested.value_at(params, found) if (found := nested.keys_of(params, name)) else None
                value = _merged(earlier, _decoded(value))
            params |= _placed(params, keys or (name,), value)
        for keys, value in _pairs(given, logged):
            name, expected = ".".join(keys), nested.value_at(given, keys)
            for outer in range(1, len(keys) + 1):
                conflicts.pop(".".join(keys[:outer]), None)
            if agrees(expected, value):
                confirmed.add(name)
            else:
                conflicts[name] = {"given": expected, "logged": value}
            params |= _placed(params, keys, value if name in conflicts else expected)
        return RunParams(params, conflicts, sorted(confirmed))


def agrees(given: Any, logged: Any) -> bool:
    """Says whether the script logged the value that it was given, but for a float's rounding or a change to text."""
    if given == logged or (isinstance(logged, str) and _is_text_of(given, logged)):
        return True
    given, logged = _decoded(given), _decoded(logged)
    match given, logged:
        case str(), str() if given.isidentifier():  # a choice, logged as its class or object: `torch.nn.ReLU`, `ReLU()`
            name = logged.removesuffix("()")
            return given.lower() in (name.lower(), name.rpartition(".")[2].lower() * (name.count(".") > 1))
        case float(), int() | float():
            return _is_rounded(given, logged)
        case list(), list():
            return len(given) == len(logged) and all(map(agrees, given, logged))
        case dict(), dict():
            return all(agrees(given[key], logged[key]) for key in given.keys() & logged.keys())
        case dict(), _:  # a choice that has axes of its own, logged by its name
            return OPTION in given and agrees(given[OPTION], logged)
    return bool(given == logged)


def _pairs(given: Mapping[str, Any], logged: Mapping[str, Any], under: str = "") -> Iterator[tuple[nested.Keys, Any]]:
    """Yields each logged value that has a given one, with its keys.

    Loggers flatten maps with `.` or with `/`, and argparse turns `-` into `_`.
    """
    respelt = {name.replace("-", "_"): name for name, _ in nested.walk(given) if "-" in name}
    for key, value in logged.items():
        name = f"{under}{key}"
        dotted = name.replace("/", ".")
        keys = nested.keys_of(given, name) or nested.keys_of(given, respelt.get(dotted, dotted))
        if keys and not (isinstance(nested.value_at(given, keys), dict) and isinstance(_decoded(value), dict)):
            yield keys, value
        elif isinstance(inner := _decoded(value) if keys else value, dict):
            yield from _pairs(given, inner, f"{name}.")


def _placed(params: Mapping[str, Any], keys: nested.Keys, value: Any) -> dict[str, Any]:
    """Returns only the one param that changes, since a run may log thousands."""
    return nested.with_value({keys[0]: params.get(keys[0])}, keys, value)


def _merged(earlier: Any, later: Any) -> Any:
    if not (isinstance(earlier, dict) and isinstance(later, dict)):
        return later
    return earlier | {key: _merged(earlier.get(key), value) for key, value in later.items()}


def _is_text_of(given: Any, text: str) -> bool:
    return str(given) == text or (len(text) >= MIN_TRUNCATED_LENGTH and str(given).startswith(text))


def _is_rounded(given: float, logged: float) -> bool:
    """Says whether the logged number is the given one as a 32-bit float, or with the six digits of `%g`."""
    if math.isnan(given):
        return logged != logged
    with suppress(OverflowError):
        return math.isclose(given, logged, rel_tol=2e-7) or logged == float(f"{given:g}")
    return False


def _decoded(value: Any) -> Any:
    """Returns what text spells in Python or JSON, since MLflow's client sends every param as text."""
    if not isinstance(value, str) or len(value) > MAX_DECODED_LENGTH:
        return value
    if value.lower() in WORDS:
        return WORDS[value.lower()]
    for number in (int, float):
        with suppress(ValueError):
            return number(value)
    for parse in (json.loads, ast.literal_eval) if value.startswith(("[", "(", "{")) else ():
        with suppress(ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
            return storable(json.loads(json.dumps(parse(value))))
    return value
