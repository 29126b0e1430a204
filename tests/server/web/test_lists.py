import pytest
from django.test import Client

from polyaxon.server.accounts.models import User
from polyaxon.server.experiments.models import Experiment
from polyaxon.server.projects.models import Membership, Role
from polyaxon.server.web.views import experiments
from tests.server.experiments.lists.test_queries import table
from tests.server.tracked import log

pytestmark = [pytest.mark.usefixtures("database"), pytest.mark.sql]


@pytest.fixture
def page(ada):
    client = Client()
    client.force_login(User.objects.get(username="ada"))
    return lambda path="/projects/ada/", **given: client.get(path, given)


def ids(response):
    return [run.pk for run, *_ in response.context["rows"]]


def columns(response):
    return [str(heading.field) for heading in response.context["columns"]]


def test_the_projects_say_what_runs_and_waits_in_them(submit, page):
    for status in ("running", "starting", "queued", "failed", "stopped"):
        Experiment.objects.filter(pk=submit().pk).update(status=status)

    ((project, counts, _),) = page("/").context["rows"]
    assert project.name == "ada"
    assert counts == {"running": 2, "queued": 1, "failed": 1, "other": 1, "all": 5}
    assert "No project matches" in page("/", search="mnist").text


def test_a_project_is_not_idle_while_its_archived_runs_go_on(submit, page):
    for status in ("running", "queued", "failed"):
        Experiment.objects.filter(pk=submit().pk).update(status=status, archived=True)

    assert page("/").context["rows"][0][1] == {"running": 1, "queued": 1, "all": 2}
    assert ">idle<" not in page("/").text
    assert "All experiments are archived" in page().text


def test_a_large_metric_keeps_its_whole_part(submit, page):
    log(submit(), tokens=100001.0)

    assert ">100001<" in page().text


def test_a_list_is_filtered_and_sorted_and_shows_the_columns_that_this_names(submit, page):
    runs = [submit(params={"lr": lr}) for lr in (0.1, 0.2, 0.3)]
    for run, loss in zip(runs, (0.5, 0.1, 0.2), strict=True):
        log(run, loss=loss)
    shown = page(query="params.lr:<0.25", sort="min.loss")

    assert ids(shown) == [runs[1].pk, runs[0].pk]
    assert columns(shown) == ["params.lr", "metric.loss", "min.loss"]
    assert shown.context["rows"][0][1] == [0.2, 0.1, 0.1]
    assert shown.context["columns"][2][1:] == ("ascending", "-min.loss")


def test_params_that_differ_are_shown_before_those_that_do_not(submit, page):
    for seed in (1, 2):
        submit(params=dict.fromkeys("abcde", 1) | {"seed": seed})

    assert columns(page()) == ["params.a", "params.b", "params.c", "params.seed"]
    assert columns(page(columns="")) == []
    assert len(columns(page(columns="params.*"))) == 6


def test_results_are_shown_before_the_rest_of_what_a_trainer_logs(submit, page):
    log(submit(), epoch=1, grad_norm=1, learning_rate=1, lr=1, loss=1, val_f1=1)

    assert columns(page()) == ["metric.epoch", "metric.grad_norm", "metric.loss", "metric.val_f1"]


@pytest.mark.parametrize("name", ["val/top-1", 'a, "b": c.d', "*", " auto"])
def test_any_metric_can_be_chosen_and_sorted_by_through_the_pages_own_links(submit, page, name):
    log(submit(), **{name: 2.0})
    (_, _, written), *_ = page().context["column_menu"]["shown"]
    shown = page(columns=written, sort=page().context["columns"][0].next_sort)

    assert (shown.context["rows"][0][1], shown.context["columns"][0].order) == ([2.0], "ascending")


