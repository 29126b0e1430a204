import pytest

from tests.formats.samples import error, reading, warnings

TPE = "tpe: {n_experiments: 20, metric: {name: loss}}"


def body(axis="seed: {range: 0:5:1}", line="concurrency: 1", search="grid_search: {}"):
    """`line` is line 4, and `axis` line 7."""
    names = axis.partition(":")[0]
    matrix = f"  matrix:\n    {axis}\n    lr: {{values: [1, 2, 3, 4, 5, 6]}}\n"
    return f"hptuning:\n  {line}\n  {search}\n{matrix}run:\n  cmd: t {{{{ lr }}}} {{{{ {names} }}}}\n"


def seed_axes(*parts, pinned=None, **named):
    return reading(body(*parts, **named), "group", **pinned or {}).operation.search.seed_axes


@pytest.mark.parametrize("name", ["seed", "SEED", "data_seed", "random_state", "train.seed"])
def test_an_axis_that_is_named_like_a_seed_is_one(name):
    assert seed_axes(f"{name}: {{values: [1, 2]}}") == [name]


@pytest.mark.parametrize(
    "axis", ["n_seeds: {values: [1, 2]}", "fix_seed: {values: [true, false]}", "seed: {values: [a, b]}"]
)
def test_other_axes_are_searched(axis):
    assert seed_axes(axis) == []


def test_the_file_names_its_seed_axes_or_turns_them_off():
    assert seed_axes("fold: {values: [a, b]}", "seed_axis: fold") == ["fold"]
    assert seed_axes(line="seed_axis: [seed, lr]") == ["seed", "lr"]
    assert seed_axes(line="seed_axis: false") == seed_axes(line="seed_axis: []") == []


def test_a_pinned_seed_repeats_nothing():
    assert seed_axes(line="seed_axis: seed", pinned={"seed": "3"}) == []


def test_check_shows_the_trials_in_the_order_in_which_they_run():
    found = reading(body(), "group")

    assert (found.trials, found.commands[:6], found.warnings) == (30, [*(f"t 1 {n}" for n in range(5)), "t 2 0"], [])


def test_a_search_that_draws_says_that_it_does_not_tune_the_seed():
    (warning,) = warnings(body(search=TPE), "group")

    assert seed_axes(search=TPE) == ["seed"]
    assert warning.startswith("f.yaml:7:")
    assert "tpe does not tune seed: each setting runs with all 5" in warning
    assert warnings(body(line="seed_axis: seed", search=TPE), "group") == []


def test_a_search_keeps_drawing_seeds_that_it_cannot_run_in_full():
    few = "random_search: {n_experiments: 9}"

    assert seed_axes("seed: {range: 0:10000:1}", search=TPE) == seed_axes(search=few) == []
    assert "9 trials are too few to run two settings with every seed" in warnings(body(search=few), "group")[0]


@pytest.mark.parametrize(
    ("parts", "line", "says"),
    [
        ({"line": "seed_axis: sede"}, 4, "the matrix has no axis 'sede'; did you mean seed?"),
        ({"line": "seed_axis: true"}, 4, "this takes the name of an axis"),
        ({"line": "seed_axis: seed", "search": "random_search: {n_experiments: 4}"}, 4, "a setting takes 5 trials"),
        ({"line": "seed_axis: seed", "search": TPE, "axis": "seed: {uniform: [0, 9]}"}, 7, "drawn from uniform"),
    ],
)
def test_a_seed_axis_that_cannot_work_is_refused_with_its_line(parts, line, says):
    found = error(body(**parts), "group")

    assert found.startswith(f"f.yaml:{line}:")
    assert says in found
