"""Reads `parameters` as constants and axes, and the `-P` values that pin some of them."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

from polyaxon.formats.core.limits import MAX_AXES
from polyaxon.formats.core.parsing import parse
from polyaxon.formats.core.reading import AcceptedParams, CommandLineText
from polyaxon.formats.core.report import Cursor, ProblemReport, did_you_mean
from polyaxon.formats.core.tree import Place, ReadBudget, from_value
from polyaxon.formats.wandb import distributions
from polyaxon.formats.wandb.keys import warn_of_others
from polyaxon.spec import nested
from polyaxon.spec.problems import Source
from polyaxon.spec.scalars import Bare, bare_if_lossless, shown, typed
from polyaxon.spec.search import Axis

_GIVEN = Place("-P")


@dataclass(frozen=True)
class Space:
    constants: dict[str, Any]
    """The values that every trial has, nested as the script gets them."""
    axes: list[Axis]
    places: dict[str, nested.Keys]
    """By its dotted name, where each parameter and each map of them is in a trial's params. A key may hold dots."""
    pinned: dict[str, Any]

    def params_at(self, point: Mapping[str, Any]) -> dict[str, Any]:
        """Returns a trial's params. They are sorted by name at every depth, as W&B's server sends them."""
        params = self.constants
        for name in sorted(point, key=len):  # a map comes before what is in it
            params = nested.with_value(params, tuple(self.places.get(name, [name])), point[name])
        ordered: dict[str, Any] = json.loads(json.dumps(params, sort_keys=True))
        return ordered


def read_space(at: Cursor, given: Mapping[str, Any], *, is_grid: bool) -> Space:
    """Returns the search space. A faulty parameter is reported and left out."""
    places: dict[str, nested.Keys] = {}
    leaves: dict[str, Cursor] = {}
    for keys, entry in _walk(at, ()):
        if (name := ".".join(keys)) in places:
            entry.error(f"another parameter is {name} too, one nested and one with dots; rename one of them")
        places[name] = keys
        if "parameters" not in entry.node.entries:
            leaves[name] = entry
    pinned = _read_pinned(given, places, leaves, at.report)
    fixed = {places[name] for name in pinned if name in places}
    constants: dict[str, Any] = {}
    axes = []
    for name in sorted(leaves, key=places.__getitem__):
        is_pinned = any(places[name][: end + 1] in fixed for end in range(len(places[name])))
        axis = distributions.read_axis(name, leaves[name], is_grid=is_grid and not is_pinned)
        if axis and not is_pinned:
            if len(axis.values) == 1:
                constants = nested.with_value(constants, places[name], axis.values[0])
            else:
                axes.append(axis)
    if len(axes) > MAX_AXES:
        at.error(f"over {MAX_AXES} parameters vary; search fewer")
    space = Space(constants, axes, places, pinned)
    return replace(space, constants=space.params_at(pinned))


def _walk(at: Cursor, under: nested.Keys) -> Iterator[tuple[nested.Keys, Cursor]]:
    if not at.node.entries:
        at.error("there is no parameter here; write a map of them, such as `lr: {values: [0.1, 0.01]}`")
    for key in at.node.entries:
        if not key:
            (at / key).error("a parameter has an empty name; give it one")
        yield (*under, key), at / key
        if "parameters" in (at / key).node.entries:
            warn_of_others(at / key, ["parameters"])
            yield from _walk(at / key / "parameters", (*under, key))


def _read_pinned(
    given: Mapping[str, Any], places: Mapping[str, nested.Keys], leaves: Mapping[str, Cursor], report: ProblemReport
) -> dict[str, Any]:
    pinned = {}
    for name, written in given.items():
        try:
            from_value({name: written}, _GIVEN, ReadBudget())
        except ValueError as error:
            report.error(str(error), _GIVEN, (name,))
            continue
        pinned[name] = _typed(written, leaves.get(name), report) if isinstance(written, CommandLineText) else written
        if name not in places and not isinstance(given, AcceptedParams):
            advice = did_you_mean(name, places) or "add it under parameters, with a `value`"
            report.error(f"the sweep has no parameter {shown(name)}; {advice}", _GIVEN, (name,))
    return pinned


def _typed(text: str, entry: Cursor | None, report: ProblemReport) -> Any:
    """Reads a `-P` value. Where the file has only text for the parameter, `-P tag=1.10` stays text too."""
    written = typed(entry.node.plain()) if entry and entry.node.entries else {}
    known = written["values"] if isinstance(written.get("values"), list) else [written.get("value")]
    if text in known:
        return str(text)
    if text.lstrip().startswith(("{", "[")):
        tree = parse(Source("-P", text), report, ReadBudget())
        return tree and distributions.as_sent(tree.plain())
    if text in ("null", "None"):
        return None
    is_text = all(isinstance(one, str) for one in known)
    return distributions.as_sent(bare_if_lossless(text) if is_text else Bare(text))
