"""Params from `-P`, or a trial's point: each pins its axis to one value."""

from collections.abc import Mapping
from typing import Any

from polyaxon.formats.core.parsing import parse
from polyaxon.formats.core.reading import AcceptedParams, CommandLineText
from polyaxon.formats.core.report import ProblemReport, did_you_mean
from polyaxon.formats.core.tree import Place, ReadBudget, from_value
from polyaxon.spec.problems import Source
from polyaxon.spec.scalars import Bare, bare_if_lossless, typed
from polyaxon.spec.search import Axis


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
