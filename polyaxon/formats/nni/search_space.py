"""Reads NNI's search space as axes, and the `-P` params that pin an axis to one value."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

from polyaxon.formats.core.limits import MAX_AXIS_SIZE
from polyaxon.formats.core.parsing import parse
from polyaxon.formats.core.reading import AcceptedParams, CommandLineText
from polyaxon.formats.core.report import Cursor, ProblemReport, did_you_mean, one_of
from polyaxon.formats.core.tree import Place, ReadBudget, from_value
from polyaxon.formats.nni.keys import required, value
from polyaxon.search.space import flat_axes
from polyaxon.spec.problems import Source
from polyaxon.spec.scalars import Bare, bare_if_lossless, number, shown, typed
from polyaxon.spec.search import OPTION, Axis

NUMBERS = {
    "randint": ("lower", "upper"),
    **{f"{q}{log}uniform": ("low", "high", *q) for log in ("", "log") for q in ("", "q")},
    **{f"{q}{log}normal": ("mu", "sigma", *q) for log in ("", "log") for q in ("", "q")},
}
TYPES = ("choice", *NUMBERS)
MAX_PARAMETERS = 300
_KEYS = {"_type", "_value"}


def read_axes(at: Cursor) -> list[Axis]:
    """Returns the section's search space. A faulty axis is reported and left out."""
    if not at.node.entries:
        at.error('the search space has no parameter; write one such as "lr": {"_type": "uniform", "_value": [0, 1]}')
        return []
    axes = [axis for entry in at if (axis := _axis(entry))]
    if len(list(flat_axes(axes))) > MAX_PARAMETERS:
        at.error(f"there are over {MAX_PARAMETERS} parameters, counting nested ones; search fewer")
    return axes


def read_params(given: Mapping[str, Any], axes: list[Axis], report: ProblemReport) -> dict[str, Any]:
    by_name, place, params = {axis.name: axis for axis in axes}, Place("-P"), {}
    for name, written in given.items():
        try:
            from_value({name: written}, place, ReadBudget())
        except ValueError as error:
            report.error(str(error), place, (name,))
            continue
        axis = by_name.get(name)
        params[name] = _typed(str(written), axis, report) if isinstance(written, CommandLineText) else written
        if axis is None and axes and not isinstance(given, AcceptedParams):
            advice = did_you_mean(name, by_name) or "add it there, as a choice of one value"
            report.error(f"the search space has no {name}; {advice}", place, (name,))
    return params


def pinned(axes: list[Axis], params: Mapping[str, Any]) -> list[Axis]:
    return [Axis(name=a.name, kind="values", values=[params[a.name]]) if a.name in params else a for a in axes]


def _axis(at: Cursor) -> Axis | None:
    if not isinstance(at.node.value, dict):
        at.error(f"{shown(at.node.value)} is no search space; write a constant as a choice with one option")
        return None
    for key in at.node.entries:
        if key not in _KEYS:
            (at / key).error("unknown key; the keys here are _type and _value")
    kind, values = value(str, required(at / "_type")), required(at / "_value")
    if kind is not None and kind not in TYPES:
        advice = did_you_mean(kind, TYPES) or f"write {one_of(TYPES)}"
        (at / "_type").error(f"the type {shown(kind)} is not supported; {advice}")
    elif kind:
        try:
            return _choice(at.key, values) if kind == "choice" else _distribution(at.key, kind, values)
        except ValueError as error:
            values.error(str(error))
    return None


def _choice(name: str, at: Cursor) -> Axis:
    if not isinstance(at.node.value, list) or not at.node.value:
        raise ValueError("a choice needs a list of options; write one such as [16, 32]")
    if not any(OPTION in option.node.entries for option in at):
        return Axis(name=name, kind="values", values=_constant(at))
    branches = {}
    for option in at:
        if OPTION not in option.node.entries:
            option.error(f"other options of {name} have a {OPTION}, so this one needs one too")
        elif (chosen := value(str, required(option / OPTION))) in branches:
            (option / OPTION).error(f"another option is named {shown(chosen)} too; rename one of them")
        elif chosen is not None:
            if typed((option / OPTION).node.plain()) != chosen:
                (option / OPTION).warning(f'the trial gets this name as the text "{chosen}"; put it in quotes')
            branches[chosen] = [axis for inner in option if inner.key != OPTION and (axis := _of_an_option(inner))]
    return Axis(name=name, kind="values", values=list(branches), branches=branches)


def _of_an_option(at: Cursor) -> Axis | None:
    return _axis(at) if at.node.entries.keys() & _KEYS else Axis(name=at.key, kind="values", values=[_constant(at)])


def _constant(at: Cursor) -> Any:
    """Returns a constant, and refuses a search space inside it, which would reach the trial unsearched."""
    for space in _spaces_in(at):
        space.error(f"a nested search space needs a name; make it a key of an option that has a {OPTION}")
    return typed(at.node.plain())


def _spaces_in(at: Cursor) -> Iterator[Cursor]:
    if at.node.entries.keys() >= _KEYS:
        yield at
    elif isinstance(at.node.value, dict | list):
        for inner in at:
            yield from _spaces_in(inner)


def _distribution(name: str, kind: str, at: Cursor) -> Axis:
    names = NUMBERS[kind]
    if not isinstance(at.node.value, list) or len(at.node.value) != len(names):
        raise ValueError(f"{kind} takes {len(names)} numbers; write [{', '.join(names)}]")
    first, second, *rest = map(number, at.node.plain())
    if kind == "randint":
        start, stop = math.ceil(first), math.ceil(second)
        if not 0 < stop - start <= MAX_AXIS_SIZE:
            raise ValueError(f"this must hold from 1 to {MAX_AXIS_SIZE:,} whole numbers; note that upper is left out")
        return Axis(name=name, kind="range", numbers={"start": start, "stop": stop, "step": 1})
    if rest and rest[0] <= 0:
        raise ValueError(f"q is {rest[0]}; write a number above 0")
    step = {"q": float(rest[0])} if rest else {}  # Even whole steps give floats, as in NNI.
    if "normal" in kind:
        if second <= 0:
            raise ValueError(f"sigma is {second}; write a number above 0")
        return Axis(name=name, kind=kind, numbers={"loc": first, "scale": second, **step}, rounds_to_nearest=True)
    if first > second:
        raise ValueError(f"low ({first}) is above high ({second}); put the smaller first")
    if "log" in kind and first <= 0:
        raise ValueError(f"low is {first}; the bounds are the values themselves, not logarithms, so must be above 0")
    low, high = (math.log(bound) if "log" in kind else bound for bound in (first, second))
    numbers = {"low": low, "high": high, **step}
    return Axis(name=name, kind=kind, numbers=numbers, rounds_to_nearest=True, clip=(first, second))


def _typed(text: str, axis: Axis | None, report: ProblemReport) -> Any:
    if text.lstrip().startswith(("{", "[")):
        tree = parse(Source("-P", text), report, ReadBudget())
        return tree and typed(tree.plain())
    if axis is None:
        return typed(bare_if_lossless(text))
    if axis.branches:
        report.error(
            f"this choice is nested; give a map, such as {{_name: {axis.values[0]}}}", Place("-P"), (axis.name,)
        )
    return text if text in axis.values else typed(Bare(text))
