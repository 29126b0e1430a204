"""The pages of pipelines and schedules. No job runs: the tests end the steps' runs themselves."""

import json
import re
from datetime import timedelta
from html import unescape

import pytest
import yaml
from django.db import connection
from django.test import Client
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from polyaxon.lifecycle.statuses import Condition, Reason, Status
from polyaxon.server.accounts.models import User
from polyaxon.server.experiments.history import set_condition
from polyaxon.server.experiments.models import Experiment
from polyaxon.server.projects.models import Membership, Role
from polyaxon.server.scheduler.reconciler import reconcile
from polyaxon.server.web.views.experiment import pipeline as pipeline_page
from polyaxon.server.web.views.experiment import schedule as schedule_page
from tests.server.web.graphs import chain, fan, pipeline_file
from tests.server.web.workflow_pages import workflow_pages
from tests.support.platform import polyaxonfile

pytestmark = pytest.mark.usefixtures("database")

MARKUP = "<img src=x onerror=alert(1)>"
RUN = {"run": {"cmd": "true"}}
YEARLY = {"cron": "0 2 1 7 *", "timezone": "Europe/Berlin"}


@pytest.fixture
def get(ada):
    def page(path, user="ada"):
        client = Client()
        client.force_login(User.objects.get(username=user))
        response = client.get(path if isinstance(path, str) else f"/experiments/{path.pk}/")
        assert response.status_code == 200, path
        return response.text

    return page


@pytest.fixture
def start(ada):
    def submit(content=None, **steps):
        content = content or json.dumps({"version": 1, "kind": "pipeline", "steps": steps})
        answer = ada.post("/api/v1/projects/ada/experiments/", {"content": content}, "json")
        assert answer.status_code == 201, answer.json()
        reconcile(answer.json()["id"])
        return Experiment.objects.get(pk=answer.json()["id"])

    return submit


def end(whole, name, status=Status.SUCCEEDED, message="", **outputs):
    run = whole.children.filter(name=name).latest("pk")
    Experiment.objects.filter(pk=run.pk).update(logged_outputs=outputs, seconds_run=65)
    set_condition(run, Condition(status, Reason.ERROR if status == Status.FAILED else Reason.COMPLETED, message))
    reconcile(whole.pk)
    whole.refresh_from_db()
    return run


def part(html, element):
    """The markup of the element with that id, which holds none of its own sort."""
    return re.search(rf'<(\w+) id="{re.escape(element)}".*?</\1>', html, re.DOTALL)[0]


def words(html):
    return " ".join(unescape(re.sub("<[^>]+>", " ", html)).split())


def node(html, name):
    shown = part(html, f"step-{name}")
    return words(shown).removesuffix(" ⋯"), re.search('href="(.*?)"', shown)[1]


def buttons(html):
    heading = html.partition('id="heading"')[2].partition("<details")[0].partition('class="tabs"')[0]
    return re.findall(r"<button[^>]*>([A-Za-z ]+)</button>", heading)


def test_each_step_shows_how_it_stands_and_leads_to_its_log_or_its_page(start, get):
    sweep = {"kind": "group", "hptuning": {"matrix": {"x": {"values": [1]}}}, **RUN}
    pipeline = start(
        first=RUN,
        never={"when": "steps.first.outputs.n > 5", **RUN},
        refused={"run": {"cmd": "echo {{ steps.first.outputs.m }}"}},
        search={"needs": ["first"], **sweep},
        inner={"needs": ["first"], "steps": {"a": RUN}},
        last={"needs": ["search"], **RUN},
    )
    first = end(pipeline, "first", n=1)
    html, runs = get(pipeline), dict(pipeline.children.values_list("name", "pk"))

    assert node(html, "first") == ("first succeeded 1m 5s", f"/experiments/{first.pk}/logs/")
    assert node(html, "never") == ("never skipped its condition is false: steps.first.outputs.n > 5", "?step=never")
    assert node(html, "last") == ("last waiting for search", "?step=last")
    assert [node(html, name)[1] for name in ("search", "inner")] == [
        f"/experiments/{runs[n]}/" for n in ("search", "inner")
    ]
    assert "has no metric, param or file named m" in words(part(html, "failed-step"))
    assert "3 of 6 steps ended" in words(html)


