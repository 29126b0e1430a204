"""What charts are drawn from, held against the same figures worked out point by point."""

import math
import random
from statistics import fmean

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from polyaxon.server.experiments.models import Experiment
from polyaxon.server.metrics.models import Chunk
from tests.server.tracked import report

pytestmark = [pytest.mark.usefixtures("database"), pytest.mark.sql]


def log_all(experiment, values, steps=None):
    records = [
        {"metrics": {"loss": value}, "step": step, "time": 1000 + position}
        for position, (step, value) in enumerate(zip(steps or range(len(values)), values, strict=True))
    ]
    for start in range(0, len(records), 1000):
        report(experiment, *records[start : start + 1000])


def curve(client, experiment, **query):
    [found] = client.get(f"/api/v1/experiments/{experiment.pk}/curves/", query).json()["loss"]
    return found


def stretches(line, values):
    return [values[first : last + 1] for first, last in zip(line["first_step"], line["last_step"], strict=True)]


def moving_average(values, weight):
    averages, total, mass = [], 0, 0
    for value in values:
        total, mass = total * weight + value, mass * weight + 1
        averages.append(total / mass)
    return averages


@pytest.fixture
def noisy(submit):
    """A falling loss with rare, tall spikes, whose extremes say nothing about its mean."""
    dice = random.Random(1)
    values = [2 - step / 20_000 + dice.expovariate(5) + 30 * (dice.random() < 0.002) for step in range(20_100)]
    log_all(experiment := submit(), values)
    return experiment, values


@pytest.mark.parametrize(
    "query",
    [
        {"points": 20},
        {"points": 20, "start": 3000, "end": 15_000},
        {"points": 50},
        {"points": 600},
        {"points": 50, "start": 3000, "end": 15_000},
        {"points": 50, "start": 7000, "end": 8000},
        {"points": 50, "axis": "time", "start": 8000, "end": 8030},
    ],
    ids=str,
)
def test_each_stretch_has_its_true_mean_range_and_smoothed_value_at_every_zoom(ada, noisy, query):
    experiment, values = noisy
    found = curve(ada, experiment, smoothing=0.9, **query)

    [line] = found["lines"]
    parts = stretches(line, values)
    assert [value for part in parts for value in part] == values
    assert len(parts) <= query["points"] * 1.1 + 3
    assert line["count"] == list(map(len, parts))
    assert line["mean"] == pytest.approx(list(map(fmean, parts)))
    assert (line["min"], line["max"]) == (list(map(min, parts)), list(map(max, parts)))
    smoothed = list(map(fmean, stretches(line, moving_average(values, 0.9))))
    # A long series' blocks do not know where in them a spike lies, which may cost a hundredth of the band's height.
    tolerance = 0.01 * (max(values) - min(values)) if query["points"] == 20 else 0.001
    assert line["smoothed"][1:] == pytest.approx(smoothed[1:], abs=tolerance)
    assert line["smoothed"][0] == pytest.approx(smoothed[0], rel=0.01)  # it weighs the very first averages less
    assert fmean(line["smoothed"]) == pytest.approx(fmean(smoothed), rel=0.005)
    assert found["last"] == {"step": 20_099, "value": values[-1]}


def test_a_close_zoom_has_single_points_whose_smoothing_began_long_before(ada, noisy):
    experiment, values = noisy

    [line] = curve(ada, experiment, points=50, smoothing=0.99, start=7000, end=7030)["lines"]

    at = line["first_step"].index(7000)
    assert line["mean"][at : at + 31] == values[7000:7031]
    assert line["smoothed"][at : at + 31] == pytest.approx(moving_average(values, 0.99)[7000:7031])


def test_a_long_series_is_read_from_its_blocks_and_one_stored_without_them_gives_the_same(ada, noisy):
    experiment, values = noisy
    with CaptureQueriesContext(connection) as queries:
        curve(ada, experiment, points=50)
    assert not [query["sql"] for query in queries if '."points"' in query["sql"]]

    Chunk.objects.update(blocks=None)
    [line] = curve(ada, experiment, points=50)["lines"]
    assert line["mean"] == pytest.approx(list(map(fmean, stretches(line, values))))
    assert sum(line["count"]) == len(values)


@pytest.mark.parametrize("points", [5, 600])
def test_a_start_from_step_0_begins_a_line_and_an_attempt_that_goes_on_does_not(submit, ada, points):
    experiment = submit()
    for attempt, value, steps in [(1, 9, range(700)), (2, 9, range(700, 900)), (3, 1, range(500)), (3, 4, range(400))]:
        Experiment.objects.update(attempt=attempt)
        experiment.refresh_from_db()
        log_all(experiment, [value] * len(steps), steps)

    lines = curve(ada, experiment, points=points, smoothing=0.99)["lines"]

    spans = [(line["attempt"], line["first_step"][0], line["last_step"][-1]) for line in lines]
    assert spans == [(1, 0, 899), (3, 0, 499), (3, 0, 399)]
    assert [{round(value, 9) for value in line["smoothed"]} for line in lines] == [{9}, {1}, {4}]


def test_steps_that_keep_going_back_make_one_line_in_order_of_step(submit, ada):
    log_all(experiment := submit(), [epoch for epoch in range(101) for _ in range(5)], [*range(5)] * 101)

    [line] = curve(ada, experiment, points=5)["lines"]

    assert (line["first_step"], line["last_step"]) == ([0, 1, 2, 3, 4], [0, 1, 2, 3, 4])
    assert (line["mean"], line["min"], line["max"]) == (pytest.approx([50] * 5), [0] * 5, [100] * 5)


@pytest.mark.parametrize("points", [7, 600])
def test_a_step_that_is_logged_in_each_epoch_has_the_mean_of_all_epochs(submit, ada, points):
    log_all(experiment := submit(), [epoch for epoch in range(31) for _ in range(301)], [*range(301)] * 31)

    [line] = curve(ada, experiment, points=points)["lines"]

    assert line["mean"] == pytest.approx([15] * len(line["mean"]))
    assert line["first_step"] == [0, *(last + 1 for last in line["last_step"][:-1])]
    assert len(line["mean"]) == min(points, 301)


def test_what_is_not_finite_is_counted_and_named_and_spoils_no_mean(submit, ada):
    values = [1, 3, math.nan, 5, math.inf, math.inf, 1.7e308, 1.7e308, 2, -math.inf]
    log_all(experiment := submit(), values)

    found = curve(ada, experiment, points=5)

    [line] = found["lines"]
    assert (line["mean"], line["finite"]) == ([2, 5, "Infinity", 1.7e308, 2], [2, 1, 0, 2, 1])
    assert (found["not_finite"], found["last"]["value"]) == (["NaN", "Infinity", "-Infinity"], "-Infinity")


@pytest.mark.parametrize("query", [{"smoothing": 1}, {"smoothing": "nan"}, {"start": "inf"}, {"points": 10_001}])
def test_a_view_that_cannot_be_drawn_is_refused_by_name(submit, ada, query):
    answer = ada.get(f"/api/v1/experiments/{submit().pk}/curves/", query)

    assert answer.status_code == 400
    assert next(iter(query)) in answer.text