def test_a_nested_param_is_shown_as_columns_of_its_own_that_sort(submit, page):
    runs = [submit(params={"optim": {"lr": lr, "kind": "sgd"}}) for lr in (0.2, 0.1, 0.3)]
    shown = page(sort=page().context["columns"][1].next_sort)

    assert columns(shown) == columns(page(columns="params.*"))[::-1] == ["params.optim.kind", "params.optim.lr"]
    assert [values for _, values in shown.context["rows"]] == [["sgd", 0.1], ["sgd", 0.2], ["sgd", 0.3]]
    assert (ids(shown)[0], shown.context["columns"][1].order) == (runs[1].pk, "ascending")


def test_pages_lead_forwards_and_back(submit, page, monkeypatch):
    monkeypatch.setattr(experiments, "PAGE_SIZE", 2)
    newest_first = [submit().pk for _ in range(5)][::-1]
    second = page(cursor=page().context["next"])
    third = page(cursor=second.context["next"])

    assert ids(second) == newest_first[2:4]
    assert ids(third) == newest_first[4:]
    assert third.context["next"] is None
    assert third.context["first"] == 5
    assert ids(page(cursor=third.context["previous"])) == ids(second)


def test_the_tabs_part_trials_bookmarks_and_the_archive(submit, page, ada):
    group, trial, archived = submit(), submit(), submit()
    Experiment.objects.filter(pk=trial.pk).update(parent=group)
    ada.patch(f"/api/v1/experiments/{archived.pk}/", {"archived": True}, "json")
    ada.put(f"/api/v1/experiments/{trial.pk}/bookmark/")

    assert {tab: ids(page(tab=tab)) for tab in experiments.TABS} == {
        "": [group.pk],
        "all": [trial.pk, group.pk],
        "bookmarked": [trial.pk],
        "archived": [archived.pk],
    }
    assert ids(page(group=group.pk)) == [trial.pk]


def test_the_csv_holds_what_the_list_matches(submit, page):
    wanted, _ = submit(params={"lr": 1}), submit(params={"lr": 2})

    rows = table(page(page(query="params.lr:1").context["csv"]))
    assert [row["id"] for row in rows] == [str(wanted.pk)]


def test_the_csv_has_every_column_that_the_table_shows(submit, page):
    run = submit(params={"lr": 1})
    for loss in (0.5, 0.1, 0.3):
        log(run, loss=loss)
    shown = page(sort="min.loss", query="max.loss:>0")

    (row,) = table(page(shown.context["csv"]))
    expected = {"params.lr": "1", "metric.loss": "0.3", "min.loss": "0.1", "max.loss": "0.5"}
    assert {name: row[name] for name in columns(shown)} == expected


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ({"query": "staus:failed"}, "did you mean `status`?"),
        ({"sort": "tags"}, "has no order"),
        ({"columns": "name"}, "only params and metrics"),
        ({"cursor": "nonsense"}, "This cursor is not from a list"),
    ],
)
def test_a_mistake_is_explained_beside_the_query(submit, page, given, words):
    submit()

    assert words in page(**given).text


@pytest.mark.parametrize("given", [{"group": "x"}, {"group": "99"}, {"group": "9" * 30}, {"tab": "other"}])
def test_what_does_not_exist_is_not_found(submit, page, given):
    submit()

    assert page(**given).status_code == 404


@pytest.mark.parametrize(("role", "is_offered"), [(Role.VIEWER, False), (Role.MEMBER, True)])
def test_all_experiments_offers_changes_only_to_one_who_may_make_some(submit, client, role, is_offered):
    client.force_login(user := User.objects.create(username="guest"))
    Membership.objects.create(project=submit().project, user=user, role=role)

    assert ('data-bulk="stop"' in client.get("/experiments/").text) == is_offered


def test_a_list_and_an_overview_name_a_cause_alike_and_only_if_it_is_news(submit, page):
    run = submit()
    for path in ("/projects/ada/", f"/experiments/{run.pk}/"):
        Experiment.objects.update(status="failed", reason="oom_killed")
        assert "(out of memory)" in page(path).text
        Experiment.objects.update(status="queued", reason="awaiting_admission")
        assert "awaiting admission" not in page(path).text
