"""Charts, the comparison and a group's overview, as the server renders them."""

import json
import math
import re

import pytest
from django.db import connection
from django.test import Client
from django.test.utils import CaptureQueriesContext

from polyaxon.server.accounts.models import User
from polyaxon.server.experiments.models import Experiment
from polyaxon.server.experiments.submission import reruns
from polyaxon.server.projects.models import Membership, Role
from polyaxon.server.sweeps.trial_params import flat
from polyaxon.server.web.views import compare
from polyaxon.server.web.views.experiment import group as group_page
from tests.server.controllers.test_sweep import BY_LOSS, LOSS, Group
from tests.server.tracked import log, report
from tests.support import nni
from tests.support.platform import polyaxonfile

pytestmark = pytest.mark.usefixtures("database")

MARKUP = "</script><img src=x>"


@pytest.fixture
def page(ada):
    def get(path, user="ada", **given):
        client.force_login(User.objects.get(username=user))
        return client.get(path, given)

    client = Client()
    return get


@pytest.fixture
def compared(page):
    return lambda *runs: page("/compare/", ids=",".join(str(getattr(run, "pk", run)) for run in runs))


@pytest.fixture
def sweep(submit, ada, page):
    def start(values=range(4), **hptuning):
        hptuning = {"matrix": {"x": {"values": list(values)}}, **hptuning}
        group = Group(submit("true", kind="group", hptuning=hptuning), ada)
        group.page = lambda tab="", **given: page(f"/experiments/{group.row.pk}/{tab}", **given)
        return group

    return start


def leaders(response):
    return [(leader["rank"], leader["cells"][0], leader["value"]) for leader in response.context["leaders"]]


def differences(response):
    return {row.name: row.cells for part in response.context["sections"] for row in part.rows if row.differs}


def queries(get):
    with CaptureQueriesContext(connection) as captured:
        assert get().status_code == 200
    return len(captured)


def test_charts_have_a_line_for_each_replica_that_logs_and_are_live_until_the_end(submit, page):
    run = submit(workers=2)
    assert "No metrics yet" in page(f"/experiments/{run.pk}/charts/").text
    log(run, job="worker-1", loss=2)
    log(run, loss=1, accuracy=0.5)
    shown = page(f"/experiments/{run.pk}/charts/")

    assert [entry["label"] for entry in shown.context["curves"]["legend"]] == ["master-0", "worker-1"]
    assert shown.context["curves"]["metrics"] == {"accuracy": {run.pk: 1}, "loss": {run.pk: 2}}
    assert 'data-live="on"' in shown.text
    Experiment.objects.update(status="succeeded")
    assert 'data-live="on"' not in page(f"/experiments/{run.pk}/charts/").text


def test_a_resumed_run_has_the_charts_of_its_origin_but_not_the_other_way(submit, page, compared):
    log(origin := submit(), early=1, loss=1)
    Experiment.objects.update(status="stopped")
    log(resumed := reruns.resume(origin, origin.user), loss=0.5)

    assert page(f"/experiments/{resumed.pk}/charts/").context["curves"]["metrics"]["early"] == {resumed.pk: 1}
    assert compared(origin, resumed).context["curves"]["metrics"]["loss"] == {origin.pk: 1, resumed.pk: 2}


def test_a_comparison_tells_what_differs_even_below_its_rounding(submit, compared):
    first = submit("train", params={"lr": 0.1, "seed": 1, "net": {"depth": 2, "width": 8}})
    second = submit(
        "train -v",
        params={"lr": 0.1000001, "seed": 1.0, "net": {"depth": 3, "width": 8}},
        environment={"resources": {"memory": {"requests": 2048}}},
    )
    log(first, loss=0.123456789, gap=math.nan)
    log(second, loss=math.inf, gap=math.nan)

    assert differences(compared(first, second)) == {
        "lr": ["0.1", "0.1000001"],
        "net.depth": ["2", "3"],
        "loss": ["0.12346", "Infinity"],
        "memory requests": ["\N{EN DASH}", "2 GiB"],
        "command": ["train", "train -v"],
    }


