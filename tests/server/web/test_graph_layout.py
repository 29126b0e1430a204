import re
from itertools import combinations

import pytest
from hypothesis import given
from hypothesis import strategies as st

from polyaxon.server.web.graph_layout import COLUMN, PER_ROW, ROW, STEP_HEIGHT, STEP_WIDTH, lay_out
from tests.server.web.graphs import chain, fan, layers


@st.composite
def graphs(draw):
    """Single steps, fans and chains, which need any of the steps before them."""
    needs = {}
    for part in range(draw(st.integers(1, 7))):
        before = draw(st.lists(st.sampled_from(list(needs)), max_size=3, unique=True)) if needs else []
        is_chain = draw(st.booleans())
        for n in range(draw(st.sampled_from([1, 1, 2, 6, 11]))):
            needs[f"{part}-{n}"] = [f"{part}-{n - 1}"] if is_chain and n else before
    return needs


def joined(layout):
    return {(line.source, line.target) for line in layout.lines}


def reading_order(layout):
    return sorted(layout.places, key=lambda name: (layout.places[name].y, layout.places[name].x))


@given(graphs())
def test_steps_never_overlap_and_each_comes_after_those_that_it_needs(needs):
    layout = lay_out(needs)
    order = reading_order(layout)

    assert layout.places.keys() == needs.keys()
    assert all(order.index(need) < order.index(name) for name in needs for need in needs[name])
    for x, y, _ in layout.places.values():
        assert 0 <= x <= layout.width - STEP_WIDTH
        assert 0 <= y <= layout.height - STEP_HEIGHT
    for one, other in combinations(layout.places.values(), 2):
        assert abs(one.x - other.x) > STEP_WIDTH or abs(one.y - other.y) > STEP_HEIGHT


@given(graphs())
def test_every_need_can_be_followed_along_lines_and_no_line_is_made_up(needs):
    layout = lay_out(needs)
    reaches = {name: set() for name in needs}
    for source, target in sorted(joined(layout), key=lambda line: list(needs).index(line[1])):
        assert source in needs[target]
        reaches[target] |= {source, *reaches[source]}

    for name, its_needs in needs.items():
        assert {layout.places[need].anchor for need in its_needs} <= reaches[layout.places[name].anchor]


def test_a_need_that_another_implies_gets_no_line():
    assert joined(lay_out({"a": [], "b": ["a"], "c": ["a", "b"]})) == {("a", "b"), ("b", "c")}


def test_a_line_passes_a_row_beside_its_steps():
    layout = lay_out({"a": [], "long": ["a"], "longer": ["long"], "short": ["a"], "z": ["longer", "short"]})
    [path] = [line.path for line in layout.lines if line.source == "short"]
    passed = layout.places["longer"]
    x, y = map(float, re.search(r"(\S+) (\S+)V[^V]*$", path).groups())

    assert y == passed.y
    assert not passed.x <= x <= passed.x + STEP_WIDTH


def test_lines_do_not_cross_for_the_order_of_the_file():
    places = lay_out({"a": [], "b": [], "c": [], "of-c": ["c"], "of-a": ["a"], "of-b": ["b"]}).places

    assert [places[f"of-{name}"].x for name in "abc"] == [places[name].x for name in "abc"]


def test_a_long_chain_is_folded_into_rows_that_read_as_text_does():
    layout = lay_out(chain(100))

    assert reading_order(layout) == list(chain(100))
    assert (layout.width, layout.height // ROW, len(layout.lines)) == (PER_ROW * COLUMN, 13, 99)


def test_a_wide_fan_is_one_block_with_a_line_in_and_a_line_out():
    layout = lay_out(fan(100))
    [frame] = layout.frames
    inside = [name for name, place in layout.places.items() if frame.y < place.y < frame.y + frame.height]

    assert joined(layout) == {("split", "shard-0"), ("shard-0", "merge")}
    assert (frame.width, len(inside)) == (PER_ROW * COLUMN, 98)


@pytest.mark.parametrize(("width", "has_lines"), [(10, True), (100, False)])
def test_a_thousand_steps_are_placed_and_lines_are_left_out_only_if_there_are_too_many(width, has_lines):
    needs = layers(1000, width)
    for number, name in enumerate(names := list(needs)):
        if number >= width:  # each needs a tenth of the layer before it
            above = number - number % width - width
            needs[name] += [names[above + (number + n) % width] for n in range(width // 10)]
    layout = lay_out(needs)

    assert (len(layout.places), layout.lines is not None) == (1000, has_lines)
