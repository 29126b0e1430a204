import pytest

from polyaxon.server.experiments.models import Experiment
from tests.server.tracked import log, report

NAN = float("nan")


@pytest.fixture
def band(ada):
    def ask(*ids, **more):
        response = ada.get("/api/v1/experiments/bands/", {"ids": ",".join(map(str, ids)), "name": "loss", **more})
        assert response.status_code == 200, response.json()
        return response.json()["loss"]

    return ask


def test_a_band_is_the_mean_and_the_sample_standard_deviation_at_each_step(run, band):
    found = band(run({}, {0: 1, 1: 4}), run({}, {0: 2, 1: 4}), run({}, {0: 3, 1: 4}))

    assert (found["x"], found["mean"], found["std"], found["n"]) == ([0, 1], [2, 4], [1, 0], [3, 3])


def test_runs_with_other_steps_are_interpolated_and_count_only_as_far_as_they_reach(run, band):
    found = band(run({}, {0: 0, 10: 10, 20: 20}), run({}, {5: 7, 15: 17}))

    assert (found["x"], found["n"]) == ([0, 5, 10, 15, 20], [1, 2, 2, 2, 1])
    assert found["mean"] == [0, 6, 11, 16, 20]
    assert found["std"] == [None, *[pytest.approx(2**0.5)] * 3, None]


def test_a_value_that_is_not_finite_and_a_run_without_the_metric_are_left_out_and_counted(run, band):
    found = band(run({}, {0: 1, 1: NAN, 2: 1, 3: NAN}), run({}, {0: 3, 1: 3, 2: 3, 3: float("inf")}), run({}, other=1))

    assert (found["mean"], found["n"], found["not_finite"]) == ([2, 3, 2, None], [2, 1, 2, 0], [0, 1, 0, 2])
    assert (found["runs"], found["lacking"]) == (3, 1)


def test_steps_that_were_done_again_count_once_as_they_were_last(run, band):
    pk = run({}, {0: 9, 1: 9, 2: 9, 3: 9})
    report(Experiment.objects.get(pk=pk), *({"step": step, "metrics": {"loss": 1}} for step in (1, 2)))

    assert band(pk)["mean"] == [9, 1, 1]


def test_a_distributed_run_counts_once(database, submit, band):
    gang = submit(workers=1)
    log(gang, "worker-0", 0, loss=100)
    log(gang, "master-0", 0, loss=1)

    assert (band(gang.pk)["mean"], band(gang.pk)["n"]) == ([gang.metrics["loss"]], [1])


def test_long_runs_give_about_the_points_asked_for_and_a_zoom_gives_single_steps(run, band):
    ids = [run({}, {step: step + lead for step in range(length)}) for lead, length in ((0, 3000), (2, 2500))]

    whole, zoomed = band(*ids, points=50), band(*ids, points=50, start=100, end=120)

    assert 25 <= len(whole["x"]) <= 54
    inner = [
        (x, mean) for x, mean, n in zip(whole["x"], whole["mean"], whole["n"], strict=True) if n == 2 and 50 < x < 2450
    ]
    assert len(inner) > 20
    assert [mean - x for x, mean in inner] == pytest.approx([1] * len(inner))
    assert set(range(100, 121)) <= set(zoomed["x"])


def test_the_axis_may_be_another_metric_or_the_time_since_each_start(run, band):
    ids = [run({}), run({})]
    for pk, pace in zip(ids, (1, 10), strict=True):
        records = ({"step": n * pace, "time": 1e9 + pace + n, "metrics": {"epoch": n, "loss": pace}} for n in (1, 2))
        report(Experiment.objects.get(pk=pk), *records)

    by_epoch, by_time = band(*ids, run({}, 1), x="epoch"), band(*ids, axis="relative")

    assert (by_epoch["x"], by_epoch["mean"], by_epoch["lacking"]) == ([1, 2], [5.5, 5.5], 1)
    assert (by_time["x"], by_time["n"]) == ([0, 1], [2, 2])


def test_each_run_is_smoothed_before_the_spread_is_taken(run, band):
    found = band(run({}, {0: 3, 1: 0}), run({}, {0: 0, 1: 3}), smoothing=0.5)

    assert found["smoothed"] == pytest.approx([1.5, 1.5])
    assert found["smoothed_std"] == pytest.approx([4.5**0.5, 0.5**0.5])


def test_a_run_that_is_not_yours_is_not_there(run, outsider):
    assert outsider.get("/api/v1/experiments/bands/", {"ids": run({}, 1), "name": "loss"}).status_code == 404