def test_a_run_that_one_may_not_see_is_compared_as_one_that_does_not_exist(submit, outsider, compared):
    content = polyaxonfile("true", name="secret")
    theirs = outsider.post("/api/v1/projects/mallory/experiments/", {"content": content}, "json").json()["id"]
    shown = compared(mine := submit(), theirs, 999_999)

    assert shown.context["runs"] == [mine]
    assert f"There is no experiment {theirs}, 999999." in shown.text
    assert "secret" not in shown.text + compared().text


def test_a_comparison_says_which_ids_it_leaves_out(submit, compared, monkeypatch):
    monkeypatch.setattr(compare, "MAX_RUNS", 2)
    first, second, third = submit(), submit(), submit()
    shown = compared(f"#{second.pk}", second, "seven", "9" * 30, first, third)

    assert shown.context["runs"] == [second, first]
    assert f"unlike “seven, {'9' * 30}”" in shown.text
    assert "At most 2 runs can be compared, which leaves out the last 1." in shown.text
    assert "Nothing to compare yet" in compared().text


def test_the_leaderboard_ranks_neither_a_failure_nor_nan(sweep):
    group = sweep(range(5), **BY_LOSS)
    group.end(loss=0.5)
    group.end(status="failed", loss=0)
    group.end(loss=math.nan)
    group.end(loss=0.25)
    shown = group.page()

    assert leaders(shown) == [(1, 3, 0.25), (2, 0, 0.5), (None, 4, None), (None, 2, "NaN"), (None, 1, 0)]
    assert shown.context["plots"]["records"] == [group.row.children.get(params__x=x).pk for x in (0, 3)]
    assert shown.context["counts"] == [("succeeded", 3), ("failed", 1), ("created", 1)]
    assert shown.text.index("1 trial failed.") < shown.text.index("KeyError") < shown.text.index("Leaderboard")
    assert "1 trial ended with no finite loss" in shown.text
    json.dumps(shown.context["plots"], allow_nan=False)


def test_without_an_objective_the_reader_picks_the_metric(sweep):
    group = sweep(range(2))
    assert "once they log a metric" in group.page().text
    group.end(accuracy=0.9, val_loss=0.4)
    group.end(accuracy=0.8, val_loss=0.3)

    assert leaders(group.page())[0] == leaders(group.page(metric="gone", goal="up"))[0] == (1, 1, 0.3)
    assert leaders(group.page(metric="accuracy"))[0] == (1, 0, 0.9)
    assert leaders(group.page(metric="accuracy", goal="minimize"))[0] == (1, 1, 0.8)
    assert [trial["other"] for trial in group.page(y="accuracy").context["plots"]["trials"]] == [0.9, 0.8]
    legend = group.page("charts/").context["curves"]["legend"]
    assert [entry["label"].split()[1] for entry in legend] == ["x=1", "x=0"]


def test_a_caliban_group_shows_the_arguments_that_vary(ada, page):
    content = json.dumps({"caliban": 1, "command": ["train"], "experiment_config": "c.json"})
    files = {"c.json": json.dumps({"lr": [0.1, 0.2], "epochs": 3})}
    made = ada.post("/api/v1/projects/ada/experiments/", {"content": content, "files": files}, "json").json()
    Group(Experiment.objects.get(pk=made["id"]), ada)
    shown = page(f"/experiments/{made['id']}/").context

    assert shown["columns"] == ["lr"]
    assert [trial["params"] for trial in shown["plots"]["trials"]] == [[0.1], [0.2]]


def test_nested_params_are_columns_and_a_choice_is_its_option():
    point = {"optimizer": {"_name": "sgd", "momentum": 0.9}, "layers": [8, 8], "extra": {}}
    assert flat(point) == {"optimizer": "sgd", "optimizer.momentum": 0.9, "layers": [8, 8], "extra": {}}


