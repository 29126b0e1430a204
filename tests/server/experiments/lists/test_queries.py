"""Lists of experiments. `--postgres` holds PostgreSQL to the same answers."""

import base64
import csv
import io
import json
from datetime import datetime

import pytest
from asgiref.sync import async_to_sync
from django.db import connection
from django.test.utils import CaptureQueriesContext

from polyaxon.query.fields import TYPES
from polyaxon.server.accounts.models import User
from polyaxon.server.experiments import external, param_index
from polyaxon.server.experiments.lists import ordering
from polyaxon.server.experiments.models import Dependency, Experiment, HistoryEntry
from polyaxon.server.experiments.models.details import SweepOverrides
from polyaxon.server.metrics.models import Summary
from tests.server.tracked import log, report

pytestmark = [pytest.mark.usefixtures("database"), pytest.mark.sql]

ROUTE = "/api/v1/projects/ada/experiments/"
NAN = float("nan")


@pytest.fixture
def run(ada):
    def make(name, *, losses=(), metrics=None, **columns):
        experiment = external.begin(User.objects.get(username="ada"), "ada", name=name)
        records = [*({"metrics": {"loss": loss}} for loss in losses), *([{"metrics": metrics}] if metrics else [])]
        if records:
            report(experiment, *records)
        Experiment.objects.filter(pk=experiment.pk).update(**columns)
        param_index.update(experiment.pk, {}, columns.get("params", {}))
        return experiment

    return make


@pytest.fixture
def names(ada):
    """Of those that match, oldest first unless sorted, through all pages."""

    def ask(query="", sort="id", **more):
        found, response = [], ada.get(ROUTE, {"query": query, "sort": sort, **more})
        while True:
            assert response.status_code == 200, response.json()
            found += [experiment["name"] for experiment in response.json()["results"]]
            if not response.json()["next"]:
                return " ".join(found)
            response = ada.get(response.json()["next"])

    return ask


def check(names, expected):
    assert {query: names(query) for query in expected} == expected


def table(response):
    async def read():
        return b"".join([block async for block in response])

    return list(csv.DictReader(io.StringIO(async_to_sync(read)().decode(), newline="")))


def test_metrics_match_by_last_min_and_max_and_negation_includes_those_without(run, names):
    for name, losses in {"a": [0.9, 0.1], "b": [0.05, 0.5], "nan": [0.3, NAN], "none": []}.items():
        run(name, losses=losses)

    check(names, {
        "metric.loss:0.1": "a", "metric.loss:>0.1": "b", "metrics.loss:0.1..0.5": "a b",
        "metric.loss:~<0.5": "b nan none", "metric.loss:>0,metric.loss:<0.2": "a", "metric.loss:~*": "nan none",
        "min.loss:<0.1|0.3": "b nan", "max.loss:>=0.9": "a", "metric.other:>0": "",
    })  # fmt: skip


def test_params_match_as_what_they_spell(run, names):
    values = {"int": 1, "float": 1.0, "digit": "1", "small": "1e-3", "word": "Adam", "yes": True, "Yes": "True"}
    values |= {"list": [1], "null": None, "huge": 10**400, "hash": "1234e567", "line": "1\n"}
    for name, value in values.items():
        run(name, params={"x": value})
    run("none")

    check(names, {
        "params.x:1": "int float digit", "params.x:1.0": "int float digit", 'params.x:"1"': "digit",
        "params.x:0.001|Adam": "small word", "params.x:>0.5": "int float digit huge", "params.x:0..0.5": "small",
        "params.x:true": "yes Yes", "params.x:adam": "", "params.x:ad%": "word", "params.x:1234e567": "hash",
        "params.x:~*": "null none", "params.x.0:1": "",
        "declarations.x:~>0": "word yes Yes list null hash line none",
    })  # fmt: skip


def test_a_name_may_hold_any_character(ada, run, names):
    odd = ["a__gt", "0", "é", "a.b", 'q"\\', "it's", "a,b:c|d", "%s", "$[0]", "@", " "]
    run("odd", params=dict.fromkeys(odd, 2), metrics=dict.fromkeys(odd, 2))
    run("nested", params={"a": {"b": 2, "7": {"c.d": "deep"}}})

    for name in odd:
        quoted = '"' + name.replace('"', '""') + '"'
        both = f"params.{quoted},metric.{quoted}"
        wanted = {"query": f"params.{quoted}:2,metric.{quoted}:2", "sort": both, "columns": both}
        found = [(e["name"], e["params"], e["metrics"]) for e in ada.get(ROUTE, wanted).json()["results"]]
        assert found == [("odd", {name: 2}, {name: 2})]
    check(names, {"params.a.b:2": "odd nested", 'params.a.7."c.d":deep': "nested"})


