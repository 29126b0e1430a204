"""A metric as the x axis, for the ways in which scripts log one. Each loss says which x it belongs to."""

import math
import random
from itertools import count
from statistics import fmean

import pytest

from polyaxon.server.experiments.models import Experiment
from tests.server.metrics.test_charting import moving_average
from tests.server.tracked import report

pytestmark = pytest.mark.usefixtures("database")

CLOCK = count(1000)


def play(run, calls, job="master-0"):
    """Each call is a step, or None for none, and its metrics. It takes a second, unless it has a time too."""
    records = [{"step": step, "metrics": metrics, "time": (*at, next(CLOCK))[0]} for step, metrics, *at in calls]
    for start in range(0, len(records), 5000):
        report(run, *records[start : start + 5000], job=job)
    return run


def next_attempt(run):
    Experiment.objects.update(attempt=run.attempt + 1)
    run.refresh_from_db()


@pytest.fixture
def curves(ada):
    def get(run, **query):
        return ada.get(f"/api/v1/experiments/{run.pk}/curves/", {"name": "loss", "x": "epoch", **query}).json()["loss"]

    return get


@pytest.fixture
def history(ada):
    def get(run, **query):
        found = ada.get(f"/api/v1/experiments/{run.pk}/metrics/", {"name": "loss", "x": "epoch", **query}).json()
        return [(point["x"], point["value"]) for point in found["loss"]]

    return get


def drawn(curve):
    return [list(zip(line["x"], line["mean"], strict=True)) for line in curve["lines"]]


BATCHES = range(4)
EPOCHS = {
    "in one call": lambda e: [(4 * e, {"epoch": e, "loss": e})],
    "in one call with no step": lambda e: [(None, {"epoch": e, "loss": e})],
    "x after, at one step": lambda e: [(4 * e, {"loss": e}), (4 * e, {"epoch": e})],
    "x after, with no step": lambda e: [(None, {"loss": e}), (None, {"epoch": e})],
    "x after, all at step 0": lambda e: [(0, {"loss": e}), (0, {"epoch": e})],
    "x first, all at step 0": lambda e: [(0, {"epoch": e}), *((0, {"loss": e}) for _ in BATCHES)],
    "x at the epoch's first step": lambda e: [(4 * e, {"epoch": e}), (4 * e + 3, {"loss": e})],
    "x once, loss each batch": lambda e: [(4 * e, {"epoch": e}), *((4 * e + b, {"loss": e}) for b in BATCHES)],
    "x once, loss each batch, no steps": lambda e: [(None, {"epoch": e}), *((None, {"loss": e}) for _ in BATCHES)],
    "x each batch, loss once, no steps": lambda e: [*((None, {"epoch": e}) for _ in BATCHES), (None, {"loss": e})],
    "x by batch, loss by epoch": lambda e: [*((4 * e + b, {"epoch": e}) for b in BATCHES), (e, {"loss": e})],
    "x by epoch, loss by batch": lambda e: [(e, {"epoch": e}), *((4 * e + b, {"loss": e}) for b in BATCHES)],
    "steps that each epoch counts anew": lambda e: [(None, {"epoch": e}), *((b, {"loss": e}) for b in BATCHES)],
    "both counted anew": lambda e: [(0, {"epoch": e}), (1, {"loss": e}), (2, {"epoch": e}), (3, {"loss": e})],
    "loss each other epoch, no steps": lambda e: [(None, {"epoch": e} | ({} if e % 2 else {"loss": e}))],
    "x twice at a step": lambda e: [(4 * e, {"epoch": e}), (4 * e, {"loss": e}), (4 * e, {"epoch": e})],
    "x after, and between": lambda e: [(4 * e, {"loss": e}), (4 * e, {"epoch": e}), (4 * e + 2, {"epoch": e + 0.5})],
    "read in one go": lambda e: [(4 * e, {"epoch": e}, 5), (4 * e + 3, {"loss": e}, 5)],
    "x afterwards": lambda e: [(4 * e, {"epoch": e}, 100 + e), (4 * e + 3, {"loss": e}, e)],
    "loss afterwards": lambda e: [(4 * e, {"epoch": e}, e), (4 * e + 3, {"loss": e}, 100 + e)],
    "evaluated late": lambda e: [*((4 * e + b, {"epoch": e + b / 4}, 4 * e + b) for b in BATCHES),
                                 (4 * e, {"loss": e}, 4 * e + 2.5)],
}  # fmt: skip


@pytest.mark.parametrize("epochs", [3, 30])
@pytest.mark.parametrize("way", EPOCHS)
def test_each_point_gets_its_own_epoch_however_the_two_are_logged(submit, history, way, epochs):
    calls = [call for epoch in range(epochs) for call in EPOCHS[way](epoch)]

    found = history(play(submit(), calls))

    assert found == [(metrics["loss"],) * 2 for _, metrics, *_ in calls if "loss" in metrics]


