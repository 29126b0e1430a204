"""Turns an Experiment's parameters into axes, and the values of `-P` into theirs."""

import shlex
from collections.abc import Mapping, Sequence
from typing import Any

from polyaxon.formats.core.report import Cursor, did_you_mean, one_of
from polyaxon.formats.core.tree import Place
from polyaxon.formats.kubernetes.katib.sections import Parameter
from polyaxon.spec import axes
from polyaxon.spec.scalars import bare_if_lossless, number, shown, typed
from polyaxon.spec.search import Axis

LISTED = ("discrete", "categorical")
MAX_GIVEN_LENGTH = 1000


def read_axes(parameters: Sequence[Parameter], at: Cursor, *, is_grid: bool) -> list[Axis]:
    found: dict[str, Axis] = {}
    for parameter, place in zip(parameters, at, strict=False):
        if parameter.name in found:
            (place / "name").error(f"another parameter is named {shown(parameter.name)}; rename one of them")
        try:
            found[parameter.name] = _axis(parameter, place / "feasibleSpace", is_grid)
        except ValueError as error:
            (place / "feasibleSpace").error(str(error))
    return list(found.values())


def read_given(given: Mapping[str, Any], parameters: Sequence[Parameter], at: Cursor) -> dict[str, Any]:
    """Returns the pinned parameters' values, with their types."""
    known, found = {parameter.name: parameter for parameter in parameters}, {}
    for name, value in given.items():
        try:
            if name not in known:
                raise ValueError(f"there is no such parameter; {did_you_mean(name, known) or f'pin {one_of(known)}'}")
            found[name] = _pinned(known[name], value)
        except ValueError as error:
            at.report.error(str(error), Place("-P"), (name,))
    return found


def as_text(value: Any, listed: Sequence[str]) -> str:
    """Returns a value as the trial gets it. A listed one keeps the spelling that it has in the list."""
    return next((text for text, meaning in _values(listed).items() if meaning == value), str(value))


def _axis(parameter: Parameter, at: Cursor, is_grid: bool) -> Axis:
    name, kind, space = parameter.name, parameter.parameterType, parameter.feasibleSpace
    for key in space.written(*(("min", "max", "step") if kind in LISTED else ("list",))):
        if getattr(space, key):
            (at / key).error(f"the type {kind} takes {'a list' if kind in LISTED else 'min and max'}; remove {key}")
    is_uniform = space.distribution in ("uniform", "unknown")
    if not is_uniform and (is_grid or kind in LISTED):
        (at / "distribution").warning(f"this is ignored, since {'a grid' if is_grid else 'a list'} favours no value")
    if kind in LISTED:
        return axes.choice(name, list(_values(space.list).values()))
    if not (space.min and space.max):
        raise ValueError(f"the type {kind} needs both min and max; add them")
    low, high = _number(kind, space.min), _number(kind, space.max)
    step = _number(kind, space.step) if space.step else 1 if kind == "int" else None
    if step is None and is_grid:
        raise ValueError("a grid needs a step for a double; add one, or list the values as a discrete parameter")
    if is_uniform or is_grid:
        return axes.uniform(name, low, high) if step is None else axes.series(name, low, high, step)
    if space.distribution == "logUniform":
        return axes.log_uniform(name, low, high, step, clip=True)
    return axes.normal_between(name, low, high, step, log=space.distribution == "logNormal")


def _number(kind: str, text: Any) -> int | float:
    value = number(text)
    if kind == "int" and value != int(value):
        raise ValueError(f"{shown(text)} is not a whole number; write one, or make the parameter a double")
    return int(value) if kind == "int" else float(value)


def _values(listed: Sequence[str]) -> dict[str, Any]:
    """Gives each text's value. All stay text if two are one number, since a script may tell 1 from 1.0."""
    found = {text: _value(text) for text in listed}
    return found if len(set(found.values())) == len(found) else {text: text for text in listed}


def _value(text: str) -> Any:
    """Reads a listed text as a number if it is one, so that the search and the lists can order by it."""
    meaning = typed(bare_if_lossless(text))
    return text if isinstance(meaning, bool) else meaning


def _pinned(parameter: Parameter, value: Any) -> Any:
    if parameter.parameterType not in LISTED:
        return _number(parameter.parameterType, value)
    listed = parameter.feasibleSpace.list
    text = next((one for one in listed if one.lower() == str(value).lower()), None) if type(value) is bool else None
    text = text or as_text(value, listed)
    # The command is joined under a shell, and only the file's own values may be code.
    if text not in listed and (shlex.quote(text) != text or len(text) > MAX_GIVEN_LENGTH or value is None):
        raise ValueError(f"{shown(value)} is neither in the parameter's list nor a plain word; add it to the list")
    return _values(listed).get(text, _value(text))