def test_a_group_with_no_trial_yet_says_so_and_knows_its_log_axes(submit, ada, page):
    search = {"n_experiments": 10**9, "metric": LOSS}
    matrix = {"lr": {"loguniform": "-5:-1"}, "dropout": {"uniform": "0:1"}}
    group = submit(kind="group", hptuning={"random_search": search, "matrix": matrix})
    text = page(f"/experiments/{group.pk}/").text
    assert "No trials yet" in text
    assert "with no limit" in text
    assert "No metrics yet" in page(f"/experiments/{group.pk}/charts/").text

    Group(group, ada)
    axes = page(f"/experiments/{group.pk}/").context["plots"]["params"]
    assert axes == [{"name": "lr", "log": True}, {"name": "dropout", "log": False}]


def test_of_many_trials_the_plots_keep_the_best_and_each_record(sweep, monkeypatch):
    monkeypatch.setattr(group_page, "BEST_PLOTTED", 1)
    monkeypatch.setattr(group_page, "OTHERS_PLOTTED", 1)
    group = sweep([9, 7, 8, 1, 2, 3], **BY_LOSS)
    group.play(lambda params: params["x"], 1)
    shown = group.page()

    assert [trial["value"] for trial in shown.context["plots"]["trials"]] == [9, 7, 1, 2]
    assert "The plots show 4 of 6 trials" in shown.text


def test_members_steer_a_group_or_resume_it_and_viewers_only_look(sweep, outsider):
    group = sweep(range(2), random_search={"n_experiments": 1})
    assert f'data-call="PATCH experiments/{group.row.pk}/">\n      <label class="field">Conc' in group.page().text
    group.end(loss=1)
    assert re.search(f'budget" [^>]*data-call="POST experiments/{group.row.pk}/resume/"', group.page().text)

    assert [group.page(tab, user="mallory").status_code for tab in ("", "charts/")] == [404, 404]
    Membership.objects.create(project=group.row.project, user=User.objects.get(username="mallory"), role=Role.VIEWER)
    text = group.page(user="mallory").text
    assert "Leaderboard" in text
    assert "Concurrency and budget" not in text


def test_a_search_that_has_tried_everything_offers_no_larger_budget(sweep):
    group = sweep(range(1))
    assert "Concurrency and budget" in group.page().text
    group.end(loss=1)
    assert "Concurrency and budget" not in group.page().text


def test_an_nni_search_asks_for_results_in_the_words_of_nni(ada, page):
    answer = ada.post("/api/v1/projects/ada/experiments/", {"content": json.dumps(nni.local_config())}, "json")
    group = Group(Experiment.objects.get(pk=answer.json()["id"]), ada)

    text = page(f"/experiments/{group.row.pk}/").text
    assert "nni.report_final_result(" in text
    assert "Concurrency and budget" in text


def test_markup_stays_text(sweep, compared):
    group = sweep([MARKUP, {MARKUP: 1}], concurrency=2)
    for trial in (trials := group.live):
        report(trial, {"metrics": {MARKUP: 1}})
    Experiment.objects.update(name=MARKUP, description=MARKUP, message=MARKUP, status="failed", reason="error")

    for shown in (group.page(), group.page("charts/"), compared(*trials, MARKUP)):
        assert "<img src=x>" not in shown.text
        assert "&lt;img src=x&gt;" in shown.text


def test_queries_do_not_grow_with_trials(sweep, compared):
    counts = []
    for size in (2, 7):
        group = sweep(range(size), **BY_LOSS)
        group.play(lambda params: params["x"], 1)
        trials = list(group.row.children.all())
        pages = (group.page, lambda g=group: g.page("charts/"), lambda t=trials: compared(*t))
        group.page()  # the first sign-in costs more
        counts.append([queries(get) for get in pages])

    assert counts[0] == counts[1]