def test_text_tags_and_times_match(run, names):
    def at(time):
        return datetime.fromisoformat(f"2020-01-{time}Z")

    run("Éclair", tags=["x", "y z"], description="50% (a_b)\nmore", created_at=at("01T23:59:59.5"), started_at=None)
    run("clair", tags=["xy"], created_at=at("02T00:00"), commit="abc123", status="failed", reason="oom_killed")
    run("late", created_at=at("02T14:30:20"), priority=3, tracked_at=at("09T00:00"))
    HistoryEntry.objects.update(created_at=at("05T00:00"))

    check(names, {
        "name:clair": "clair", "name:%CLAIR": "Éclair clair", "name:éc%": "Éclair", "name:~clair|late": "Éclair",
        'description:%"% (a_"%': "Éclair", "description:%a.b%": "", "description:*": "Éclair", "commit:abc%": "clair",
        "tags:x": "Éclair", "tags:y z|xy": "Éclair clair", "tags:x,tags:xy": "", "tags:~x": "clair late",
        "tags:X%": "Éclair clair", "tags:~*": "late", "status:~running": "clair", "reason:oom_killed": "clair",
        "priority:>0": "late", "user:ada,project:ada,backend:external,kind:experiment": "Éclair clair late",
        "created_at:2020-01-01": "Éclair", "created_at:>2020-01-01": "clair late",
        "created_at:2020-01-02 14:30": "late",
        "created_at:2020-01-01..2020-01-02": "Éclair clair late", "created_at:<2020-01-02T01:00+01:00": "Éclair",
        "started_at:~>2020-01-01": "Éclair", "updated_at:2020-01-05": "Éclair clair", "updated_at:2020-01-09": "late",
    })  # fmt: skip


def test_groups_builds_and_origins_match(ada, outsider, submit, run, names):
    search = {"n_experiments": 2, "metric": {"name": "loss", "optimization": "minimize"}}
    matrix = {"x": {"values": [1, 2]}}
    grid = submit("echo {{ x }}", kind="group", name="grid", hptuning={"matrix": matrix, "concurrency": 2})
    random = submit("echo {{ x }}", kind="group", name="random", hptuning={"matrix": matrix, "random_search": search})
    SweepOverrides.objects.create(experiment=random, concurrency=5)
    torch, build = submit(workers=1, name="torch"), run("build")
    trial = run("trial", parent=random, origin=torch, params={"x": 1, "y": 2}, metrics={"loss": 3, "acc": 4})
    Dependency.objects.create(experiment=torch, upstream=build, purpose="image")
    Dependency.objects.create(experiment=trial, upstream=build, purpose="outputs")

    check(names, {
        "search_algorithm:grid": "grid", "search_algorithm:random_search": "random", "type:study": "grid random",
        "concurrency:2": "grid", "concurrency:>2": "random", "framework:pytorch": "torch",
        f"build.id:{build.pk}": "torch", "build.name:~build": "grid random build trial", f"origin:{torch.pk}": "trial",
        f"group:{random.pk}": "trial", "group.name:~random": "grid random torch build", "independent:false": "trial",
        f"id:{grid.pk}|{torch.pk}": "grid torch",
    })  # fmt: skip
    page = ada.get("/api/v1/experiments/", {"group": random.pk, "columns": "auto", "sort": "max.acc"}).json()
    assert page["columns"] == ["params.x", "metric.loss", "max.acc"]
    assert [(e["params"], e["metrics"], e["metrics_max"]) for e in page["results"]] == [
        ({"x": 1}, {"loss": 3}, {"acc": 4})
    ]
    assert outsider.get("/api/v1/experiments/", {"group": random.pk}).status_code == 404
    assert table(outsider.get("/api/v1/experiments/csv/")) == []


