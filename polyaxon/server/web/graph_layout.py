"""Places a pipeline's steps in rows, each below those that it needs, and routes the lines between them.

Heights are pixels. Widths are hundredths of a column, which the page stretches to fit.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import accumulate, groupby, pairwise
from statistics import fmean
from typing import NamedTuple

from polyaxon.spec.needs import direct_needs

COLUMN, STEP_WIDTH, LANE = 100, 88, 14
ROW, STEP_HEIGHT = 80, 60
GAP = 22
"""What is added between rows that lines fan out in."""
PER_ROW = 8
MIN_BLOCK = 5
MAX_SEGMENTS = 6000
"""More pieces of line than this would be slow to draw, and could not be told apart."""


class Place(NamedTuple):
    x: float
    y: float
    anchor: str
    """The step that its lines are drawn for: itself, or the first of its block."""


class Frame(NamedTuple):
    x: float
    y: float
    width: float
    height: float


class Line(NamedTuple):
    source: str
    target: str
    path: str
    """As SVG has it."""


@dataclass(frozen=True)
class Layout:
    width: float
    height: float
    places: dict[str, Place]
    frames: list[Frame]
    lines: list[Line] | None
    """None if there are too many to draw."""


@dataclass(eq=False)
class _Box:
    """One step, a block of like steps, a folded chain, or with no steps a lane for lines that pass a row."""

    steps: list[str]
    above: list["_Box"] = field(default_factory=list)
    below: list["_Box"] = field(default_factory=list)
    is_chain: bool = False
    rank: int = 0
    x: float = 0
    y: float = 0

    @property
    def rows(self) -> int:
        return math.ceil(len(self.steps) / PER_ROW)

    @property
    def columns(self) -> int:
        return math.ceil(len(self.steps) / self.rows)

    @property
    def width(self) -> float:
        return self.columns * COLUMN + LANE * self.is_block if self.steps else LANE

    @property
    def is_block(self) -> bool:
        return len(self.steps) > 1 and not self.is_chain

    @property
    def frame(self) -> Frame:
        margin = (ROW - STEP_HEIGHT) / 2
        return Frame(self.x + LANE / 2, self.y - margin, self.columns * COLUMN, self.rows * ROW)

    def corner(self, index: int) -> tuple[float, float]:
        row, column = divmod(index, self.columns)
        left = self.x + LANE / 2 * self.is_block + (COLUMN - STEP_WIDTH) / 2
        return left + column * COLUMN, self.y + row * ROW

    def port(self, *, is_exit: bool) -> tuple[float, float]:
        if not self.steps:
            return self.x + LANE / 2, self.y
        if self.is_block:
            return self.x + self.width / 2, self.frame.y + self.frame.height * is_exit
        x, y = self.corner((len(self.steps) - 1) * is_exit)
        return x + STEP_WIDTH / 2, y + STEP_HEIGHT * is_exit


def lay_out(needs: Mapping[str, Sequence[str]]) -> Layout:
    """Takes what each step needs. Each must come after those, as a pipeline's steps do."""
    boxes = _ranked(_with_chains_folded(_ranked(_boxes(direct_needs(needs)))))
    has_lines = sum(box.rank - above.rank for box in boxes for above in box.above) <= MAX_SEGMENTS
    routes, lanes = _routes(boxes) if has_lines else ([], [])
    ranks = _by_rank([*boxes, *lanes])
    width, bottoms = _spread(ranks), _stack(ranks)
    places = {
        name: Place(*box.corner(index), box.steps[0] if box.is_block else name)
        for box in boxes
        for index, name in enumerate(box.steps)
    }
    lines = [*(_line(route, bottoms) for route in routes), *(line for box in boxes for line in _links(box))]
    frames = [box.frame for box in boxes if box.is_block]
    return Layout(width, bottoms[-1] + ROW - STEP_HEIGHT, places, frames, lines if has_lines else None)


def _boxes(needs: Mapping[str, tuple[str, ...]]) -> list[_Box]:
    """Many steps with the same steps before and after them share a box, and so its lines."""
    dependents, alike = defaultdict(list), defaultdict(list)
    for name, its_needs in needs.items():
        for need in its_needs:
            dependents[need].append(name)
    for name, its_needs in needs.items():
        alike[its_needs, tuple(dependents[name])].append(name)
    blocks = [_Box(names) for names in alike.values() if len(names) >= MIN_BLOCK]
    in_blocks = {name: block for block in blocks for name in block.steps}
    box_of = {name: in_blocks.get(name) or _Box([name]) for name in needs}
    boxes = list(dict.fromkeys(box_of.values()))
    for box in boxes:
        for above in dict.fromkeys(box_of[need] for need in needs[box.steps[0]]):
            _join(above, box)
    return boxes


def _ranked(boxes: list[_Box]) -> list[_Box]:
    for box in boxes:
        box.rank = max((above.rank + 1 for above in box.above), default=0)
    for box in boxes:
        if box.below and not box.above:  # or its line would pass all the rows before it is needed
            box.rank = min(below.rank for below in box.below) - 1
    return boxes


