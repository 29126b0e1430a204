from polyaxon.cli.steps import rows_of


def drawn(**needs):
    steps = [{"name": name, "needs": list(needed), "items": None} for name, needed in needs.items()]
    return [row.title for row in rows_of(steps)]


def test_branches_part_cross_and_join_and_an_implied_edge_is_left_out():
    assert drawn(a="", b="a", c="a", d="a", e="abcd") == [
        "●     a",
        "├─●   b",
        "├─│─● c",
        "● │ │ d",
        "●─┴─╯ e",
    ]


def test_a_wide_fan_takes_one_lane():
    middle = {f"m{number}": ["a"] for number in range(98)}
    assert drawn(a="", **middle, z=middle) == ["●  a", *(f"╟● {name}" for name in middle), "●  z"]


def test_a_tangled_graph_names_the_needs_instead():
    firsts = {f"a{number}": [] for number in range(9)}
    seconds = {f"b{number}": [f"a{number}"] for number in range(9)}
    assert drawn(**firsts, **seconds)[8:10] == ["a8", "b0 (after a0)"]