def test_of_a_related_run_that_the_user_may_not_see_only_the_id_counts(ada, outsider, run, names):
    hidden, own = external.begin(User.objects.get(username="mallory"), "mallory", name="secret"), run("own")
    for name, related in {"hers": hidden, "mine": own}.items():
        Dependency.objects.create(experiment=run(name, origin=related), upstream=related, purpose="image")

    for relation in ("origin", "build"):
        check(names, {
            f"{relation}:{hidden.pk}": "hers", f"{relation}.name:s%": "", f"{relation}.name:*": "mine",
            f"{relation}.status:running": "mine", f"{relation}.name:~secret": "own hers mine",
        })  # fmt: skip
    assert names(sort="-origin.name") == "mine hers own"  # a cursor holds its row's value


@pytest.mark.slow
@pytest.mark.parametrize("walk", [1, 2, ordering.MAX_INDEX_SCAN])
def test_pages_skip_and_double_nothing_and_those_without_a_value_come_last(run, names, monkeypatch, walk):
    monkeypatch.setattr(ordering, "MAX_INDEX_SCAN", walk)
    rows = {"a": (0.1, 10), "B": (NAN, "9"), "c": (0.1, "sgd"), "d": (None, None), "e": (-1, 10), "f": (0.3, "Z")}
    for name, (loss, x) in rows.items():
        run(name, losses=[loss] * (loss is not None), params={"x": x} if x else {})
    expected = {
        "metric.loss": "e a c f B d",
        "-metric.loss": "f c a e d B",
        "-metric.loss,params.x": "f a c e B d",
        "params.x": "B a e f c d",
        "-params.x,-min.loss": "a e B c f d",
        "name": "B a c d e f",
        "finished_at,-id": "f e d c B a",
        "-updated_at": "f e d c B a",
    }

    for limit in (1, 4):
        assert {sort: names(sort=sort, limit=limit) for sort in expected} == expected


def test_a_filter_that_few_match_ends_the_walk_along_a_metric_and_sorts_them_instead(run, names, monkeypatch):
    monkeypatch.setattr(ordering, "MAX_INDEX_SCAN", 3)
    for loss, x in enumerate(["common"] * 5 + ["rare"]):
        run(f"{x}{loss}", losses=[loss], params={"x": x})
    run("unranked", params={"x": "rare"})

    with CaptureQueriesContext(connection) as queries:
        assert names("params.x:rare", "metric.loss") == "rare5 unranked"

    walk, ties, sort = (query["sql"] for query in queries if "summaries0" in query["sql"])
    assert '"last" < 3' in walk
    assert '"last" = 3' in ties
    assert '"last" <' not in sort


def test_a_row_that_arrives_between_pages_moves_no_other(ada, run):
    for name, loss in {"a": 1, "b": 2, "c": 3}.items():
        run(name, losses=[loss])
    first = ada.get(ROUTE, {"sort": "metric.loss", "limit": 2}).json()
    run("better", losses=[0])

    assert [experiment["name"] for experiment in ada.get(first["next"]).json()["results"]] == ["c"]


def test_every_field_filters_and_sorts(submit, run, names):
    run("a", parent=submit("echo {{ x }}", kind="group", name="g", hptuning={"matrix": {"x": {"values": [1]}}}))

    for field in TYPES:
        assert sorted(f"{names(f'{field}:*')} {names(f'{field}:~*')}".split()) == ["a", "g"], field
        if field != "tags" and not field.startswith("build."):
            assert sorted(names(sort=f"-{field}", limit=1).split()) == ["a", "g"], field


def test_the_largest_queries_are_answered(run, names):
    run("a", losses=[1], params={"x": 1}, tags=["t"])

    assert names("metric.loss:<1e308," * 30, sort="min.loss,max.loss,metric.loss,params.x,name") == "a"
    for field in ("params.x", "metric.loss"):
        assert names(f"{field}:" + "|".join(f">{n}" for n in range(500))) == "a"
    assert names(f"priority:~{'9' * 18},id:<{'9' * 18},metric.loss:>5e-324,name:~%{'ß(' * 400}%") == "a"