def test_the_failed_step_is_at_the_top_with_its_last_lines(start, get):
    pipeline = start(pipeline_file(chain(2)))
    run = pipeline.children.get()
    run.jobs.update_or_create(role="master", index=0, defaults={"last_lines": ["\x1b[31mValueError: no labels"]})
    end(pipeline, "stage-0", Status.FAILED, "exited with code 1")
    Experiment.objects.filter(pk=run.pk).update(culprit="master-0")
    top = part(html := get(pipeline), "failed-step")

    assert words(top) == (
        f"Failed: the step stage-0 (#{run.pk}) failed: exited with code 1 The log of stage-0 → ValueError: no labels"
    )
    assert f'href="/experiments/{run.pk}/logs/"' in top
    assert node(html, "stage-1")[0] == "stage-1 skipped stage-0 failed"


def test_a_reused_step_leads_to_the_run_that_did_the_work_while_that_is_there(ada, start, get):
    earlier = start(prepare={"cache": True, **RUN})
    maker = end(earlier, "prepare", rows=1200)
    pipeline = start(prepare={"cache": True, **RUN})
    reused, log = pipeline.children.get(), f"/experiments/{maker.pk}/logs/"

    assert node(get(pipeline), "prepare") == (f"prepare succeeded reused #{maker.pk}", log)
    assert log in part(get(reused), "verdict")
    assert log in part(get(f"/experiments/{reused.pk}/logs/"), "reused")
    assert words(part(get(reused), "logged-outputs")) == "Logged outputs rows 1200"
    assert f"Reuses #{maker.pk}" in words(part(get(reused), "lineage"))
    assert words(part(get(maker), "lineage")).endswith(f"pipeline succeeded Reused by #{reused.pk} prepare succeeded")
    for tab in ("charts/", "outputs/", "media/", "spec/", "spec/?show=resolved", "spec/?show=manifests"):
        get(f"/experiments/{reused.pk}/{tab}")

    Experiment.objects.filter(pk=maker.pk).delete()
    assert node(get(pipeline), "prepare") == ("prepare succeeded reused", f"/experiments/{reused.pk}/")
    assert "has since been deleted" in get(f"/experiments/{reused.pk}/logs/")


def test_a_step_that_fans_out_counts_its_items_and_lists_each(start, get, monkeypatch):
    monkeypatch.setattr(pipeline_page, "PAGE_SIZE", 2)
    pipeline = start(each={"for_each": ["a", "b", "c"], **RUN})
    end(pipeline, "each-0")
    end(pipeline, "each-1")
    failed = end(pipeline, "each-2", Status.FAILED, "no labels")

    def rows(query, table):
        return re.findall(r'<tr id="\w+-(.*?)"', part(get(f"/experiments/{pipeline.pk}/?{query}"), table))

    assert node(get(pipeline), "each") == ("each failed 1 failed, 2 succeeded", "?step=each")
    assert rows("step=each", "items") == ["each[0]", "each[1]"]
    assert rows("step=each&item_page=2", "items") == rows("step=each&item_status=failed", "items") == ["each[2]"]
    assert (rows("show=table", "steps"), rows("show=table&status=failed", "steps")) == (["each"], ["each[2]"])
    last = part(get(f"/experiments/{pipeline.pk}/?step=each&item_page=99"), "item-each[2]")
    assert words(last) == "each[2] c failed 1m 5s no labels"
    assert f"/experiments/{failed.pk}/logs/" in last


@pytest.mark.parametrize(
    ("status", "offered"),
    [(None, ["Suspend", "Stop"]), (Status.FAILED, ["Restart", "Resume"]), (Status.SUCCEEDED, ["Restart"])],
)
def test_a_pipeline_offers_only_what_can_be_done_and_a_viewer_nothing(start, get, status, offered):
    pipeline = start(only=RUN)
    if status:
        end(pipeline, "only", status)
    Membership.objects.create(project=pipeline.project, user=User.objects.create_user("vera"), role=Role.VIEWER)
    own, viewed = (get(f"/experiments/{pipeline.pk}/?step=only", user) for user in ("ada", "vera"))

    assert buttons(own) == offered
    assert ("Restart from this step" in own, "Change concurrency" in own) == (bool(status), not status)
    assert not buttons(viewed)
    assert not re.search("Restart from this step|Change concurrency", viewed)


