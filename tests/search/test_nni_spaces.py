"""Search spaces with NNI's meanings, through every algorithm that its tuners become."""

import json
import statistics
from collections import Counter

import pytest

from polyaxon.search.algorithms import count_trials
from polyaxon.search.sampling import Sampler
from polyaxon.search.stopping import to_prune
from polyaxon.spec.search import EarlyStopping, Search
from tests.search.playing import play, tried
from tests.support.nni import config, reading

TUNERS = {"Random": {}, "GridSearch": {}, "TPE": {"tpe_args": {"n_startup_jobs": 5}}, "GP": {"cold_start_num": 5}}


def of(kind, *values):
    return {"_type": kind, "_value": values}


def sweep_over(tuner="Random", trials=None, **space):
    arguments = {"optimize_mode": "minimize", **TUNERS[tuner]}
    sweep = reading(config(searchSpace=space, tuner={"name": tuner, "classArgs": arguments}, maxTrialNumber=trials))
    return Search.model_validate_json(json.dumps(sweep.operation.search.model_dump(mode="json"), sort_keys=True))


def spread(axis, count=1000):
    sampler = Sampler(sweep_over(x=axis).axes, [], 0)
    return [sampler.point_at([(position + 0.5) / count])["x"] for position in range(count)]


@pytest.mark.parametrize(
    ("axis", "counts"),
    [
        (of("quniform", 0, 10, 2.5), {0: 125, 2.5: 250, 5: 250, 7.5: 250, 10: 125}),
        (of("quniform", 2, 10, 5), {2: 62, 5: 625, 10: 313}),
        (of("quniform", 3, 13, 5), {5: 450, 10: 500, 13: 50}),
        (of("qloguniform", 1, 16, 8), {1: 500, 8: 396, 16: 104}),
        (of("qnormal", 0, 1, 4), {-4: 23, 0: 954, 4: 23}),
        (of("randint", -1, 3), {-1: 250, 0: 250, 1: 250, 2: 250}),
    ],
)
def test_values_round_to_the_nearest_step_and_stay_within_their_bounds(axis, counts):
    assert Counter(spread(axis)) == pytest.approx(counts, abs=1)
    assert {type(value) for value in spread(axis)} == {int if axis["_type"] == "randint" else float}


def test_the_bounds_of_loguniform_are_its_values():
    axis = of("loguniform", 1e-5, 1e-1)
    ends = [Sampler(sweep_over(x=axis).axes, [], 0).point_at([unit])["x"] for unit in (0, 1)]

    assert statistics.median(spread(axis)) == pytest.approx(1e-3, rel=0.01)
    assert ends == pytest.approx([1e-5, 1e-1])
    assert 1e-5 <= ends[0] < ends[1] <= 1e-1


@pytest.mark.parametrize("tuner", TUNERS)
def test_a_nested_space_is_used_up_and_an_option_has_only_its_own_values(tuner):
    pool = {"_name": "pool", "how": of("choice", {"_name": "max"}, {"_name": "mean", "n": of("randint", 0, 2)})}
    layer = of("choice", {"_name": "none"}, {"_name": "conv", "n": of("quniform", 1, 3, 1)}, pool)
    sweep = sweep_over(tuner, layer=layer)

    found = tried(play(sweep, lambda point: point["layer"].get("n", 5), concurrency=2), "layer")

    assert count_trials(sweep) == 7
    assert sorted(found, key=str) == [
        *({"_name": "conv", "n": n} for n in (1, 2, 3)),
        {"_name": "none"},
        {"_name": "pool", "how": {"_name": "max"}},
        *({"_name": "pool", "how": {"_name": "mean", "n": n}} for n in (0, 1)),
    ]


@pytest.mark.slow
@pytest.mark.parametrize("tuner", ["TPE", "GP"])
def test_a_model_finds_the_best_option_and_the_best_value_within_it(tuner):
    options = [{"_name": name, "x": of("uniform", 0, 1)} for name in "abc"]
    best = {"a": (1, 0.9), "b": (0, 0.3), "c": (2, 0.7)}

    def loss(point):
        floor, x = best[point["net"]["_name"]]
        return floor + abs(point["net"]["x"] - x)

    late = play(sweep_over(tuner, 30, net=of("choice", *options)), loss)[-10:]

    assert statistics.median(trial.value for trial in late) < 0.15


def test_a_grid_goes_through_options_in_order_and_halves_a_distribution_ever_finer():
    layer = of("choice", {"_name": "z", "n": of("choice", 1, 2)}, {"_name": "a"})
    endless = sweep_over("GridSearch", 10, k=of("choice", "a", "b"), x=of("uniform", 0, 8))

    assert tried(play(sweep_over("GridSearch", x=layer), lambda _: 0)) == [
        {"_name": "z", "n": 1},
        {"_name": "z", "n": 2},
        {"_name": "a"},
    ]
    assert " ".join(f"{t.proposal.point['k']}{t.value:g}" for t in play(endless)) == "a4 b4 a2 a6 b2 b6 a1 a3 a5 a7"


def test_no_trial_is_stopped_before_its_first_reports():
    rule = EarlyStopping(metric="m", policy={"kind": "median", "evaluation_interval": 1, "min_reports": 3})
    others = {trial: [trial] * 3 for trial in (1, 2, 3)}

    assert [list(to_prune(rule, others | {0: [0] * reports}, [0])) for reports in (2, 3)] == [[], [0]]
