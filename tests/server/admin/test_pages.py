import re

import pytest
from django.db import connection
from django.test import Client
from django.test.utils import CaptureQueriesContext

from polyaxon.server.accounts.models import Token, User
from polyaxon.server.accounts.tokens import issue_token
from polyaxon.server.admin.site import site
from polyaxon.server.audit.models import Event
from polyaxon.server.catalogue.entries import save_entry
from polyaxon.server.catalogue.models import Entry, EntryKind
from polyaxon.server.experiments.models import Experiment, Job
from polyaxon.server.experiments.models.jobs import create_jobs
from polyaxon.server.projects.models import Project
from polyaxon.server.registry import versions
from polyaxon.server.registry.models import ModelVersion, RegisteredModel

pytestmark = pytest.mark.usefixtures("database")

MARKUP = "<img src=x onerror=1>"


def browser_of(user):
    client = Client()
    client.force_login(user)
    return client


@pytest.fixture
def admin(root):
    return browser_of(root)


@pytest.fixture
def staff():
    return User.objects.create_user("staff", is_staff=True)


@pytest.fixture
def run(submit):
    experiment = submit()
    if not experiment.jobs.exists():
        create_jobs(experiment)
    return experiment


def list_of(model):
    return f"/admin/{model._meta.app_label}/{model._meta.model_name}/"


def page_of(row, view="change"):
    return f"{list_of(row)}{row.pk}/{view}/"


def save(client, row, **changes):
    """Posts the row's form as a browser would, with these fields changed."""
    context = client.get(page_of(row)).context
    formsets = [inline.formset for inline in context["inline_admin_formsets"]]
    forms = [context["adminform"].form, *(form for formset in formsets for form in (formset.management_form, *formset))]
    values = {field.html_name: field.value() for form in forms for field in form} | changes
    posted = {name: value for name, value in values.items() if value is not None and value is not False}
    return client.post(page_of(row), posted, follow=True).text


def act(client, action, *rows, **more):
    posted = {"action": action, "_selected_action": [row.pk for row in rows], **more}
    return client.post(list_of(rows[0]), posted, follow=True).text


def trail():
    return list(Event.objects.filter(actor_name="root").order_by("id").values_list("action", "detail"))


def test_no_page_makes_more_queries_for_more_rows_or_shows_markup(admin, root, run, submit):
    def add_rows(number):
        user = User.objects.create_user(f"user-{number}", first_name=MARKUP)
        issue_token(user, MARKUP)
        project = Project.objects.create(name=f"project-{number}", owner=user, description=MARKUP)
        run.project.memberships.create(user=user, role="viewer")
        project.memberships.create(user=run.user, role="viewer")
        save_entry(
            root, EntryKind.VOLUME, f"v{number}", location={"pvc": "a"}, projects=[project.name], description=MARKUP
        )
        Job.objects.create(experiment=submit(), attempt=9, role="worker", index=0, node=MARKUP)
        Job.objects.create(experiment=run, attempt=9, role="worker", index=number, message=MARKUP)
        run.history.create(attempt=1, status="queued", message=MARKUP)
        for name in ("first", f"{MARKUP}{number}"):
            model = versions.model_named(root, run.project, name)
            versions.add_version(root, model, [], aliases=[f"a{number}"], version_tags={MARKUP: MARKUP})
        Experiment.objects.update(name=MARKUP, message=MARKUP, tags=[MARKUP])

    def counts():
        rows = [run, run.user, run.project, *(model.objects.earliest("pk") for model in (Job, Token, Entry, Event))]
        rows += [model.objects.earliest("pk") for model in (RegisteredModel, ModelVersion)]
        assert {type(row) for row in rows} == set(site._registry)
        found = {}
        for path in [path for row in rows for path in (list_of(row), f"{list_of(row)}?q=1", page_of(row))]:
            with CaptureQueriesContext(connection) as queries:
                answer = admin.get(path)
            assert answer.status_code == 200, path
            assert MARKUP not in answer.text, path
            found[path] = len(queries)
        return found

    add_rows(0)
    counts()  # fills Django's cache of content types
    few = counts()
    for number in range(1, 4):
        add_rows(number)
    assert counts() == few


