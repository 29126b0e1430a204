"""Runs in groups, through the API and on the pages. `--postgres` holds PostgreSQL to the same answers."""

import random
import statistics
from uuid import uuid4

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from polyaxon.server.accounts.models import User
from polyaxon.server.experiments import external
from polyaxon.server.experiments.models import Experiment
from polyaxon.server.integrations.mlflow.models import FirstRun
from polyaxon.server.metrics.grouping import reading
from tests.server.experiments.lists.test_queries import table
from tests.server.tracked import report

pytestmark = pytest.mark.sql

ROUTE = "/api/v1/projects/ada/experiments/grouped/"
NAN = float("nan")


@pytest.fixture
def grouped(ada):
    def ask(group_by, **more):
        response = ada.get(ROUTE, {"group_by": group_by, **more})
        assert response.status_code == 200, response.json()
        return response.json()

    return ask


@pytest.fixture
def browse(client, ada):
    client.force_login(User.objects.get(username="ada"))
    return client.get


def members(page):
    return [(group["params"], group["ids"]) for group in page["results"]]


def means(page):
    return [group["figures"]["metric.loss"]["mean"] for group in page["results"]]


def test_a_run_that_failed_before_logging_a_param_stays_with_its_seeds(run, grouped):
    done, failed = run({"lr": 1, "seed": 0, "optim": "adam"}, 1), run({"lr": 1, "seed": 1}, status="failed")
    other = run({"lr": 2, "seed": 0, "optim": "adam"}, 2)
    assert members(grouped("~seed")) == [({"lr": 1}, [done, failed]), ({"lr": 2}, [other])]

    plain = run({"lr": 2, "seed": 1}, 3)
    assert ({"lr": 2}, [plain]) in members(grouped("~seed"))


@pytest.mark.parametrize("is_dense", [False, True])
def test_a_trial_and_the_mlflow_run_that_it_copies_count_once(run, grouped, monkeypatch, is_dense):
    monkeypatch.setattr(reading, "MIN_RANGE", 0 if is_dense else 1000)
    trial, first, second = (run({"lr": 1}, loss) for loss in (1, 1, 4))
    Experiment.objects.filter(pk=trial).update(parent=run({}, status="failed"), relation="trial")
    FirstRun.objects.create(
        run_id=uuid4(), experiment_id=trial, child_id=first, attempt=1, is_named=False, started_at=timezone.now()
    )

    assert members(grouped("lr", query="params.lr:1")) == [({"lr": 1}, [trial, second])]
    assert members(grouped("lr", query=f"id:{first}|{second}")) == [({"lr": 1}, [first, second])]


def test_rows_that_are_read_with_nearly_all_runs_do_not_show(run, grouped, monkeypatch):
    monkeypatch.setattr(reading, "MIN_RANGE", 0)
    monkeypatch.setattr(reading, "NEARLY_ALL", 0)
    _, one, two, _ = (run({"lr": lr, "seed": 0, f"only{lr}": 1} if lr % 3 else {"lr": lr}, lr) for lr in range(4))

    page = grouped("~seed", query=f"id:{one}|{two}")

    assert members(page) == [({"lr": 1, "only1": 1}, [one]), ({"lr": 2, "only2": 1}, [two])]
    assert means(page) == [1, 2]


def test_runs_that_differ_in_very_many_params_stay_apart_and_in_order(run, grouped):
    ids = [run({f"p{n:02}": int(n >= first) for n in range(70)}, 1) for first in (0, 1, 2, 70)]

    assert [group["ids"] for group in grouped("~seed")["results"]] == [[pk] for pk in reversed(ids)]


@pytest.mark.parametrize("is_dense", [False, True])
def test_figures_are_those_of_the_statistics_module(run, grouped, outsider, monkeypatch, is_dense):
    monkeypatch.setattr(reading, "MIN_RANGE", 0 if is_dense else 1000)
    draw, losses = random.Random(1), {}
    for seed in range(4):
        for lr in (0.1, 0.02, 3):
            losses.setdefault(lr, []).append(loss := 1e9 + draw.gauss(lr, 1))
            run({"lr": lr, "seed": seed, "same": 1}, loss)
        theirs = external.begin(User.objects.get(username="mallory"), "mallory")
        report(theirs, {"params": {"lr": 0.1, "secret": seed}}, {"metrics": {"loss": 5, "hidden": 1}})

    for page in (grouped("lr"), grouped("params.lr"), grouped("~seed")):
        assert (page["params"], page["columns"], page["notes"]) == (["lr"], ["metric.loss"], [])
        assert [(group["params"], group["figures"]["metric.loss"]) for group in page["results"]] == [
            (
                {"lr": lr},
                {
                    "n": 4,
                    "mean": pytest.approx(statistics.mean(losses[lr]), abs=1e-6),
                    "std": pytest.approx(statistics.stdev(losses[lr])),
                    "min": min(losses[lr]),
                    "max": max(losses[lr]),
                },
            )
            for lr in (0.02, 0.1, 3)
        ]
    assert "secret" not in grouped("secre")["notes"][0]


