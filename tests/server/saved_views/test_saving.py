"""Saved views in the API and on the pages. tests/server/api/test_routes.py has each role on each route."""

from urllib.parse import quote

import pytest
from django.test import Client

from polyaxon.server.accounts.models import User
from polyaxon.server.experiments.models import Experiment
from polyaxon.server.saved_views import actions
from polyaxon.server.saved_views.models import SavedView
from tests.server.conftest import signed_in
from tests.server.tracked import log

pytestmark = pytest.mark.usefixtures("database")

VIEWS = "/api/v1/projects/ada/views/"
BEST = {"query": "params.lr:<3", "sort": "min.loss", "columns": "params.lr, min.loss"}


@pytest.fixture
def runs(submit):
    made = [submit(params={"lr": lr}) for lr in (1, 2, 3)]
    for run, loss in zip(made, (0.5, 0.25, 0.125), strict=True):
        log(run, loss=loss)
    return [run.pk for run in made]


def save(client, name="best", **settings):
    return client.post(VIEWS, {"name": name, **settings}, "json")


def join(ada, username, role):
    client = signed_in(username)
    assert ada.put(f"/api/v1/projects/ada/members/{username}/", {"role": role}, "json").status_code == 200
    return client


def page(path, username="ada"):
    client = Client()
    client.force_login(User.objects.get(username=username))
    return client.get(path)


def listed(client, view):
    return [row["id"] for row in client.get("/api/v1/projects/ada/experiments/", view["filters"]).json()["results"]]


@pytest.mark.sql
@pytest.mark.parametrize("name", ["best", "50% & <b>more? #1", "лучшие", "a.b"])
def test_a_view_gives_the_same_rows_in_the_api_and_on_its_page(ada, runs, name):
    assert save(ada, name, **BEST).status_code == 201

    view = ada.get(f"{VIEWS}{quote(name)}/").json()

    shown = page(view["path"])
    assert (view["name"], view["user"], view["settings"]) == (name, "ada", BEST | {"tab": "all"})
    assert listed(ada, view) == [run.pk for run, *_ in shown.context["rows"]] == [runs[1], runs[0]]
    assert [str(heading.field) for heading in shown.context["columns"]] == ["params.lr", "min.loss"]
    assert shown.context["views"]["current"].view.name == name
    assert "<b>more" not in shown.text
    assert ada.delete(f"/api/v1/{shown.context['views']['current'].route}").status_code == 204
    assert ada.get(VIEWS).json()["results"] == []


def test_a_tab_and_a_group_narrow_both_alike(ada, runs):
    group, trial, archived = runs
    Experiment.objects.filter(pk=trial).update(parent=group)
    Experiment.objects.filter(pk=archived).update(archived=True)
    cases = [
        ({}, [trial, group]),
        ({"tab": ""}, [group]),
        ({"tab": "archived"}, [archived]),
        ({"group": group}, [trial]),
    ]

    for settings, expected in cases:
        view = ada.put(f"{VIEWS}one/", settings, "json").json()
        assert listed(ada, view) == [run.pk for run, *_ in page(view["path"]).context["rows"]] == expected


def test_a_grouping_is_kept_with_its_charts_and_the_order_that_groups_can_have(ada, runs):
    sort = "created_at, params.seed, metric.loss"
    view = save(ada, group_by="lr", counted="all", sort=sort, charts={"x": "metric.epoch"}).json()

    shown = page(view["path"])
    assert [row["cells"] for row in shown.context["grouped"]["rows"]] == [["3"], ["2"], ["1"]]
    assert (shown.wsgi_request.GET["x"], view["filters"]) == ("metric.epoch", {"sort": "metric.loss"})


def test_no_columns_is_not_the_same_as_automatic_ones(ada, runs):
    assert page(save(ada, "none", columns="").json()["path"]).context["columns"] == []
    assert len(page(save(ada, "automatic").json()["path"]).context["columns"]) == 2


