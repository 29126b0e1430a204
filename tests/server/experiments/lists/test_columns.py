"""The names that columns are chosen from, and nested params as columns."""

import json

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from polyaxon.server.experiments.models import Experiment
from tests.server.conftest import signed_in
from tests.server.experiments.lists.test_queries import table
from tests.server.tracked import log, report

pytestmark = [pytest.mark.usefixtures("database"), pytest.mark.sql]

LIST = "/api/v1/projects/ada/experiments/"


def logged(run, **params):
    report(run, {"params": params})
    return run


def add_others(count):
    eve = signed_in("eve")
    for _ in range(count):
        run = Experiment.objects.get(pk=eve.post("/api/v1/projects/eve/external-runs/", {}, "json").json()["id"])
        log(logged(run, hers=1, optim="sgd", lr=1), secret=1, loss=1)


@pytest.mark.parametrize("others", [0, 1, 4], ids=["alone", "most runs are its own", "most are others'"])
def test_every_name_of_the_project_is_offered_and_none_of_another(submit, ada, others):
    add_others(others)
    first = logged(submit(), optim={"lr": 1, "betas": {"first": 2}}, blank="", none=None, empty={}, model={"size": 1})
    log(first, loss=1, **{"val: top,5": float("nan")})
    logged(submit(), model="resnet")
    log(submit(), old=1)
    Experiment.objects.filter(pk=first.pk).update(archived=True)

    for route in (LIST, "/api/v1/experiments/"):
        found = ada.get(f"{route}columns/").json()
        names = ["blank", "empty", "model", "model.size", "none", "optim.betas.first", "optim.lr"]
        assert found["params"] == {name: f"params.{name}" for name in names}
        assert found["metrics"] == {"loss": "metric.loss", "old": "metric.old", "val: top,5": 'metric."val: top,5"'}


def test_one_who_is_in_no_project_is_offered_nothing(submit, outsider):
    log(submit(), loss=1)

    assert outsider.get("/api/v1/experiments/columns/").json() == {"params": {}, "metrics": {}}


def test_thousands_of_names_take_the_queries_that_a_few_take(submit, ada):
    def ask():
        with CaptureQueriesContext(connection) as queries:
            return len(ada.get(f"{LIST}columns/").json()["metrics"]), len(queries)

    log(run := submit(), loss=1)
    _, few = ask()
    log(run, **{f"layer/{number}": 1 for number in range(2000)})

    assert ask() == (2001, few)


@pytest.mark.parametrize(
    ("name", "params"),
    [
        ("optim.lr", lambda value: {"optim": {"lr": value}}),
        ("optim.lr", lambda value: {"optim.lr": value}),
        ("a.b.c", lambda value: {"a": {"b.c": value}}),
        ('a, "b".*', lambda value: {'a, "b"': {"*": value}}),
        ("a..b", lambda value: {"a": {"": {"b": value}}}),
        ("a.b.c.d.e.f.g.h.i.j", lambda value: {"a": {"b": {"c": {"d": {"e": {"f": {"g": {"h.i": {"j": value}}}}}}}}}),
    ],
)
def test_an_offered_name_is_a_column_that_sorts_and_reaches_the_csv(submit, ada, name, params):
    for value in (2, 10, 1):
        logged(submit(), **params(value))
    written = ada.get(f"{LIST}columns/").json()["params"][name]

    page = ada.get(LIST, {"columns": written, "sort": written}).json()

    assert [row["params"] for row in page["results"]] == [{name: 1}, {name: 2}, {name: 10}]
    for chosen in ({"columns": written}, {"columns": "params.*"}, {}):
        rows = table(ada.get(f"{LIST}csv/", {"sort": f"-{written}", **chosen}))
        assert [{key: row[key] for key in row if "params." in key} for row in rows] == [
            {f"params.{name}": value} for value in ("10", "2", "1")
        ]


def test_a_map_that_is_named_itself_stays_one_column_and_json_stays_nested(submit, ada):
    logged(submit(), optim={"lr": 0.5, "betas": [1, 2]}, flag=True)

    [row] = table(ada.get(f"{LIST}csv/", {"columns": "params.optim, params.flag"}))

    assert (json.loads(row["params.optim"]), row["params.flag"]) == ({"lr": 0.5, "betas": [1, 2]}, "true")
    assert ada.get(LIST).json()["results"][0]["params"]["optim"] == {"lr": 0.5, "betas": [1, 2]}