def test_a_pipeline_whose_steps_are_deleted_under_its_page_is_not_found(start, client):
    pipeline = start(only=RUN)
    pipeline.steps.all().delete()
    client.force_login(pipeline.user)

    assert client.get(f"/experiments/{pipeline.pk}/").status_code == 404


def test_a_schedule_shows_its_next_firing_until_it_is_suspended_or_stopped(ada, start, get, settings):
    settings.EMBEDDED = True
    schedule = start(polyaxonfile("true", schedule=YEARLY))
    html = get(schedule)

    assert re.match(r"Next firing \d{4}-07-01 02:00 CEST", words(part(html, "next-firing")))
    assert re.search(r"\(next firing at \d{4}-07-01 02:00 CEST\)", part(get("/projects/ada/"), f"run-{schedule.pk}"))
    assert html.count("it fires only while this machine is awake") == 1
    assert buttons(html) == ["Fire now", "Suspend", "Stop"]
    for action, upcoming, offered in (
        ("suspend", "none while it is suspended", ["Fire now", "Unsuspend", "Stop"]),
        ("stop", "none", ["Restart"]),
    ):
        ada.post(f"/api/v1/experiments/{schedule.pk}/{action}/")
        reconcile(schedule.pk)
        html = get(schedule)
        assert (words(part(html, "next-firing")), buttons(html)) == (f"Next firing {upcoming}", offered)
    assert "copy of its outputs" not in html


def test_past_firings_are_listed_newest_first_in_pages(ada, start, get, monkeypatch):
    monkeypatch.setattr(schedule_page, "PAGE_SIZE", 3)
    schedule, due = start(polyaxonfile("true", schedule=YEARLY)), timezone.now().replace(2020, 1, 1, 0, 0, 0, 0)
    for day, (outcome, count, message) in enumerate([("started", 1, ""), ("missed", 4, "down"), ("refused", 1, "no")]):
        times = {"due_at": due + timedelta(day), "last_due_at": due + timedelta(day, hours=count - 1)}
        schedule.firings.create(outcome=outcome, count=count, message=message, **times)
    Experiment.objects.filter(pk=schedule.pk).update(desired_state="suspend")
    ada.post(f"/api/v1/experiments/{schedule.pk}/firings/")
    reconcile(schedule.pk)
    run = end(schedule, "", Status.FAILED, "exited with code 1")

    def rows(page):
        return list(
            map(words, re.findall('(?s)<tr id="firing.*?</tr>', get(f"/experiments/{schedule.pk}/?page={page}")))
        )

    assert rows(1)[0].endswith(f"by hand #{run.pk} failed 1m 5s fired by ada; exited with code 1")
    assert rows(1)[1:] == [
        "2020-01-03 01:00 CET refused no",
        "2020-01-02 01:00 CET to 2020-01-02 04:00 CET missed 4 times down",
    ]
    assert rows(2) == ["2020-01-01 01:00 CET deleted started"]
    assert f"scheduled run of #{schedule.pk}" in words(part(get("/projects/ada/?tab=all"), f"run-{run.pk}"))


def test_a_step_is_edited_in_its_pipelines_file_and_lists_say_what_it_is(start, get):
    pipeline = start(pipeline_file({"only": []}, name="whole"))
    step = pipeline.children.get()
    editor = words(get(f"/new/?from={step.pk}"))

    assert f"#{step.pk} only is a part of that pipeline, so this submits the whole pipeline anew" in editor
    assert f"The file of #{pipeline.pk} whole" in editor
    assert "It is a trial" not in editor
    assert f"step of #{pipeline.pk}" in words(part(get("/projects/ada/?tab=all"), f"run-{step.pk}"))
    assert f"Steps of #{pipeline.pk}" in words(get(f"/projects/ada/?group={pipeline.pk}"))