def test_a_status_cannot_be_edited(admin, run):
    save(admin, run, name="renamed", status="succeeded", reason="completed", desired_state="stop")

    assert Experiment.objects.values_list("name", "status", "desired_state").get() == ("renamed", "created", "run")
    for row in (run.jobs.get(), Event.objects.first()):
        for view in ("change", "delete"):
            assert admin.post(page_of(row, view), {"status": "failed", "post": "yes"}).status_code == 403
    assert admin.get(f"{list_of(Experiment)}add/").status_code == 403


def test_an_action_goes_on_past_a_refusal_and_is_audited(admin, run, submit):
    ended = submit()
    Experiment.objects.filter(pk=ended.pk).update(status="failed")

    page = act(admin, "suspend", run, ended)
    assert "cannot be suspended" in page
    assert "Asked to suspend 1 experiment." in page
    page = act(admin, "stop", run, ended)
    assert "has already ended (failed)" in page
    assert "Asked to stop 1 experiment." in page
    act(admin, "archive", ended)
    act(admin, "restart", ended)

    assert [action for action, _ in trail()] == ["suspended", "stopped", "restarted"]
    assert Experiment.objects.get(desired_state="stop") == run
    assert Experiment.objects.get(archived=True) == ended


def test_deleting_waits_for_the_teardown(admin, run, submit):
    ended = submit()
    Experiment.objects.filter(pk=ended.pk).update(status="failed")

    assert "it is stopped first" in act(admin, "delete_selected", run, ended)
    assert Experiment.objects.filter(desired_state="run").count() == 2
    assert "until it has been torn down" in act(admin, "delete_selected", run, ended, post="yes")
    assert list(Experiment.objects.values_list("pk", "desired_state")) == [(run.pk, "delete")]

    admin.post(page_of(run.project, "delete"), {"post": "yes"})
    assert Project.objects.get().deleting is True
    assert Experiment.objects.count() == 1
    assert admin.post(page_of(run.user, "delete"), {"post": "yes"}).status_code == 403


def test_limits_are_checked_as_in_the_api(admin, run):
    page = save(admin, run.project, gpu="many", allowances="host-netwrk")
    assert "did you mean host-network?" in page
    assert trail() == []

    save(admin, run.project, gpu="4", memory="2Gi", allowances="host-network\nhost-pid")
    save(admin, run.project, gpu="", allowances="host-pid")

    assert Project.objects.values_list("quota", "allowed").get() == ({"memory": 2048}, ["host-pid"])
    assert [action for action, _ in trail()] == ["quota_changed", "allowed", "quota_changed", "disallowed"]


def test_members_are_changed_by_the_rules(admin, run, member):
    def add(username):
        row = {"memberships-TOTAL_FORMS": 2, "memberships-1-username": username, "memberships-1-role": "viewer"}
        return save(admin, run.project, **row)

    assert "no active user" in add("nobody")
    add("member")
    assert "last admin" in save(admin, run.project, gpu="1", **{"memberships-0-DELETE": "on"})
    save(admin, run.project, **{"memberships-1-role": "member"})
    save(admin, run.project, **{"memberships-1-DELETE": "on"})

    assert [detail for _, detail in trail()] == [
        "member as viewer",
        "member from viewer to member",
        "member, who was member",
    ]


def test_a_project_and_an_entry_are_made(admin, member):
    admin.post(f"{list_of(Project)}add/", {"name": "vision", "owner": member.pk})
    entry = {"kind": "volume", "name": "data", "granted_to": "vision"}

    assert (
        "location" in admin.post(f"{list_of(Entry)}add/", entry | {"location": '{"pcv": "a"}'}).context["errors"][0][0]
    )
    admin.post(f"{list_of(Entry)}add/", entry | {"location": '{"pvc": "a"}'})
    assert "already has" in admin.post(f"{list_of(Entry)}add/", entry | {"location": '{"pvc": "b"}'}).text
    save(admin, Entry.objects.get(), granted_to="")

    assert trail() == [
        ("project_created", "owned by member"),
        *((action, "volume data") for action in ("entry_added", "granted", "revoked")),
    ]
    assert Entry.objects.get().location == {"pvc": "a"}