def test_what_is_wrong_is_refused_with_its_place(ada, run):
    run("a"), run("b")
    refusal = ada.get(ROUTE, {"query": "id:>0, status:runing"})

    assert refusal.status_code == 400
    assert (
        refusal.json()["detail"]
        == "query: at character 15, in `status:runing`: there is no status `runing`; did you mean `running`?"
    )
    for wrong in ({"query": "name:\0"}, {"sort": "id," * 6}, {"columns": "x"}, {"group": 10**30}, {"limit": 10**30}):
        assert {ada.get(route, wrong).status_code for route in (ROUTE, f"{ROUTE}csv/")} == {400}

    cursor = ada.get(ROUTE, {"sort": "name", "limit": 1}).json()["next"].split("cursor=")[1].split("&")[0]
    stamp = json.loads(base64.urlsafe_b64decode(cursor.replace("%3D", "=")))[0]
    for place in ([stamp, "\0", 1], [stamp, "a", 10**30], [stamp, "a", None], [stamp, 1], [0, "a", 1], 7):
        spoilt = base64.urlsafe_b64encode(json.dumps(place).encode()).decode()
        assert ada.get(ROUTE, {"sort": "name", "cursor": spoilt}).status_code == 404


def test_a_list_reads_neither_histories_nor_unwanted_columns_nor_more_for_more_rows(ada, run):
    """Elsewhere, runs with 10,000 points or with 12,000 metrics have made lists slow."""

    def listed():
        with CaptureQueriesContext(connection) as queries:
            response = ada.get(ROUTE, {"query": "metric.loss:<9", "sort": "metric.loss", "columns": "auto,params.lr"})
        return response, [query["sql"] for query in queries]

    wide = {f"m{number}": 1.0 for number in range(12_000)}
    heavy = run("heavy", losses=[1] * 10_001, params={"lr": 0.1, "other": 1})
    Experiment.objects.update(metrics={"loss": 1, **wide})
    Summary.objects.create(experiment=heavy, name="m0", last=1, attempt=1, step=0, time=0)
    listed()  # a token's first use is noted
    response, queries = listed()

    assert [(e["params"], e["metrics"]) for e in response.json()["results"]] == [({"lr": 0.1}, {"loss": 1})]
    assert len(response.content) < 1000
    heavy_parts = ("metrics_series", "metrics_chunk", '."metrics"', '."operation"', '."sources"')
    assert [part for part in heavy_parts if part in " ".join(queries)] == []
    for number in range(5):
        run(f"r{number}", losses=[number])
    assert len(listed()[1]) == len(queries)


def test_chosen_columns_show_what_is_not_finite(ada, run):
    log(run("a", losses=[2, NAN], params={"deep": {"list": [1]}, "text": "1"}), up=float("inf"), other=1)
    columns = "metric.loss,metric.up,metric.no,min.*,params.deep.list,params.text"
    [shown] = ada.get(ROUTE, {"columns": columns}).json()["results"]

    assert shown["metrics"] == {"loss": "NaN", "up": "Infinity"}
    assert (shown["metrics_min"], shown["params"]) == ({"loss": 2, "other": 1}, {"deep.list": [1], "text": "1"})


def test_in_csv_text_stays_text_and_numbers_stay_numbers(ada, run, monkeypatch):
    monkeypatch.setattr("polyaxon.server.experiments.lists.spreadsheet.MAX_ROWS_AT_ONCE", 1)
    formulas = {"a": "=1+1", "b": "+1", "c": "-1+1", "d": "@SUM(A1)", "e": "\t1", "f": " =1"}
    kept = {"g": 'say "hi",\r\n=1', "h": "-0.5", "i": -3, "j": "é;=1"}
    run("=name", params=formulas | kept, losses=[-0.25])
    run("other", params={"k": [1, "x"]}, losses=[-1])
    response = ada.get(f"{ROUTE}csv/", {"sort": "-metric.loss"})
    first, second = table(response)

    assert response.is_async is True
    assert response["Content-Disposition"] == 'attachment; filename="ada.csv"'
    assert {name: first[f"params.{name}"] for name in formulas} == {name: f"'{x}" for name, x in formulas.items()}
    assert {name: first[f"params.{name}"] for name in kept} == {name: str(x) for name, x in kept.items()}
    assert (first["name"], first["metric.loss"], first["params.k"]) == ("'=name", "-0.25", "")
    assert second["params.k"] == '[1, "x"]'
    [only] = table(ada.get("/api/v1/experiments/csv/", {"columns": "min.loss", "limit": 1}))
    assert only["name"] == "other"
    assert list(only)[-2:] == ["duration", "min.loss"]
    assert only["min.loss"] == "-1.0"