def lightning_fit(epochs, batches, every, *, validates, per_step=False):
    """The calls of Lightning's Trainer. Each learning rate says which epoch it belongs to."""
    for step in range(epochs * batches):
        epoch, is_logged = step // batches, (step + 1) % every == 0
        if is_logged if per_step else step % batches == 0:
            yield step, {"lr-Adam": epoch}
        for _ in range(is_logged + (validates and (step + 1) % batches == 0)):
            yield step, {"epoch": epoch, "loss": epoch}


@pytest.mark.parametrize("fits", [1, 2])
@pytest.mark.parametrize("per_step", [False, True])
@pytest.mark.parametrize("validates", [False, True])
@pytest.mark.parametrize(("batches", "every"), [(30, 5), (33, 10), (4, 1), (1, 1), (10, 10)])
def test_lightnings_learning_rate_gets_its_own_epoch(submit, ada, history, batches, every, validates, per_step, fits):
    calls = [*lightning_fit(4, batches, every, validates=validates, per_step=per_step)] * fits
    run = play(submit(), calls)

    assert rates(ada, run) == [(metrics["lr-Adam"],) * 2 for _, metrics in calls if "lr-Adam" in metrics]
    assert all(x == value for x, value in history(run))


def test_a_learning_rate_whose_epoch_is_not_logged_has_none(submit, ada):
    run = play(submit(), lightning_fit(7, 10, 30, validates=False))

    assert rates(ada, run) == [(None, 0), (None, 1), (2, 2), (None, 3), (None, 4), (5, 5), (None, 6)]


def rates(ada, run):
    found = ada.get(f"/api/v1/experiments/{run.pk}/metrics/", {"name": "lr-Adam", "x": "epoch"}).json()
    return [(point["x"], point["value"]) for point in found["lr-Adam"]]


def test_a_point_from_before_the_first_x_has_none_and_shifts_no_other(submit, curves, history):
    run = play(submit(), [(None, {"loss": 9}), *((None, {"epoch": e, "loss": e}) for e in range(3))])

    [curve] = curves(run)

    assert history(run) == [(None, 9), (0, 0), (1, 1), (2, 2)]
    assert (drawn(curve), curve["unpaired"], curve["has_x"]) == ([[(0, 0), (1, 1), (2, 2)]], 1, True)


@pytest.mark.parametrize(("step", "x"), [(None, 4), (0, 4), (20, 2)])
def test_a_single_result_at_the_end_is_at_the_last_x_unless_it_names_a_step(submit, history, step, x):
    run = play(submit(), [*((10 * e, {"epoch": e}) for e in range(5)), (step, {"loss": 7})])

    assert history(run) == [(x, 7)]


def test_a_start_over_takes_no_x_from_the_pass_before(submit, history):
    one_pass = [(0, {"loss": 9}), (1, {"epoch": 0}), (2, {"loss": 0}), (3, {"epoch": 1}), (4, {"loss": 1})]

    assert history(play(submit(), one_pass * 2)) == [(None, 9), (0, 0), (1, 1)] * 2


