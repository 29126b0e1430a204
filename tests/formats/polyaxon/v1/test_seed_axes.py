import pytest

from tests.formats.samples import error, reading, warnings

LOSS = "metric: {name: loss}"
TPE = f"tpe: {{n_experiments: 20, {LOSS}}}"
HALVING = f"max_iter: 9, eta: 3, resource: {{name: epochs, type: int}}, {LOSS}"
TARGET = "early_stopping: [{metric: loss, value: 0.1, optimization: minimize}]"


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


@pytest.mark.parametrize(
    "search",
    [
        TPE,
        f"grid_search: {{n_experiments: 20, {LOSS}}}",
        f"random_search: {{n_experiments: 3, {LOSS}}}",
        f"bo: {{n_initial_trials: 5, n_iterations: 7, {LOSS}}}",
        f"hyperband: {{{HALVING}}}",
        f"asha: {{n_experiments: 22, {HALVING}}}",
    ],
)
def test_any_other_search_keeps_its_trials_and_says_how_to_rank_by_means(search):
    assumed, off = (reading(body(line=line, search=search), "group") for line in ("concurrency: 1", "seed_axis: false"))
    (warning,) = (one for one in warnings(body(search=search), "group") if "seed" in one)

    assert (assumed.operation.search, assumed.trials) == (off.operation.search, off.trials)
    assert warning.startswith("f.yaml:7:")
    assert "write `seed_axis: seed` to rank each setting by the mean of its 5 trials" in warning


def test_no_warning_follows_a_choice_or_a_wide_range_of_seeds():
    assert warnings(body(line="seed_axis: seed", search=TPE), "group") == []
    assert warnings(body(line="seed_axis: false", search=TPE), "group") == []
    assert warnings(body("seed: {range: 0:10000:1}", search=TPE), "group") == []


def test_a_grid_is_told_that_its_early_stopping_comes_later():
    (warning,) = warnings(body(line=TARGET), "group")

    assert seed_axes(line=TARGET) == ["seed"]
    assert "waits for a setting's 5 trials over seed and judges their mean, so it stops later" in warning


def test_a_grid_of_only_seeds_still_stops_at_the_first_that_reaches_its_target():
    assert seed_axes(line=TARGET, pinned={"lr": "3"}) == []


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