def test_only_finite_values_of_runs_that_succeeded_count_and_the_rest_is_told(run, grouped):
    for loss, status in [(1, "succeeded"), (3, "succeeded"), (NAN, "succeeded"), (None, "succeeded")]:
        run({"lr": 1}, loss, status)
    run({"lr": 1}, 100, "failed")
    run({"lr": 1}, 16, "running")
    run({"lr": 2}, 7)
    run({"lr": 3}, 7, "stopped")

    some, one, none = grouped("lr")["results"]

    assert (some["runs"], some["counted"], some["statuses"]) == (6, 4, {"running": 1, "succeeded": 4, "failed": 1})
    assert some["figures"]["metric.loss"] == {"n": 2, "mean": 2, "std": pytest.approx(2**0.5), "min": 1, "max": 3}
    assert one["figures"]["metric.loss"] == {"n": 1, "mean": 7, "std": None, "min": 7, "max": 7}
    assert none["figures"]["metric.loss"] == {"n": 0, "mean": None, "std": None, "min": None, "max": None}
    assert means(grouped("lr", counted="all")) == [30, 7, 7]


def test_huge_and_equal_values_keep_their_figures(run, grouped):
    for lr, loss in [(1, 1.5e308), (1, 0.5e308), (2, 0.1), (2, 0.1), (2, 0.1)]:
        run({"lr": lr}, loss)

    huge, equal = (group["figures"]["metric.loss"] for group in grouped("lr")["results"])

    assert (huge["mean"], huge["std"]) == (1e308, pytest.approx(0.5**0.5 * 1e308))
    assert (equal["mean"], equal["std"]) == (0.1, 0)


def test_spellings_of_a_value_are_one_group_and_different_values_are_not(run, grouped):
    long = "x" * 300
    alike = [[0.001, "1e-3", "0.001"], [1, 1.0, "1"], ["1.1"], [2**60], [2**60 + 1], [""], ["1.10"], [None, "None"]]
    alike += [[True, "true"], [[1, 2], "[1, 2]"], [f"{long}a"] * 2, [f"{long}b"]]
    expected = [({"v": values[0]}, [run({"v": value}) for value in values]) for values in alike]

    assert members(grouped("v")) == expected


def test_runs_that_lack_the_param_are_a_group_that_comes_last(run, grouped):
    lacking, low, high = [run({}), run({"other": 1})], run({"lr": 1}), run({"lr": 2})

    assert members(grouped("lr")) == [({"lr": 1}, [low]), ({"lr": 2}, [high]), ({}, lacking)]
    assert members(grouped("lr", sort="-params.lr")) == [({"lr": 2}, [high]), ({"lr": 1}, [low]), ({}, lacking)]


def test_nested_params_group_by_their_dotted_names_and_a_map_stands_for_its_members(run, grouped):
    a = run({"optim": {"lr": 1, "wd": 0, "deep": {"er": {"x": 1}}}, "rng": {"seed": 1}})
    b = run({"optim.lr": 1, "optim.wd": 0, "optim.deep.er.x": 1, "rng": {"seed": 2}})
    c = run({"optim": {"lr": 1, "wd": 5, "deep": {"er": {"x": 1}}}, "rng": {"seed": 1}})

    assert members(grouped("optim.lr")) == [({"optim.lr": 1}, [a, b, c])]
    assert members(grouped("~rng")) == members(grouped("~rng.seed")) == members(grouped("optim.wd"))
    assert members(grouped("optim.wd")) == [({"optim.wd": 0}, [a, b]), ({"optim.wd": 5}, [c])]
    assert grouped("optim")["params"] == ["optim.deep.er.x", "optim.lr", "optim.wd"]
    assert [ids for _, ids in members(grouped("optim"))] == [[a, b], [c]]


def test_it_says_why_the_groups_may_not_be_those_meant(run, grouped):
    for seed in range(3):
        run({"seed": seed, "out dir": f"run-{seed}"})

    assert grouped("sead")["notes"] == ["None of these runs has the param sead; did you mean seed?"]
    assert grouped("~seed")["notes"] == [
        'Each run has its own out dir, so it is alone in its group; try ~seed,~"out dir".'
    ]
    assert grouped('~seed,~"out dir"')["count"] == 1