@pytest.mark.sql
def test_points_that_share_an_x_are_one_with_their_mean_and_range(submit, curves):
    run = play(submit(), [(None, {"epoch": step // 300, "loss": step}) for step in range(900)])

    [[line]] = [curve["lines"] for curve in curves(run)]

    assert (line["x"], line["mean"], line["count"]) == ([0, 1, 2], pytest.approx([149.5, 449.5, 749.5]), [300] * 3)
    assert (line["min"], line["max"]) == (line["first_step"], line["last_step"]) == ([0, 300, 600], [299, 599, 899])


@pytest.mark.parametrize(
    ("xs", "lines"),
    [
        pytest.param([0, 1, 2, 0, 1, 2, 1, 2, 3], [[0, 1, 2], [0, 1, 2], [1, 2, 3]], id="a count that starts over"),
        pytest.param([8, 4, 2, 1], [[8, 4, 2, 1]], id="a decay"),
        pytest.param([8, 4, 2, 8, 4, 2], [[8, 4, 2], [8, 4, 2]], id="a decay with a warm restart"),
        pytest.param([1, 2, 3, 4, 3, 2, 1, 0], [[1, 2, 3, 4, 3, 2, 1, 0]], id="a warm-up and a decay"),
        pytest.param([9, 7, 7.5, 5, 5.5, 4], [[9, 7, 7.5, 5, 5.5, 4]], id="a wavering fall"),
        pytest.param([2, 0, 1] * 30, [[0, 1, 2]], id="noise"),
        pytest.param([-1.7e308, 1.7e308, 1.7e308], [[-1.7e308, 1.7e308]], id="the ends of a float"),
    ],
)
def test_an_x_that_goes_back_is_followed_or_starts_a_line_or_is_sorted(submit, curves, xs, lines):
    [curve] = curves(play(submit(), [(None, {"epoch": x, "loss": x}) for x in xs]))

    assert drawn(curve) == [[(x, x) for x in line] for line in lines]


def test_no_bucket_mixes_a_warm_up_with_the_decay(submit, curves):
    rates = [*range(0, 1010, 10), *range(999, 0, -1)]
    run = play(submit(), [(step, {"epoch": rate, "loss": int(step > 100)}) for step, rate in enumerate(rates)])

    [[line]] = [curve["lines"] for curve in curves(run, points=7)]

    assert line["min"] == line["max"] == [0] + [1] * 7


def test_what_is_not_finite_is_left_out_as_an_x_and_is_a_gap_as_a_value(submit, curves):
    pairs = [(0, 5), (math.nan, 4), (2, math.nan), (math.inf, 2), (4, 1)]

    [curve] = curves(play(submit(), [(None, {"epoch": x, "loss": y}) for x, y in pairs]))

    assert (drawn(curve), curve["unpaired"], curve["not_finite"]) == ([[(0, 5), (2, "NaN"), (4, 1)]], 2, ["NaN"])


def test_a_replica_takes_its_own_x_and_without_one_that_of_the_first(submit, curves):
    run = submit(workers=2)
    play(run, [(step, {"epoch": step, "loss": 1}) for step in range(2)])
    play(run, [(step, {"epoch": step + 10, "loss": 2}) for step in range(2)], job="worker-0")
    play(run, [(step, {"loss": 3}) for step in range(2)], job="worker-1")

    assert {curve["job"]: drawn(curve) for curve in curves(run)} == {
        "master-0": [[(0, 1), (1, 1)]],
        "worker-0": [[(10, 2), (11, 2)]],
        "worker-1": [[(0, 3), (1, 3)]],
    }
    assert [drawn(curve) for curve in curves(run, job="worker-1")] == [[[(0, 3), (1, 3)]]]


def test_an_attempt_that_goes_on_keeps_the_line_and_one_that_goes_back_begins_another(submit, curves):
    run = submit()
    for epochs in ([0, 1], [2, 3], [2, 3, 4]):
        play(run, [(None, {"epoch": epoch, "loss": run.attempt}) for epoch in epochs])
        next_attempt(run)
    play(run, [(None, {"loss": 4})])

    [curve] = curves(run)

    assert drawn(curve) == [[(0, 1), (1, 1), (2, 2), (3, 2)], [(2, 3), (3, 3), (4, 3)]]
    assert ([line["attempt"] for line in curve["lines"]], curve["unpaired"]) == ([1, 3], 1)


def test_a_run_that_lacks_the_x_says_so_and_draws_nothing(submit, curves, history):
    run = play(submit(), [(0, {"loss": 1}), (1, {"loss": 2})])
    play(submit(), [(0, {"epoch": 1})])

    [curve] = curves(run)

    assert (curve["lines"], curve["has_x"], curve["unpaired"]) == ([], False, 2)
    assert history(run) == [(None, 1), (None, 2)]


@pytest.mark.parametrize("zoom", [{}, {"start": 30_000, "end": 30_200}, {"start": 9000, "end": 50_000}], ids=str)
def test_a_long_series_has_true_means_and_smoothing_and_a_zoom_is_in_the_units_of_x(submit, curves, zoom):
    dice = random.Random(1)
    values = [dice.expovariate(1) for _ in range(6000)]
    run = play(submit(), [(step, {"epoch": 10 * step, "loss": value}) for step, value in enumerate(values)])

    [[line]] = [curve["lines"] for curve in curves(run, points=50, smoothing=0.9, **zoom)]

    spans = [slice(int(low) // 10, int(high) // 10 + 1) for low, high in zip(line["min_x"], line["max_x"], strict=True)]
    assert [value for span in spans for value in values[span]] == values
    assert len(spans) <= 60
    assert line["x"] == pytest.approx([5 * (span.start + span.stop - 1) for span in spans])
    assert line["mean"] == pytest.approx([fmean(values[span]) for span in spans])
    averages = moving_average(values, 0.9)
    assert line["smoothed"][1:] == pytest.approx([fmean(averages[span]) for span in spans[1:]])
    assert (set(range(30_000, 30_201, 10)) <= set(line["x"])) == (zoom.get("end") == 30_200)


def test_a_thinned_history_keeps_each_points_own_x(submit, history):
    run = play(submit(), [(None, {"epoch": step, "loss": 99 if step == 333 else step / 1000}) for step in range(1000)])

    found = history(run, points=6)

    assert found == [(0, 0), (1, 0.001), (333, 99), (500, 0.5), (998, 0.998), (999, 0.999)]


def test_a_zoom_cannot_be_in_time_and_in_a_metric(submit, ada):
    answer = ada.get(f"/api/v1/experiments/{submit().pk}/curves/", {"x": "epoch", "axis": "time"})

    assert (answer.status_code, "axis" in answer.text) == (400, True)