def test_a_comparison_keeps_its_runs_and_its_charts(ada, runs):
    settings = {"ids": f"{runs[2]},{runs[0]}", "x": "metric.a&b", "smoothing": "0.5"}

    view = save(ada, comparison=settings).json()

    shown = page(view["path"])
    assert (shown.context["ids"], listed(ada, view)) == ([runs[2], runs[0]], [runs[2], runs[0]])
    assert shown.wsgi_request.GET.dict() == settings | {"saved": "best"}


@pytest.mark.sql
def test_a_name_that_is_taken_is_replaced_only_on_purpose_and_stays_its_authors(ada, runs):
    bob, carol = join(ada, "bob", "member"), join(ada, "carol", "member")
    save(bob, sort="id")

    assert save(bob, sort="-id").status_code == 409
    refused = carol.put(f"{VIEWS}best/", {"sort": "-id"}, "json")
    assert "Replacing a view of bob needs the role admin" in refused.json()["detail"]
    assert SavedView.objects.get().settings["sort"] == "id"
    replaced = ada.put(f"{VIEWS}best/", {"query": "id:1"}, "json").json()
    assert (replaced["user"], replaced["settings"]) == ("bob", {"query": "id:1", "tab": "all"})


def test_the_menu_offers_what_the_role_allows(ada, runs):
    save(join(ada, "bob", "member"), "his")
    save(ada, "hers")
    join(ada, "carol", "viewer")

    texts = {username: page("/projects/ada/", username).text for username in ("ada", "bob", "carol")}

    assert {name: (text.count("DELETE projects/ada/views/"), "Save as" in text) for name, text in texts.items()} == {
        "ada": (2, True),
        "bob": (1, True),
        "carol": (0, False),
    }
    assert "saved=hers" in texts["carol"]


@pytest.mark.parametrize(
    ("given", "words"),
    [
        (
            {"query": "staus:x"},
            "query: at character 1, in `staus:x`: there is no field `staus`; did you mean `status`?",
        ),
        ({"sort": "tags"}, "has no order"),
        ({"columns": "name"}, "only params and metrics"),
        ({"group_by": "lr, ~seed"}, "write either the params to group by"),
        ({"charts": {"query": "id:1"}}, "There is no setting 'query'"),
        ({"group": 999}, "There is no group 999"),
        ({"order": "id"}, "This key is not known"),
        ({"name": "val/loss"}, "with no '/'"),
        ({"name": ".."}, "not only dots"),
        ({"name": "a\nb"}, "1 to 100 characters"),
        ({"name": "n" * 101}, "1 to 100 characters"),
        ({"comparison": {"ids": "1, x"}}, "Give `ids`"),
        ({"comparison": {"ids": "1"}, "sort": "id"}, "either a list or a comparison"),
    ],
)
def test_a_view_that_could_not_be_opened_is_refused_with_the_cause(ada, submit, given, words):
    submit()

    answer = save(ada, **given)

    assert (answer.status_code, SavedView.objects.count()) == (400, 0)
    assert words in answer.json()["detail"]


def test_a_misspelt_name_gets_the_nearest_and_a_project_has_a_limit(ada, submit, monkeypatch):
    submit()
    monkeypatch.setattr(actions, "MAX_VIEWS", 1)
    save(ada)

    assert ada.get(f"{VIEWS}bets/").json()["detail"] == "The project ada has no view 'bets'; did you mean 'best'?"
    assert "which is the limit" in save(ada, "other").json()["detail"]
    assert ada.put(f"{VIEWS}best/", {}, "json").status_code == 200


@pytest.mark.sql
def test_a_view_outlives_its_author_and_goes_with_its_project(ada):
    ada.post("/api/v1/projects/", {"name": "ada"}, "json")
    save(join(ada, "bob", "member"))

    User.objects.get(username="bob").delete()

    assert ada.get(f"{VIEWS}best/").json()["user"] is None
    assert ada.delete("/api/v1/projects/ada/").status_code == 204
    assert not SavedView.objects.exists()