def test_a_notes_advice_holds_for_a_map_that_is_named_params(run, grouped):
    for seed in range(3):
        run({"seed": seed, "params": {"seed": seed}}, 1)

    advice = grouped("~seed")["notes"][0].partition("; try ")[2].removesuffix(".")

    assert grouped(advice)["count"] == 1


def test_groups_are_filtered_sorted_by_means_and_paged(run, grouped, ada):
    for lr, losses in {1: [{0: 0, 1: 9}, 5], 2: [6, 6], 3: [None], 4: [1, 2]}.items():
        last = [run({"lr": lr}, loss) for loss in losses]

    first = grouped("lr", sort="-metric.loss", limit=3)

    assert (means(first), first["count"], means(ada.get(first["next"]).json())) == ([7, 6, 1.5], 4, [None])
    assert means(grouped("lr", sort="min.loss")) == [1.5, 7, 6, None]
    assert means(grouped("lr", query="metric.loss:>5")) == [9, 6]
    assert members(grouped("lr", like=last[1])) == [({"lr": 4}, last)]
    assert grouped("~seed", query="name:none")["results"] == grouped("lr", like=10**9)["results"] == []


def test_the_usual_columns_are_four_metrics_with_results_first(run, grouped):
    run({"lr": 1}, a=1, b=1, c=1, d=1, val_loss=1)

    assert grouped("lr", columns="auto")["columns"] == ["metric.val_loss", "metric.a", "metric.b", "metric.c"]


def test_the_queries_do_not_grow_with_the_groups(run, grouped):
    def queries():
        with CaptureQueriesContext(connection) as found:
            grouped("~seed")
        return len(found)

    run({"lr": 0, "seed": 0}, 1)
    run({"lr": 1, "seed": 0}, 1)
    grouped("lr")
    few = queries()
    for lr in range(2, 8):
        run({"lr": lr, "seed": 0}, 1)

    assert queries() == few


def test_the_csv_has_each_figure_and_no_formula(run, ada):
    for loss in (1, 2, 3):
        run({"model": "=cmd()"}, loss)

    assert table(ada.get(f"{ROUTE}csv/", {"group_by": "model"})) == [
        {"params.model": "'=cmd()", "runs": "3", "counted": "3"}
        | {
            f"metric.loss.{k}": v
            for k, v in {"mean": "2.0", "std": "1.0", "min": "1.0", "max": "3.0", "n": "3"}.items()
        }
    ]


@pytest.mark.parametrize(
    ("asked", "says"),
    [
        ({}, "Name the params"),
        ({"group_by": "lr,~seed"}, "either the params to group by, or ~"),
        ({"group_by": "~"}, "a name is missing"),
        ({"group_by": '"lr'}, "never closed"),
        ({"group_by": "lr", "sort": "name"}, "Groups have no name"),
        ({"group_by": "lr", "sort": "params.wd"}, "not grouped by wd"),
    ],
)
def test_a_bad_request_names_its_fault(run, ada, asked, says):
    run({"lr": 1, "wd": 1})

    response = ada.get(ROUTE, asked)

    assert response.status_code == 400
    assert says in response.json()["detail"]


def test_a_row_of_each_page_leads_to_its_runs(run, browse):
    ids = [
        run({"v": value}, 1, status) for value, status in [("1.1", "succeeded"), (1.1, "failed"), ("1.10", "succeeded")]
    ]

    for path, more in (("/projects/ada/", {}), ("/compare/", {"ids": ",".join(map(str, ids))})):
        page = browse(path, {"group_by": "v", **more})
        listed = [browse(row["link"]).context["rows"] for row in page.context["grouped"]["rows"]]

        assert [sorted(one.pk for one, _ in rows) for rows in listed] == [ids[:2], ids[2:]]
        assert "n=1 of 2" in page.text
        assert page.context["curves"]["legend"][0] == {
            "key": str(ids[0]),
            "label": "v=1.1 (1 of 2 runs)",
            "runs": ids[:1],
        }


def test_the_runs_of_a_group_can_be_filtered_further(run, browse):
    first, failed, _ = run({"lr": 1}), run({"lr": 1}, status="failed"), run({"lr": 2}, status="failed")

    rows = browse("/projects/ada/", {"group_by": "lr", "like": first, "query": "status:failed"}).context["rows"]

    assert [one.pk for one, _ in rows] == [failed]


def test_a_page_shows_a_bad_grouping_beside_its_runs(run, browse):
    run({"lr": 1})

    page = browse("/projects/ada/", {"group_by": "lr,~seed"})

    assert "either the params to group by" in page.text
    assert len(page.context["rows"]) == 1