def _with_chains_folded(boxes: list[_Box]) -> list[_Box]:
    """A long series of rows with one step each becomes one box, which reads as lines of text do."""
    series: list[list[_Box]] = []
    for box, *others in _by_rank(boxes):
        if others or box.is_block:
            continue
        if series and box.above == series[-1][-1:] and series[-1][-1].below == [box]:
            series[-1].append(box)
        else:
            series.append([box])
    folded = set()
    for first, *rest in (links for links in series if len(links) > PER_ROW):
        first.steps, first.is_chain = [link.steps[0] for link in (first, *rest)], True
        first.below = rest[-1].below
        for below in first.below:
            below.above[below.above.index(rest[-1])] = first
        folded.update(rest)
    return [box for box in boxes if box not in folded]


def _routes(boxes: list[_Box]) -> tuple[list[list[_Box]], list[_Box]]:
    """Gives a line a lane in each row that it passes, so it runs behind no step. Lines to one box share theirs."""
    routes, all_lanes = [], list[_Box]()
    for box in boxes:
        top = min((above.rank for above in box.above), default=box.rank)
        lanes = [_Box([], rank=rank) for rank in range(top + 1, box.rank)]
        routes += [[above, *lanes[above.rank - top :], box] for above in box.above]
        all_lanes += lanes
    for box in boxes:
        box.above, box.below = [], []
    for above, below in dict.fromkeys(pair for route in routes for pair in pairwise(route)):
        _join(above, below)
    return routes, all_lanes


def _spread(ranks: list[list[_Box]]) -> float:
    """Moves each box towards those that it is joined to, which also undoes most crossings. Returns the width."""
    width = max(sum(box.width for box in rank) for rank in ranks)
    for rank in ranks:
        _pack(rank, dict.fromkeys(rank, width / 2), width)
    for side, order in (("above", ranks), ("below", ranks[::-1])) * 2 + (("above", ranks),):
        for rank in order:
            middles = {box: fmean(one.x + one.width / 2 for one in getattr(box, side) or [box]) for box in rank}
            rank.sort(key=middles.__getitem__)
            _pack(rank, middles, width)
    return width


def _pack(rank: list[_Box], middles: Mapping[_Box, float], width: float) -> None:
    """Puts the boxes as near to their wanted middles as they fit. Those that would overlap move as one."""
    *offsets, total = accumulate((box.width for box in rank), initial=0)
    pools: list[tuple[float, int]] = []
    for box, offset in zip(rank, offsets, strict=True):
        shift, count = middles[box] - box.width / 2 - offset, 1
        while pools and pools[-1][0] > shift:
            other, others = pools.pop()
            shift, count = (shift * count + other * others) / (count + others), count + others
        pools.append((shift, count))
    shifts = (shift for shift, count in pools for _ in range(count))
    for box, offset, shift in zip(rank, offsets, shifts, strict=True):
        box.x = offset + round(min(max(shift, 0), width - total))


def _stack(ranks: list[list[_Box]]) -> list[float]:
    """Sets the boxes' tops, and returns where each rank ends."""
    bottoms, top = [], float(ROW - STEP_HEIGHT)
    for rank in ranks:
        for box in rank:
            box.y = top
        top += max(box.rows for box in rank) * ROW
        bottoms.append(top - ROW + STEP_HEIGHT)
        top += GAP
    return bottoms


def _line(route: list[_Box], bottoms: list[float]) -> Line:
    source, target = route[0], route[-1]
    x, y = source.port(is_exit=True)
    path = f"M{x:g} {y:g}"
    for above, box in pairwise(route):
        y = max(y, bottoms[above.rank])  # past a taller box beside it
        (from_x, from_y), (x, y) = (x, y), box.port(is_exit=False)
        middle = (from_y + y) / 2
        path += f"V{from_y:g}C{from_x:g} {middle:g} {x:g} {middle:g} {x:g} {y:g}"
    return Line(source.steps[-1 if source.is_chain else 0], target.steps[0], path)


def _links(box: _Box) -> Iterator[Line]:
    """Yields the arrows within a folded chain. The one at a row's end goes back to the next row's start."""
    for index, (source, target) in enumerate(pairwise(box.steps) if box.is_chain else ()):
        (x, y), (next_x, next_y) = box.corner(index), box.corner(index + 1)
        if y == next_y:
            path = f"M{x + STEP_WIDTH:g} {y + STEP_HEIGHT / 2:g}H{next_x:g}m-3 -4l3 4l-3 4"
        else:
            back = f"V{(y + STEP_HEIGHT + next_y) / 2:g}H{next_x + STEP_WIDTH / 2:g}V{next_y:g}"
            path = f"M{x + STEP_WIDTH / 2:g} {y + STEP_HEIGHT:g}{back}m-2.5 -5l2.5 5l2.5 -5"
        yield Line(source, target, path)


def _by_rank(boxes: list[_Box]) -> list[list[_Box]]:
    return [list(rank) for _, rank in groupby(sorted(boxes, key=lambda box: box.rank), lambda box: box.rank)]


def _join(above: _Box, below: _Box) -> None:
    above.below.append(below)
    below.above.append(above)
