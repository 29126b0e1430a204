import json
import math
from decimal import Decimal
from pathlib import Path

import numpy
import pytest

from polyaxon.server.experiments import external
from polyaxon.server.metrics import logged_data
from polyaxon.tracking import calls, delivery, records


def stored(line):
    found = logged_data.LoggedData()
    json.loads(line, parse_constant=pytest.fail)
    found.add_record(json.loads(line), 0)
    return found


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (0.1, 0.1),
        (3, 3),
        (True, 1),
        (1e300, 1e300),
        (Decimal("0.5"), 0.5),
        (numpy.float64(0.1), 0.1),
        (numpy.float16(0.5), 0.5),
        (numpy.int8(-3), -3),
        (numpy.bool_(True), 1),
        (numpy.array([[2.5]]), 2.5),
        (math.inf, math.inf),
        (numpy.float32("-inf"), -math.inf),
    ],
)
def test_a_scalar_reaches_the_server_as_valid_json_with_its_value(value, expected):
    [(step, got, _)] = stored(records.metrics_line({'val/"é"': value}, numpy.int64(7))).metrics['val/"é"']

    assert step == 7
    assert got == expected


def test_a_loss_that_is_nan_is_valid_json_too():
    assert math.isnan(stored(records.metrics_line({"loss": math.nan}, None)).metrics["loss"][0][1])


@pytest.mark.parametrize(
    "bad",
    [{"x": value} for value in ("0.5", None, [1], 1j, numpy.zeros(2), numpy.array("1"), 10**400)]
    + [{name: 1} for name in ("", "a\nb", "n" * (logged_data.MAX_NAME_LENGTH + 1))],
    ids=range(10),
)
def test_what_cannot_be_stored_costs_one_warning_and_no_other_metric(bad, capsys):
    lines = [records.metrics_line({**bad, "good": 1}, step) for step in range(3)]

    assert [list(stored(line).metrics) for line in lines] == [["good"]] * 3
    assert capsys.readouterr().err.count("polyaxon: ") == 1


@pytest.mark.parametrize(("step", "expected"), [(2.0, 2), (True, 1), (2.5, None), ("2", None), (2**62, None)])
def test_a_step_that_is_no_whole_number_is_left_to_the_server(step, expected):
    assert stored(records.metrics_line({"x": 1}, step)).metrics["x"][0][0] == expected


def test_the_library_and_the_server_agree_on_what_each_defines():
    """The server cannot import them: loading the library hooks into the process's exit and forks."""
    ours = calls.FINAL_STATUSES, records.MAX_NAME_LENGTH, records.MAX_STEP, delivery.JOB

    assert ours == (logged_data.ENDINGS, logged_data.MAX_NAME_LENGTH, logged_data.LARGEST_STEP, external.JOB)


def test_odd_arguments_are_stored_or_called_out(monkeypatch, capsys):
    lines = []
    monkeypatch.setattr(calls._session, "write", lines.append)
    calls.log_tags(numpy.array(3), numpy.array([4, 5]))
    calls.log_params(a=10**5000)
    calls.log_metrics("loss", 0.3)
    calls.log_metrics([("a", 1)])

    assert stored(lines[0]).tags == ["3", "4", "5"]
    assert stored(lines[1]).params == {"a": hex(10**5000)}
    assert capsys.readouterr().err.count("call log_metric(") == 1


def test_params_of_any_type_are_stored():
    loop = []
    loop.append(loop)
    params = {"lr": numpy.float32(0.5), "shape": numpy.array([1, 2]), "path": Path("/a"), "max": math.inf, 3: (None,)}

    got = stored(records.line(params={**params, "loop": loop})).params

    assert "[[...]]" in str(got.pop("loop"))
    assert got == {"lr": 0.5, "shape": [1, 2], "path": "/a", "max": "Infinity", "3": [None]}