def test_a_new_account_comes_with_an_invitation(admin):
    page = admin.post(f"{list_of(User)}add/", {"username": "newcomer"}, follow=True).text

    assert "Choose a password" in Client().get(re.search("<code>(.*?)</code>", page)[1]).text
    assert User.objects.filter(username="newcomer", is_active=True, is_staff=False).exists()


def test_rights_are_audited_and_nobody_drops_their_own(admin, root, member):
    save(admin, member, is_staff="on")
    assert "your own rights" in act(admin, "deactivate", root, member)
    assert "your own rights" in save(admin, root, is_superuser=False)

    assert [detail for _, detail in trail()] == ["member is now staff", "member is no longer active"]


def test_staff_see_no_other_project_and_no_account(run, staff):
    client = browser_of(staff)

    for row in (run, run.project, run.jobs.get(), Event.objects.first(), run.user.tokens.get()):
        assert not re.search(r"\bada\b", client.get(list_of(row)).text)
        for view in ("change", "history", "delete"):
            assert client.get(page_of(row, view)).status_code in (302, 403)
    act(client, "stop", run)
    assert Experiment.objects.get().desired_state == "run"
    assert client.get(list_of(User)).status_code == 403
    assert client.post(page_of(staff), {"is_superuser": "on", "is_staff": "on", "is_active": "on"}).status_code == 403


def test_staff_who_only_view_a_project_set_its_quota_and_nothing_else(run, staff):
    run.project.memberships.create(user=staff, role="viewer")
    client = browser_of(staff)

    assert "needs the role member" in act(client, "stop", run)
    assert "needs the role admin" in act(client, "delete_selected", run.project, post="yes")
    assert "needs the role admin" in save(client, run.project, description="mine")
    save(client, run.project, gpu="2", **{"memberships-1-role": "admin"})

    assert Project.objects.values_list("quota", "description", "deleting").get() == ({"gpu": 2}, "", False)
    assert staff.memberships.get().role == "viewer"


@pytest.mark.parametrize("other", [{"memberships-2-role": "member"}, {"memberships-2-DELETE": "on"}])
def test_an_admin_steps_down_and_changes_another_member_in_one_save(run, staff, other):
    run.project.memberships.create(user=staff, role="admin")
    run.project.memberships.create(user=User.objects.create_user("visitor"), role="viewer")

    page = save(browser_of(staff), run.project, **{"memberships-1-role": "viewer"}, **other)

    assert "changed successfully" in page
    roles = dict(run.project.memberships.values_list("user__username", "role"))
    assert roles["staff"] == "viewer"
    assert roles.get("visitor") == other.get("memberships-2-role")


def test_a_deactivated_account_gets_no_new_project(admin):
    gone = User.objects.create_user("gone", is_active=False)

    assert "gone is deactivated" in admin.post(f"{list_of(Project)}add/", {"name": "vision", "owner": gone.pk}).text
    assert not Project.objects.exists()


def test_the_newest_job_comes_first(admin, run, submit):
    if not (newer := submit()).jobs.exists():
        create_jobs(newer)

    assert [job.experiment for job in admin.get(list_of(Job)).context["cl"].result_list] == [newer, run]


def test_a_refusal_names_its_experiment_once(admin, run):
    Experiment.objects.update(status="failed")

    assert f'"error">Experiment {run.pk} has ended' in act(admin, "suspend", run)


def test_a_new_entry_starts_with_an_empty_location(admin):
    assert admin.get(f"{list_of(Entry)}add/").context["adminform"].form["location"].value() == "{}"


def test_an_administrator_takes_over_from_the_last_admin_in_one_save(admin, root, member):
    project = Project.objects.create(name="vision", owner=member)
    project.memberships.create(user=root, role="viewer")

    save(admin, project, **{"memberships-0-DELETE": "on", "memberships-1-role": "admin"})

    assert list(project.memberships.values_list("user__username", "role")) == [("root", "admin")]
