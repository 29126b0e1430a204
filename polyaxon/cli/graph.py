"""Draws a pipeline's graph beside its steps, a line for each, as `git log --graph` draws commits."""

from collections.abc import Sequence
from itertools import groupby

from polyaxon.client import Json
from polyaxon.spec.needs import direct_needs

MAX_LANES = 8
MIN_BUNDLE = 4
"""So many steps in a row with the same edges share one lane, or a wide fan would need a lane for each."""


def draw(steps: Sequence[Json]) -> list[tuple[str, str]] | None:
    """Returns the drawing at each step and just below it, or None if the graph is too tangled to read that way."""
    needs = direct_needs({step["name"]: step["needs"] for step in steps})
    followers: dict[str, set[str]] = {name: set() for name in needs}
    for name, needed in needs.items():
        for need in needed:
            followers[need].add(name)
    lanes: list[set[str]] = []  # each holds the steps that it has yet to reach
    lines = []
    for (_, after), alike in groupby(needs, lambda name: (needs[name], followers[name])):
        names = list(alike)
        for bundle in [names] if len(names) >= MIN_BUNDLE else [[name] for name in names]:
            inputs = [place for place, lane in enumerate(lanes) if bundle[0] in lane]
            lanes = [lane.difference(bundle) for lane in lanes] + [set()]
            own = next(place for place in (*inputs, *range(len(lanes))) if not lanes[place])
            if own >= MAX_LANES:
                return None
            at = _junctions(lanes, inputs, own)
            lanes[own] = set(after)
            for _ in bundle:
                below = ["│ " if lane else "  " for lane in lanes]
                at[own] = "╟●" if bundle[1:] else "●" + at[own][1]
                lines.append(("".join(at).rstrip(), "".join(below).rstrip()))
                at = below
            while lanes and not lanes[-1]:
                lanes.pop()
    width = max((len(at) for at, _ in lines), default=0)
    return [(at.ljust(width), below.ljust(width)) for at, below in lines]


def _junctions(lanes: Sequence[set[str]], inputs: Sequence[int], own: int) -> list[str]:
    """Returns two characters for each lane, with a line from each of the inputs to the step's own."""
    left, right = min([own, *inputs]), max([own, *inputs])
    cells = []
    for place, lane in enumerate(lanes):
        if place in inputs:
            mark = ("├┼┤" if lane else "╰┴╯")[(place > left) + (place == right)]
        else:
            mark = "│" if lane else "─" if left < place < right else " "
        cells.append(mark + ("─" if left <= place < right else " "))
    return cells