def test_the_resolved_spec_has_the_timetable_and_the_steps_with_their_references(start, get):
    steps = {"a": RUN, "b": {"cache": True, "run": {"cmd": "echo {{ steps.a.outputs.n }}"}}}
    document = {"version": 1, "kind": "pipeline", "concurrency": 3, "steps": steps}
    pipeline, schedule = start(json.dumps(document)), start(json.dumps(document | {"schedule": YEARLY}))

    def resolved(run):
        shown = re.search('(?s)<pre class="document".*?</pre>', get(f"/experiments/{run.pk}/spec/?show=resolved"))
        return yaml.safe_load(unescape(re.sub("<[^>]+>", "", shown[0])))

    spec = resolved(pipeline)
    assert (spec["concurrency"], spec["steps"]["b"]["needs"], spec["steps"]["b"]["cache"]) == (3, ["a"], True)
    assert "steps.a.outputs.n" in spec["steps"]["b"]["command"]
    assert resolved(schedule)["schedule"]["cron"] == YEARLY["cron"]
    assert resolved(schedule)["runs"]["steps"] == spec["steps"]


def test_a_comparison_shows_which_steps_and_logged_outputs_differ(start, get):
    good, bad = start(only=RUN), start(only=RUN)
    steps = end(good, "only", rows=1), end(bad, "only", Status.FAILED, rows=2)

    assert "Steps only succeeded failed" in words(get(f"/compare/?ids={good.pk},{bad.pk}"))
    assert "Logged outputs rows 1 2" in words(get(f"/compare/?ids={steps[0].pk},{steps[1].pk}"))


def test_the_admin_panel_counts_the_steps_and_scheduled_runs_that_a_deletion_takes(ada, start, get):
    User.objects.filter(username="ada").update(is_staff=True, is_superuser=True)
    schedule = start(pipeline_file({"a": [], "b": []}, schedule=YEARLY))
    ada.post(f"/api/v1/experiments/{schedule.pk}/firings/")
    reconcile(schedule.pk)
    reconcile(schedule.children.get().pk)

    assert "Steps: 2 Scheduled runs: 1" in words(get(f"/admin/experiments/experiment/{schedule.pk}/delete/"))


def test_what_users_and_jobs_write_stays_text(start, get):
    User.objects.filter(username="ada").update(is_staff=True, is_superuser=True)
    never = {"when": f"'{MARKUP}' == ''", **RUN}
    pipeline = start(each={"for_each": [MARKUP], **RUN}, never=never)
    item = end(pipeline, "each-0", Status.FAILED, MARKUP, **{MARKUP: MARKUP})
    schedule = start(polyaxonfile("true", schedule=YEARLY, description=MARKUP))
    schedule.firings.create(
        due_at=schedule.created_at, last_due_at=schedule.created_at, outcome="refused", message=MARKUP
    )
    paths = workflow_pages(project="ada", pipeline=pipeline.pk, step="each", schedule=schedule.pk)
    paths |= {"never": f"{paths['pipeline']}?step=never", "item": f"/experiments/{item.pk}/"}
    pages = {name: get(path) for name, path in paths.items()}

    assert [name for name, html in pages.items() if "<img src=x" in html] == []
    for name, element in (
        *(("pipeline", "failed-step"), ("pipeline", "step-never"), ("pipeline-table", "row-never")),
        *(("pipeline-step", "items"), ("never", "details"), ("schedule", "firings"), ("item", "logged-outputs")),
    ):
        assert MARKUP in words(part(pages[name], element)), name


@pytest.mark.slow
def test_no_page_asks_more_of_the_database_for_more_steps_and_firings(ada, start, get):
    User.objects.filter(username="ada").update(is_staff=True, is_superuser=True)

    def counts(size):
        document = json.loads(pipeline_file(fan(size), concurrency=50))
        document["steps"]["each"] = {"for_each": list(range(size)), **RUN}
        pipeline, schedule = start(json.dumps(document)), start(polyaxonfile("true", schedule=YEARLY))
        end(pipeline, "split")
        end(pipeline, "shard-0", Status.FAILED)
        for _ in range(size):
            ada.post(f"/api/v1/experiments/{schedule.pk}/firings/")
            reconcile(schedule.pk)
            end(schedule, "")
        assert (pipeline.children.count(), schedule.children.count()) == (2 * size - 1, size)
        found = {}
        for name, path in workflow_pages(
            project="ada", pipeline=pipeline.pk, step="each", schedule=schedule.pk
        ).items():
            get(path)  # what is asked once a process is asked now
            with CaptureQueriesContext(connection) as queries:
                get(path)
            found[name] = len(queries)
        return found

    assert counts(3) == counts(6)
